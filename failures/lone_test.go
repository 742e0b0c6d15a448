//go:build unix

package failures

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// A lone push that closely follows another takes a short way: its caller sends
// it, on a kept connection and by a smaller script. These tests break that way.

// warmUps is how many jobs a lone producer has pushed when a test begins.
const warmUps = 3

// lone is a producer that has just pushed.
type lone struct {
	*shape
	proxy *redistest.Proxy
}

func (l lone) push(ctx context.Context, n int) error {
	_, err := l.pushMany(ctx, []task{{N: n}})
	return err
}

func (r *rig) lone() lone {
	r.t.Helper()
	var l lone
	l.shape, l.proxy = r.proxied()
	for n := range warmUps {
		r.must(l.push(r.t.Context(), n))
	}
	return l
}

// drainOnce checks that the tasks below n are stored, each once, and that no other is.
func (r *rig) drainOnce(n int) {
	r.t.Helper()
	r.must(r.work(r.t.Context(), r.obey, ferry.UntilEmpty()))
	r.awaitEnd(int64(n), 0)
	r.checkOnce(n)
}

func TestLonePushIsStoredOnceThroughAFault(t *testing.T) {
	t.Parallel()
	for fault, harm := range map[string]func(*rig, *redistest.Proxy){
		"reply lost":       func(_ *rig, p *redistest.Proxy) { p.DropReply(1, changesJobs) },
		"connection cut":   func(_ *rig, p *redistest.Proxy) { p.Cut() },
		"refused for once": func(_ *rig, p *redistest.Proxy) { p.Fail(1, changesJobs, "LOADING not yet") },
		"scripts flushed":  func(r *rig, _ *redistest.Proxy) { r.do("SCRIPT", "FLUSH") },
	} {
		t.Run(fault, func(t *testing.T) {
			each(t, kindsWithOptions, func(t *testing.T, r *rig) {
				l := r.lone()
				harm(r, l.proxy)
				r.must(l.push(t.Context(), warmUps))
				r.must(l.push(t.Context(), warmUps+1))
				r.drainOnce(warmUps + 2)
			})
		})
	}
}

func TestLonePushOutlivesAFlush(t *testing.T) {
	each(t, scheduledKinds, func(t *testing.T, r *rig) {
		l := r.lone()
		r.do("FLUSHALL")
		r.must(l.push(t.Context(), 0))
		if !slices.Contains(must(r.store.Targets(t.Context())), r.target) {
			t.Error("operators cannot find it")
		}
		r.drainOnce(1)
	})
}

func TestLonePushIsRefusedLikeAnyOther(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*rig)
		want   error
	}{
		"backlog": {func(r *rig) { r.must(r.store.SetLimits(r.t.Context(), r.target, store.Limits{MaxBacklog: warmUps})) }, ferry.ErrBacklog},
		"full":    {func(r *rig) { r.must(r.server.Fill()) }, ferry.ErrFull},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, scheduledKinds, func(t *testing.T, r *rig) {
				l := r.lone()
				c.change(r)
				err := l.push(t.Context(), warmUps)
				if outcomeIs(t, err, ferry.ErrNotStored, 0, 0); !errors.Is(err, c.want) {
					t.Errorf("the push returned %v", err)
				}
				r.drainOnce(warmUps)
			})
		})
	}
}

func TestLonePushToASilentServerCanBeEnded(t *testing.T) {
	t.Parallel()
	for _, by := range []error{context.Canceled, ferry.ErrClosed} {
		t.Run(by.Error(), func(t *testing.T) {
			each(t, kindsWithOptions, func(t *testing.T, r *rig) {
				l := r.lone()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				l.proxy.Delay(0, time.Hour)
				pushed := make(chan error, 1)
				go func() { pushed <- l.push(ctx, warmUps) }()
				r.await("the push to arrive", func() bool { return r.stats().Ready > warmUps })

				if errors.Is(by, ferry.ErrClosed) {
					r.must(l.client.Close())
				} else {
					cancel()
				}
				err := receive(t, pushed)
				if outcomeIs(t, err, ferry.ErrUnknown, 0, 1); !errors.Is(err, by) {
					t.Errorf("the push returned %v", err)
				}
				r.drainOnce(warmUps + 1)
			})
		})
	}
}

func TestLonePushWakesAWorker(t *testing.T) {
	each(t, kindsWithOptions, func(t *testing.T, r *rig) {
		const jobs = 40 // a worker that found these only on its patrols would need minutes
		r.start(r.shape, ferry.Lease(time.Hour))
		l, began := r.lone(), time.Now()
		for n := warmUps; n < jobs && time.Since(began) < time.Minute; n++ {
			r.must(l.push(t.Context(), n))
			r.awaitEvent(succeeded, n)
		}
		r.checkOnce(jobs)
	})
}
