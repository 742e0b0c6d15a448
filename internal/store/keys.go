package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Kind is the shape of a Target.
type Kind string

// The kinds.
const (
	Queue  Kind = "queue"
	List   Kind = "list"
	Topic  Kind = "topic"
	Stream Kind = "stream"
)

// Target names a queue, a list, a topic or a stream, or a group of either of the last two.
type Target struct {
	Kind  Kind   `json:"kind"`
	Name  string `json:"name"`
	Group string `json:"group,omitempty"`
	// RPush is set for a list whose producers push on the right.
	RPush bool `json:"rpush,omitempty"`
}

const maxName = 512

// Check refuses names that cannot be stored.
func (t Target) Check() error {
	if t.Name == "" {
		return fmt.Errorf("%w: the name of the %s is empty", ErrInvalid, t.Kind)
	}
	for _, name := range []string{t.Name, t.Group} {
		if len(name) > maxName || !utf8.ValidString(name) {
			return fmt.Errorf("%w: a name must be UTF-8 text of at most %d bytes", ErrInvalid, maxName)
		}
	}
	return nil
}

// IsLog reports whether the target reads from or is a Redis stream.
func (t Target) IsLog() bool { return t.Kind == Topic || t.Kind == Stream }

// Log returns the topic or stream that a group reads.
func (t Target) Log() Target { return Target{Kind: t.Kind, Name: t.Name} }

// String names the target for people.
func (t Target) String() string {
	if t.Group != "" {
		return fmt.Sprintf("group %q of %s %q", t.Group, t.Kind, t.Name)
	}
	return fmt.Sprintf("%s %q", t.Kind, t.Name)
}

// parts are the keys of a target. Scripts know each by its name in capitals,
// and three more: SOURCE, the list or stream; LOG, the meta of a group's topic
// or stream; and HELD, one worker's jobs.
var parts = []string{
	"meta", "inlet", "producers", "wake", "idle",
	"jobs", "bodies", "ready", "delayed", "dead", "done", "suspects",
	"lanes", "holders", "depths", "throttled", "turns", "rates", "unique", "results", "progress", "orders",
	"schedules", "ticks", "leases", "workers", "expiry", "history",
}

// A shortcut is given only the keys that it uses: each costs Redis time.
var (
	pushParts  = []string{"meta", "inlet", "producers", "wake", "idle"}
	wokenParts = []string{"meta", "inlet", "idle", "ready", "turns", "suspects", "leases"}
)

var capitals = regexp.MustCompile(`\b[A-Z]+\b`)

// bindKeys puts KEYS[n] for each key's name in a script. Local variables would
// do, but every function that used one would cost Redis more at every call.
func bindKeys(source string, names []string, more ...string) string {
	names = slices.Concat(names, more)
	return capitals.ReplaceAllStringFunc(source, func(word string) string {
		if i := slices.Index(names, strings.ToLower(word)); i >= 0 {
			return "KEYS[" + itoa(i+1) + "]"
		}
		return word
	})
}

// keys are the names in Redis of one target.
type keys struct {
	Target
	base, source string
	// What scripts and the two shortcuts are given, but for HELD.
	declared, forPush, forWoken []string
}

func (s *Store) keys(t Target) *keys {
	k := &keys{Target: t, source: t.Name}
	tag := string(t.Kind) + ":" + escape(t.Name)
	log := s.options.Prefix + ":{" + tag + "}:"
	if t.Kind == List || t.Kind == Stream {
		log = s.options.Prefix + ":{" + slotTag(t.Name) + "}:" + tag + ":"
	} else {
		k.source = log + "entries"
	}
	k.base = log
	if t.Group != "" {
		k.base += "group:" + escape(t.Group) + ":"
	}
	k.declared, k.forPush, k.forWoken = append(k.all(parts), k.source, log+"meta"), k.all(pushParts), k.all(wokenParts)
	return k
}

func (k *keys) all(parts []string) []string {
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = k.key(part)
	}
	return names
}

func (k *keys) key(part string) string    { return k.base + part }
func (k *keys) held(worker string) string { return k.base + "held:" + worker }

// detail is what a script needs to know of the target besides its kind.
func (k *keys) detail() string {
	if k.RPush {
		return "right"
	}
	return k.Group
}

var escape = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D", ":", "%3A").Replace

// slotTag returns a hash tag that puts a key in the same Cluster slot as the user's key.
func slotTag(key string) string {
	if _, rest, opened := strings.Cut(key, "{"); opened {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			return tag
		}
	}
	if !strings.Contains(key, "}") {
		return key
	}
	// The whole key is hashed, yet it cannot stand between braces.
	for n, want := 0, slot(key); ; n++ {
		if tag := strconv.Itoa(n); slot(tag) == want {
			return tag
		}
	}
}

// slot is Cluster's hash: CRC-16/XMODEM, modulo 16384.
func slot(s string) uint16 {
	var crc uint16
	for i := range len(s) {
		crc ^= uint16(s[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return crc % 16384
}

func (s *Store) registryKey() string  { return s.options.Prefix + ":targets" }
func (s *Store) scheduledKey() string { return s.options.Prefix + ":scheduled" }
func (s *Store) signalChannel() string {
	return s.options.Prefix + ":signals"
}
func (s *Store) lockKey(name string) string {
	return s.options.Prefix + ":{lock:" + escape(name) + "}"
}

// member is a target's entry in a registry.
func (t Target) member() string {
	return strings.Join([]string{string(t.Kind), escape(t.Name), escape(t.Group), flag(t.RPush)}, ":")
}

var unescape = strings.NewReplacer("%25", "%", "%7B", "{", "%7D", "}", "%3A", ":").Replace

// register lists a target so that operators find it. The list is in another
// Cluster slot than the target, so no script can keep it.
func (s *Store) register(ctx context.Context, t Target) error {
	members := []string{t.member()}
	if t.Group != "" {
		members = append(members, t.Log().member())
	}
	_, err := s.do(ctx, arbitrary("SADD", s.registryKey(), members...))
	return err
}

// Targets lists everything that was pushed to or worked on under the prefix, by name.
func (s *Store) Targets(ctx context.Context) ([]Target, error) {
	return s.targetsIn(ctx, s.registryKey())
}

func (s *Store) targetsIn(ctx context.Context, key string) ([]Target, error) {
	var targets []Target
	for cursor := "0"; ; {
		reply, err := s.command(ctx, "SSCAN", key, cursor, "COUNT", "1000")
		if err != nil {
			return nil, err
		}
		for _, member := range items(items(reply)[1]) {
			if f := strings.Split(text(member), ":"); len(f) == 4 {
				targets = append(targets, Target{Kind(f[0]), unescape(f[1]), unescape(f[2]), f[3] == "1"})
			}
		}
		if cursor = text(items(reply)[0]); cursor == "0" {
			break
		}
	}
	slices.SortFunc(targets, func(a, b Target) int {
		return slices.Compare([]string{a.Name, string(a.Kind), a.Group, flag(!a.RPush)}, []string{b.Name, string(b.Kind), b.Group, flag(!b.RPush)})
	})
	// A list that anyone has used from the right is listed that way, once.
	return slices.CompactFunc(targets, func(a, b Target) bool { return a.Kind == b.Kind && a.Name == b.Name && a.Group == b.Group }), nil
}
