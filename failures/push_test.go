//go:build unix

package failures

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// outcomeIs checks that err is one kind of failed push, and no other.
func outcomeIs(t *testing.T, err, want error, stored, unknown int) {
	t.Helper()
	for _, outcome := range []error{ferry.ErrNotStored, ferry.ErrUnknown, ferry.ErrNotReplicated} {
		if errors.Is(err, outcome) != errors.Is(want, outcome) {
			t.Fatalf("the push returned %v, want only %q", err, want)
		}
	}
	if failure, _ := errors.AsType[*ferry.PushError](err); failure.Stored != stored || failure.Unknown != unknown {
		t.Errorf("%d jobs are said to be stored and %d unknown, want %d and %d", failure.Stored, failure.Unknown, stored, unknown)
	}
}

func TestPushThatNeverLeftIsNotStored(t *testing.T) {
	each(t, allKinds[:1], func(t *testing.T, r *rig) {
		proxy := redistest.StartProxy(t, r.server.Addr())
		proxy.Refuse()
		producer, began := r.open(proxy.URL()), time.Now()
		_, err := producer.pushMany(t.Context(), tasks(3, task{}))
		outcomeIs(t, err, ferry.ErrNotStored, 0, 0)
		if took := time.Since(began); took < store.Patience || !errors.Is(err, ferry.ErrUnreachable) {
			t.Errorf("it gave up after %v with %v", took, err)
		}

		r.must(proxy.Heal())
		must(producer.pushMany(t.Context(), []task{{}}))
		if ready := r.stats().Ready; ready != 1 {
			t.Errorf("%d jobs are stored, want only the later one", ready)
		}
	})
}

func TestPushWithNoAnswerIsUnknown(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		producer, proxy := r.proxied()
		drops := proxy.DropReply(redistest.Always, changesJobs)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_ = redistest.Await("resends", func() bool { return drops.Hits() > 2 })
			cancel()
		}()
		_, err := producer.pushMany(ctx, tasks(3, task{}))
		outcomeIs(t, err, ferry.ErrUnknown, 0, 3)

		drops.Remove()
		must(producer.pushMany(t.Context(), []task{{}}))
		if ready := r.stats().Ready; ready != 4 {
			t.Errorf("%d jobs are stored, want 4", ready)
		}
	})
}

func TestPushThatNoReplicaHasIsNotReplicated(t *testing.T) {
	t.Parallel()
	pair := redistest.StartLinkedPair(t)
	r := &rig{t: t, server: pair.Primary}
	r.shape = newShape(r.connect(pair.URL()), store.Queue, nil, nil)
	r.push(task{})
	pair.Link.Silence()
	refs, err := r.pushMany(t.Context(), tasks(6, task{}))
	outcomeIs(t, err, ferry.ErrNotReplicated, 6, 0)
	if ready := r.stats().Ready; len(refs) != 6 || ready != 7 {
		t.Errorf("%d refs came back, and %d jobs are stored", len(refs), ready)
	}
}

func TestPushTellsTheTruthWhenTransactionsAreDenied(t *testing.T) {
	t.Parallel()
	r := newRig(t, store.Queue)
	r.push(task{})
	r.do("ACL", "SETUSER", "default", "-multi")
	refs, err := r.pushMany(t.Context(), []task{{Pad: large}})
	if ready := r.stats().Ready; ready != int64(1+len(refs)) {
		t.Errorf("the push returned %v, and %d jobs were added", err, ready-1)
	}
}

func TestCancelledCallerSpoilsNoBatch(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		const callers, pushes = 20, 20
		producer, proxy := r.proxied()
		proxy.Delay(5*time.Millisecond, 5*time.Millisecond)
		errs := make([]error, callers*pushes)
		var running sync.WaitGroup
		for caller := range callers {
			running.Go(func() {
				for n := caller * pushes; n < (caller+1)*pushes; n++ {
					patience := time.Hour
					if caller%2 == 1 { // these give up before, during and after their calls
						patience = time.Duration(n%pushes) * 2 * time.Millisecond
					}
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					if _, errs[n] = producer.pushMany(ctx, []task{{N: n}}); errs[n] != nil && caller%2 == 0 {
						t.Errorf("a patient caller got %v", errs[n])
					}
					cancel()
				}
			})
		}
		running.Wait()
		must(producer.pushMany(t.Context(), []task{{N: len(errs)}})) // it follows whatever was in flight
		r.must(r.work(t.Context(), r.obey, ferry.UntilEmpty()))

		runs := r.tally(started)
		for n, err := range errs {
			if runs[n] > 1 || err == nil && runs[n] == 0 || errors.Is(err, ferry.ErrNotStored) && runs[n] == 1 {
				t.Errorf("job %d ran %d times, and its push returned %v", n, runs[n], err)
			}
		}
	})
}
