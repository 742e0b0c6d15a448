package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// A position in a stream is the ID of the entry before it, or one of these.
const (
	Oldest = "0-0"
	Latest = "$"
)

// isEntryID reports whether Redis takes id for one: one number of 64 bits, or two.
func isEntryID(id string) bool {
	for _, part := range strings.SplitN(id, "-", 2) {
		if _, err := strconv.ParseUint(part, 10, 64); err != nil {
			return false
		}
	}
	return true
}

// CheckPosition refuses what is not a position.
func CheckPosition(position string) error {
	if position != Latest && !isEntryID(position) {
		return fmt.Errorf("%w: %q is not the ID of an entry, such as 1700000000000-0", ErrInvalid, position)
	}
	return nil
}

// Before is the position just before the entries of the time t.
func Before(t time.Time) string {
	if t.UnixMilli() <= 0 {
		return Oldest
	}
	return itoa(t.UnixMilli()-1) + "-" + strconv.FormatUint(math.MaxUint64, 10)
}

// EntryTime is the time in an entry's ID.
func EntryTime(id string) time.Time { return time.UnixMilli(entryTime(id)) }

func idParts(id string) (ms, n uint64) {
	left, right, _ := strings.Cut(id, "-")
	ms, _ = strconv.ParseUint(left, 10, 64)
	n, _ = strconv.ParseUint(right, 10, 64)
	return ms, n
}

// CompareIDs orders two entries' IDs.
func CompareIDs(a, b string) int {
	aTime, aNumber := idParts(a)
	bTime, bNumber := idParts(b)
	return cmp.Or(cmp.Compare(aTime, bTime), cmp.Compare(aNumber, bNumber))
}

// Resolve turns Latest into the ID of the last entry now, so that reads from it leave no gap.
func (s *Store) Resolve(ctx context.Context, t Target, position string) (string, error) {
	if err := errors.Join(t.Check(), CheckPosition(position)); err != nil || position != Latest {
		return position, err
	}
	reply, err := s.command(ctx, "XREVRANGE", s.keys(t).source, "+", "-", "COUNT", "1")
	if err != nil || len(items(reply)) == 0 {
		return Oldest, err
	}
	return text(items(items(reply)[0])[0]), nil
}

// Read returns up to count entries after a position other than Latest. If there
// are none it waits for up to wait, which may be zero. It makes one attempt.
func (s *Store) Read(ctx context.Context, t Target, position string, count int, wait time.Duration) ([]Content, error) {
	k := s.keys(t)
	var reply rueidis.RedisMessage
	var err error
	if wait == 0 {
		reply, err = s.command(ctx, "XRANGE", k.source, "("+position, "+", "COUNT", itoa(count))
	} else if reply, err = s.block(ctx, wait, xread(k, position, count, wait)); err == nil && !reply.IsNil() {
		if reply.IsMap() {
			streams, _ := reply.AsMap()
			reply = streams[k.source]
		} else {
			reply = items(items(reply)[0])[1]
		}
	}
	if err != nil {
		return nil, err
	}
	entries := make([]Content, len(items(reply)))
	for i, entry := range items(reply) {
		fields, _ := items(entry)[1].AsStrSlice()
		// Headers that cannot be read are left out; the fields still have them.
		entries[i], _ = entryContent(t.Kind, text(items(entry)[0]), fields)
	}
	return entries, nil
}

// Entries yields the entries after a position, up to and with the entry last.
// Without one it waits for more, through any outage, and ends with ctx.
func (s *Store) Entries(ctx context.Context, t Target, position, last string) iter.Seq2[Content, error] {
	return func(yield func(Content, error) bool) {
		var wait time.Duration
		if last == "" {
			wait = 5 * time.Second
		}
		var pause Backoff
		for at, page := position, 1; ; {
			entries, err := s.Read(ctx, t, at, page, wait)
			switch {
			case wait > 0 && ctx.Err() != nil, wait == 0 && err == nil && len(entries) == 0:
				return
			case wait > 0 && Passing(err):
				pause.Wait(ctx)
				continue
			case err != nil:
				yield(Content{}, err)
				return
			}
			pause = Backoff{}
			largest := 1
			for _, entry := range entries {
				if last != "" && CompareIDs(entry.Entry, last) > 0 || !yield(entry, nil) {
					return
				}
				size := 0
				for _, field := range entry.Fields {
					size += len(field)
				}
				at, largest = entry.Entry, max(largest, size)
			}
			page = min(pageAfter(len(entries), largest), callRecords)
		}
	}
}

// Missed counts the entries of a topic that once stood between two of them.
func Missed(t Target, previous, next string) int64 {
	_, from := idParts(previous)
	_, to := idParts(next)
	if t.Kind != Topic || from == 0 || to <= from { // the first two are positions, not entries
		return 0
	}
	return int64(to - from - 1)
}

func xread(k *keys, after string, count int, wait time.Duration) func(rueidis.Builder) []rueidis.Completed {
	return func(b rueidis.Builder) []rueidis.Completed {
		return []rueidis.Completed{b.Xread().Count(int64(count)).Block(millis(wait)).Streams().Key(k.source).Id(after).Build()}
	}
}

// GroupInfo is what Redis knows of a consumer group, whoever created it.
type GroupInfo struct {
	LastDelivered      string
	Pending, Consumers int64
	lag                int64 // -1 if Redis does not know
}

// Groups returns the groups of a topic or a stream, by name.
func (s *Store) Groups(ctx context.Context, t Target) (map[string]GroupInfo, error) {
	return s.groups(ctx, s.keys(t))
}

func (s *Store) groups(ctx context.Context, k *keys) (map[string]GroupInfo, error) {
	reply, err := s.streamInfo(ctx, "GROUPS", k)
	groups := map[string]GroupInfo{}
	for _, group := range items(reply) {
		fields, _ := group.AsMap()
		groups[text(fields["name"])] = GroupInfo{
			LastDelivered: text(fields["last-delivered-id"]),
			Pending:       count(fields["pending"]), Consumers: count(fields["consumers"]), lag: count(fields["lag"]),
		}
	}
	return groups, err
}

// streamInfo asks XINFO, and answers with nothing if there is no stream.
func (s *Store) streamInfo(ctx context.Context, what string, k *keys) (rueidis.RedisMessage, error) {
	exists, err := asInt(s.command(ctx, "EXISTS", k.source))
	if err != nil || exists == 0 {
		return rueidis.RedisMessage{}, err
	}
	reply, err := s.do(ctx, arbitrary("XINFO "+what, k.source))
	if hasCode(err, "no such key") {
		return rueidis.RedisMessage{}, nil
	}
	return reply, err
}

// count returns an integer reply, or -1 for any other.
func count(m rueidis.RedisMessage) int64 {
	if !m.IsInt64() {
		return -1
	}
	n, _ := m.AsInt64()
	return n
}

// unread counts the entries of a user's stream after a group's position, if it
// can be sure: Redis's own figure is wrong after some deletions and trims.
func (s *Store) unread(ctx context.Context, k *keys, group GroupInfo) (n int64, known bool, err error) {
	const few = 100
	reply, err := s.streamInfo(ctx, "STREAM", k)
	if err != nil {
		return 0, false, err
	}
	info, _ := reply.AsMap()
	length, first := count(info["length"]), items(info["first-entry"])
	switch {
	case length <= 0 || group.LastDelivered == text(info["last-generated-id"]):
		return 0, true, nil
	case len(first) > 0 && CompareIDs(group.LastDelivered, text(first[0])) < 0:
		return length, true, nil
	case group.lag >= 0 && count(info["entries-added"]) == length:
		return group.lag, true, nil
	}
	entries, err := s.Read(ctx, k.Target, group.LastDelivered, few+1, 0)
	return int64(len(entries)), len(entries) <= few, err
}

// PlaceGroup creates a group at a position. With move, it also takes an existing one there.
func (s *Store) PlaceGroup(ctx context.Context, t Target, position string, move bool) error {
	if err := CheckPosition(position); err != nil {
		return err
	}
	action := "create"
	if move {
		action = "seek"
	}
	if _, err := s.call(ctx, groupScript, t, action, position); err != nil {
		return err
	}
	return s.register(ctx, t)
}

// Window bounds what a topic or a stream keeps for replay. A zero field means
// the default for a topic, and no bound for a stream.
type Window struct {
	MaxAge    time.Duration
	MaxLength int64
}

// SetWindow stores the replay window, and trims to it.
func (s *Store) SetWindow(ctx context.Context, t Target, w Window) error {
	if w.MaxAge < 0 || w.MaxLength < 0 || w.MaxLength > maxCount {
		return fmt.Errorf("%w: the replay window is negative, or above %d entries", ErrInvalid, maxCount)
	}
	if err := s.configure(ctx, t.Log(), "max_age", itoa(millis(w.MaxAge)), "max_length", itoa(w.MaxLength)); err != nil {
		return err
	}
	_, err := s.Trim(ctx, t, false)
	return err
}

// Trim removes entries that every group has finished: those outside the replay
// window, or everything. It reports whether any may have gone.
func (s *Store) Trim(ctx context.Context, t Target, everything bool) (bool, error) {
	for trimmed := false; ; trimmed = true {
		more, err := asInt(s.call(ctx, trimScript, t.Log(), flag(everything)))
		if err != nil || more == 0 {
			return trimmed, err
		}
	}
}

// shed drops the topics' finished history to make room in a full Redis, at most
// once a second, and reports whether there was any.
func (s *Store) shed() bool {
	last, now := s.shedAt.Load(), time.Now().UnixMilli()
	if now-last < 1000 || !s.shedAt.CompareAndSwap(last, now) {
		return false
	}
	targets, _ := s.Targets(s.life)
	freed := false
	for _, t := range targets {
		if t.Kind == Topic && t.Group == "" {
			if trimmed, _ := s.Trim(s.life, t, true); trimmed {
				s.Log.Warn("Redis is full; dropped the finished entries of a topic", "topic", t.Name)
				freed = true
			}
		}
	}
	if freed {
		s.shedAt.Store(0)
	}
	return freed
}
