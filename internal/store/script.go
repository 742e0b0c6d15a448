package store

import (
	"context"
	"crypto/sha1" //nolint:gosec // Redis names scripts by SHA-1
	"embed"
	"encoding/hex"
	"strings"

	"github.com/redis/rueidis"
)

//go:embed lua
var luaFiles embed.FS

// Each script is the named parts of the prelude, in order, and then its own file.
var (
	pushScript      = compose("push", "base", "jobs", "chunks", "receipts")
	publishScript   = compose("publish", "base", "jobs", "streams", "receipts")
	joinScript      = compose("join", "base", "streams")
	exchangeScript  = compose("exchange", "base", "jobs", "chunks", "streams", "batches", "inlets")
	seizeScript     = compose("seize", "base")
	heldScript      = compose("held", "base", "jobs", "chunks", "batches")
	recoverScript   = compose("recover", "base", "jobs", "chunks", "batches")
	retireScript    = compose("retire", "base", "streams")
	progressScript  = compose("progress", "base")
	lookupScript    = compose("lookup", "base", "jobs", "chunks", "search")
	scanScript      = compose("scan", "base", "chunks", "search")
	actScript       = compose("act", "base", "jobs", "chunks", "search")
	configureScript = compose("configure", "base", "jobs")
	statsScript     = compose("stats", "base", "chunks")
	scheduleScript  = compose("schedule", "base", "jobs")
	groupScript     = compose("group", "base", "streams")
	trimScript      = compose("trim", "base", "streams")
	nowScript       = compose("now", "base")
	renewScript     = compose("renew")
	lockScript      = compose("lock")
)

type script struct{ source, sha string }

func compose(name string, prelude ...string) *script {
	var source strings.Builder
	add := func(path string) {
		file, err := luaFiles.ReadFile("lua/" + path + ".lua")
		if err != nil {
			panic(err)
		}
		source.Write(file)
	}
	if len(prelude) > 0 {
		source.WriteString(bindKeys)
	}
	for _, part := range prelude {
		add("prelude/" + part)
	}
	add(name)
	sum := sha1.Sum([]byte(source.String())) //nolint:gosec // as above
	return &script{source.String(), hex.EncodeToString(sum[:])}
}

// invocation is a script with its keys and arguments.
type invocation struct {
	*script
	keys, args []string
}

// invoke prepares a script that starts with the prelude. HELD is the given worker's.
func (s *Store) invoke(sc *script, k *keys, worker string, args ...string) invocation {
	return invocation{
		script: sc,
		keys:   append(k.declared[:len(k.declared):len(k.declared)], k.held(worker)),
		args:   append([]string{itoa(s.skew.Load()), string(k.Kind), s.signalChannel(), k.detail()}, args...),
	}
}

// command builds EVALSHA, or EVAL for a server that does not know the script.
func (in invocation) command(b rueidis.Builder, withSource bool) rueidis.Completed {
	name, script := "EVALSHA", in.sha
	if withSource {
		name, script = "EVAL", in.source
	}
	return b.Arbitrary(name, script, itoa(len(in.keys))).Keys(in.keys...).Args(in.args...).Build()
}

// eval makes one attempt at a script.
func (s *Store) eval(ctx context.Context, in invocation) (rueidis.RedisMessage, error) {
	reply, err := s.do(ctx, func(b rueidis.Builder) rueidis.Completed { return in.command(b, false) })
	if hasCode(err, "NOSCRIPT") {
		return s.do(ctx, func(b rueidis.Builder) rueidis.Completed { return in.command(b, true) })
	}
	return reply, err
}

// run makes one attempt at a script that starts with the prelude.
func (s *Store) run(ctx context.Context, sc *script, k *keys, worker string, args ...string) (rueidis.RedisMessage, error) {
	return s.eval(ctx, s.invoke(sc, k, worker, args...))
}

// call sends a script for a target until it is answered or Patience ends.
func (s *Store) call(ctx context.Context, sc *script, t Target, args ...string) (rueidis.RedisMessage, error) {
	if err := t.Check(); err != nil {
		return rueidis.RedisMessage{}, err
	}
	in := s.invoke(sc, s.keys(t), "", args...)
	return patiently(ctx, s, func() (rueidis.RedisMessage, error) { return s.eval(ctx, in) })
}

// appendList adds values in the form that the prelude's list reads.
func appendList(args []string, values ...string) []string {
	return append(append(args, itoa(len(values))), values...)
}
