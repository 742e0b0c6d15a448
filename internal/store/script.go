package store

import (
	"context"
	"crypto/sha1" //nolint:gosec // Redis names scripts by SHA-1
	"embed"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/redis/rueidis"
)

//go:embed lua
var luaFiles embed.FS

// Each script is the named files of lua/prelude, in order, and then its own.
var (
	pushScript      = compose("push", "jobs", "chunks", "receipts")
	publishScript   = compose("publish", "jobs", "streams", "receipts")
	joinScript      = compose("join", "streams")
	exchangeScript  = compose("exchange", "jobs", "chunks", "streams", "batches", "inlets", "intake")
	seizeScript     = compose("seize")
	heldScript      = compose("held", "jobs", "chunks", "batches")
	recoverScript   = compose("recover", "jobs", "chunks", "batches")
	retireScript    = compose("retire", "streams")
	progressScript  = compose("progress")
	lookupScript    = compose("lookup", "jobs", "chunks", "search")
	scanScript      = compose("scan", "chunks", "search")
	actScript       = compose("act", "jobs", "chunks", "search")
	configureScript = compose("configure", "jobs")
	statsScript     = compose("stats", "chunks")
	scheduleScript  = compose("schedule", "jobs")
	groupScript     = compose("group", "streams")
	trimScript      = compose("trim", "streams")
	usageScript     = compose("usage")
	admitScript     = compose("admit", "jobs", "receipts")
	siftScript      = compose("sift")
	claimScript     = compose("claim", "jobs")
	nowScript       = compose("now")

	// For the commonest calls, a shortcut is tried first.
	pushShortcut  = newScript(func() string { return bindKeys(lua("prelude/wake")+lua("shortcuts/push"), pushParts) })
	wokenShortcut = newScript(func() string { return bindKeys(lua("shortcuts/exchange"), wokenParts, "held") })

	// These touch one key, and have no prelude.
	renewScript   = newScript(func() string { return lua("renew") })
	unstageScript = newScript(func() string { return lua("unstage") })
	lockScript    = newScript(func() string { return lua("lock") })
)

// script is put together when it is first used.
type script func() (source, sha string)

func newScript(build func() string) script {
	return sync.OnceValues(func() (string, string) {
		source := build()
		sum := sha1.Sum([]byte(source)) //nolint:gosec // as above
		return source, hex.EncodeToString(sum[:])
	})
}

func lua(path string) string {
	file, err := luaFiles.ReadFile("lua/" + path + ".lua")
	if err != nil {
		panic(err)
	}
	return string(file)
}

func compose(name string, prelude ...string) script {
	return newScript(func() string {
		source := ""
		for _, part := range append([]string{"wake", "base"}, prelude...) {
			source += lua("prelude/" + part)
		}
		return bindKeys(source+lua(name), parts, "source", "log", "held")
	})
}

// invocation is a script with its keys and arguments.
type invocation struct {
	script     script
	keys, args []string
}

// invoke prepares a script that starts with the prelude. HELD is the given worker's.
func (s *Store) invoke(sc script, k *keys, worker string, args ...string) invocation {
	return invocation{sc, append(slices.Clip(k.declared), k.held(worker)), s.withHead(k, args)}
}

// withHead puts the arguments that every script starts with before args.
func (s *Store) withHead(k *keys, args []string) []string {
	return slices.Concat([]string{itoa(s.skew.Load()), string(k.Kind), s.signalChannel(), k.detail()}, args)
}

// command is one that is yet to be marked as blocking or not.
type command interface {
	Build() rueidis.Completed
	Blocking() rueidis.Completed
}

// build makes EVALSHA, or EVAL for a server that does not know the script.
func (in invocation) build(b rueidis.Builder, withSource bool) command {
	source, script := in.script()
	name := "EVALSHA"
	if withSource {
		name, script = "EVAL", source
	}
	return b.Arbitrary(name, script, itoa(len(in.keys))).Keys(in.keys...).Args(in.args...)
}

// eval makes one attempt at a script.
func (s *Store) eval(ctx context.Context, in invocation) (rueidis.RedisMessage, error) {
	reply, err := s.do(ctx, func(b rueidis.Builder) rueidis.Completed { return in.build(b, false).Build() })
	if hasCode(err, "NOSCRIPT") {
		return s.do(ctx, func(b rueidis.Builder) rueidis.Completed { return in.build(b, true).Build() })
	}
	return reply, err
}

// run makes one attempt at a script that starts with the prelude.
func (s *Store) run(ctx context.Context, sc script, k *keys, worker string, args ...string) (rueidis.RedisMessage, error) {
	return s.eval(ctx, s.invoke(sc, k, worker, args...))
}

// call sends a script for a target until it is answered or Patience ends.
func (s *Store) call(ctx context.Context, sc script, t Target, args ...string) (rueidis.RedisMessage, error) {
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
