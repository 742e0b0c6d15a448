//go:build unix

package failures

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// refuses checks that err matches and names its cause.
func refuses(t *testing.T, what string, err, want error, cause string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
		t.Errorf("%s returned %v, want %q with %q and no password", what, err, want, cause)
	}
}

// try runs a worker that should not start.
func (r *rig) try(s *shape) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
	defer cancel()
	return s.work(ctx, r.obey)
}

func TestUnusableServerIsRefusedAtStartUp(t *testing.T) {
	t.Parallel()
	for fault, c := range map[string]struct {
		login, config string
		want          error
		cause         string
	}{
		"wrong password": {":wrong-secret@", "requirepass secret", ferry.ErrRefused, "WRONGPASS"},
		"no password":    {"", "requirepass secret", ferry.ErrRefused, "NOAUTH"},
		"eviction":       {"", "maxmemory 100mb maxmemory-policy allkeys-lru", ferry.ErrUnsuitable, "noeviction"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, store.Queue)
			r.do("CONFIG", append([]string{"SET"}, strings.Fields(c.config)...)...)
			proxy := redistest.StartProxy(t, r.server.Addr())
			proxy.Refuse()
			url := "redis://" + c.login + proxy.Addr()

			// A client that is opened first learns of it when Redis comes up.
			early := r.open(url)
			r.must(proxy.Heal())
			refuses(t, "Work", r.try(early), c.want, c.cause)
			_, err := early.pushMany(t.Context(), []task{{}})
			refuses(t, "Push", err, c.want, c.cause)
			refuses(t, "Push", err, ferry.ErrNotStored, c.cause)
			_, err = ferry.Open(t.Context(), url)
			refuses(t, "Open", err, c.want, c.cause)
		})
	}
}

func TestEvictionIsAcceptedWithoutACapOrByChoice(t *testing.T) {
	t.Parallel()
	r := newRig(t, store.Queue, "--maxmemory-policy", "allkeys-lfu")
	r.do("CONFIG", "SET", "maxmemory", "100mb")
	r.start(r.open(r.server.URL(), ferry.AllowEviction()))
	r.push(task{})
	r.awaitEnd(1, 0)
}

// refusesEverything checks that neither a worker nor a push gets anywhere, and that Redis is left as it was.
func (r *rig) refusesEverything(cause string) {
	r.t.Helper()
	refuses(r.t, "Work", r.try(r.shape), ferry.ErrRefused, cause)
	for _, job := range []task{{}, {Pad: large}} {
		_, err := r.pushMany(r.t.Context(), []task{job})
		refuses(r.t, "Push", err, ferry.ErrRefused, cause)
		refuses(r.t, "Push", err, ferry.ErrNotStored, cause)
	}
	r.checkNoBodies()
}

func TestKeyOfAnotherTypeIsRefusedAtStartUp(t *testing.T) {
	each(t, allKinds[1:], func(t *testing.T, r *rig) {
		r.do("SET", r.source(), "mine")
		r.refusesEverything("string")
		if value := must(new(r.do("GET", r.source())).ToString()); value != "mine" {
			t.Errorf("the key now holds %q", value)
		}
	})
}

func TestNewerFormatIsRefusedAtStartUp(t *testing.T) {
	each(t, allKinds, func(_ *testing.T, r *rig) {
		r.push(task{})
		for _, key := range must(new(r.do("KEYS", "*:meta")).AsStrSlice()) {
			r.do("HSET", key, "format", "999")
		}
		r.refusesEverything("upgrade")
	})
}

func TestOtherKeyRuleIsRefusedAtStartUp(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		with := func(rules ...ferry.Rule[task]) *shape { return newShape(r.client, r.target.Kind, rules, nil) }
		r.must(with(ferry.KeyField[task]("key")).work(t.Context(), r.obey, ferry.UntilEmpty()))
		r.push(task{Key: "k"})
		for _, other := range []*shape{with(), with(byKey), with(ferry.KeyField[task]("n"))} {
			refuses(t, "Work", r.try(other), ferry.ErrRefused, `key field "key"`)
		}
		if s := r.stats(); s.Ready != 1 || s.Workers != 0 {
			t.Errorf("refused workers left %+v", s)
		}
		r.must(r.store.ClearRule(t.Context(), r.target))
		r.start(with(byKey))
		r.awaitEnd(1, 0)
	})
}
