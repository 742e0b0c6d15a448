//go:build unix

package failures

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

func TestUniqueValueIsFreedHoweverItsJobEnds(t *testing.T) {
	t.Parallel()
	act := func(action store.Action) func(*rig, string) {
		return func(r *rig, id string) { must(r.store.Act(r.t.Context(), r.target, action, []string{id}, nil)) }
	}
	drain := func(options ...ferry.WorkOption) func(*rig, string) {
		return func(r *rig, _ string) {
			r.must(r.work(r.t.Context(), r.obey, append(options, ferry.UntilEmpty(), ferry.Attempts(1))...))
		}
	}
	for ending, c := range map[string]struct {
		job task
		end func(r *rig, id string)
	}{
		"success":   {task{}, drain()},
		"death":     {task{Fails: 1}, drain()},
		"discard":   {task{Fails: 1}, drain(ferry.DiscardFailures())},
		"cancel":    {task{}, act(store.Cancel)},
		"delete":    {task{Pad: large}, act(store.Delete)},
		"set aside": {task{}, act(store.SetAside)},
		"cancel while it runs": {task{Hangs: true}, func(r *rig, id string) {
			stop := r.start(r.shape)
			r.awaitEvent(started, 0)
			r.must(r.Cancel(r.t.Context(), id))
			r.awaitEnd(0, 0)
			r.must(stop())
		}},
		"purge": {task{}, func(r *rig, _ string) { r.must(r.store.Destroy(r.t.Context(), r.target)) }},
		"crash": {task{Exits: true}, func(r *rig, id string) {
			r.supervised(workerSpec{}, "the job to be recovered", func() bool { return r.stats().Recovered > 0 })
			if ref := r.pushWith(task{}, ferry.Unique("u")); ref != (ferry.Ref{ID: id, Duplicate: true}) {
				r.t.Errorf("between crashes a push returned %v", ref)
			}
			r.supervised(workerSpec{}, "the job to be dead", func() bool { return r.stats().Dead > 0 })
		}},
	} {
		t.Run(ending, func(t *testing.T) {
			each(t, scheduledKinds, func(t *testing.T, r *rig) {
				holder := r.pushWith(c.job, ferry.Unique("u"))
				if ref := r.pushWith(task{}, ferry.Unique("u")); holder.Duplicate || ref != (ferry.Ref{ID: holder.ID, Duplicate: true}) {
					t.Fatalf("the pushes returned %v and %v", holder, ref)
				}
				c.end(r, holder.ID)
				if ref := r.pushWith(task{N: 1}, ferry.Unique("u")); ref.Duplicate || ref.ID == holder.ID {
					t.Errorf("once the job had ended a push returned %v", ref)
				}
			})
		})
	}
}

func TestGroupFreesAUniqueValueHoweverItsJobEnds(t *testing.T) {
	each(t, groupKinds, func(t *testing.T, r *rig) {
		r.rules = append(r.rules, ferry.UniqueBy(func(task) string { return "u" }))
		r.start(r.open(r.server.URL()), ferry.Attempts(1))
		r.push(task{N: 0})
		r.awaitEnd(1, 0)
		r.push(task{N: 1, Fails: 1})
		r.awaitEnd(1, 1)
		for i, action := range []store.Action{store.Cancel, store.Delete} {
			id := r.push(task{N: 2 + i, Hangs: true})[0].ID
			r.awaitEvent(started, 2+i)
			r.push(task{N: 9})
			r.await("the duplicate to be skipped", func() bool { return r.stats().Skipped == int64(i+1) })
			must(r.store.Act(t.Context(), r.target, action, []string{id}, nil))
			r.awaitEnd(1, 1)
		}
		r.push(task{N: 4})
		r.awaitEnd(2, 1)
		if len(r.find(started, 9)) > 0 {
			t.Error("a duplicate ran")
		}
	})
}

func TestKeyKeepsItsOrderThroughACrash(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		all := append(tasks(100, task{Key: "A", Takes: time.Millisecond}), task{N: 100, Key: "B"})
		all[0].Takes, all[50].Hangs = 3*lease, true
		var workers []*process
		for range 3 {
			workers = append(workers, r.spawn(workerSpec{Keyed: true}))
		}
		r.awaitWorkers(3)
		r.push(all...)

		if a, b := r.awaitEvent(succeeded, 0), r.awaitEvent(succeeded, 100); b.at.After(a.at) {
			t.Error("key B waited for key A")
		}
		holder := r.awaitEvent(started, 50).pid
		for _, worker := range workers {
			if worker.Pid == holder {
				worker.kill()
			}
		}
		r.awaitEnd(101, 0)
		r.checkDone(101)
		r.must(r.checkKeys(all))
	})
}

func TestCutOffWorkerGivesUpKeyedJobsInTime(t *testing.T) {
	t.Parallel()
	for fault, cutOff := range map[string]func(*redistest.Proxy){"refused": (*redistest.Proxy).Refuse, "silent": (*redistest.Proxy).Silence} {
		t.Run(fault, func(t *testing.T) {
			each(t, allKinds, func(t *testing.T, r *rig) {
				r.rules = append(r.rules, byKey)
				all := []task{{N: 0, Key: "k", Hangs: true}, {N: 1, Key: "k"}, {N: 2, Hangs: true}}
				r.push(all...)
				worker, proxy := r.proxied()
				r.start(worker, ferry.Lease(2*lease))
				r.awaitEvent(started, 0)
				r.awaitEvent(started, 2)
				r.start(r.open(r.server.URL()), shortLease)

				cutOff(proxy)
				r.awaitEnd(3, 0)
				r.must(r.checkKeys(all))
				if cause := r.awaitEvent(interrupted, 0).cause; cause != ferry.ErrUnreachable.Error() || len(r.find(interrupted, 2)) > 0 {
					t.Errorf("the keyed job ended with %q, and the other with %v", cause, r.find(interrupted, 2))
				}
				r.must(proxy.Heal())
				if cause := r.awaitEvent(interrupted, 2).cause; cause != ferry.ErrLeaseLost.Error() {
					t.Errorf("the job without a key ended with %q", cause)
				}
				r.awaitWorkers(2)
				r.awaitEnd(3, 0)
			})
		})
	}
}

func TestCutOffOwnerGivesUpALockInTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, store.Queue)
	owner, proxy := r.proxied()
	first := must(owner.client.Lock(t.Context(), "lock", ferry.LockLease(3*lease)))
	proxy.Silence()
	second := must(r.client.Lock(t.Context(), "lock"))
	if cause := context.Cause(first.Context()); !errors.Is(cause, ferry.ErrLeaseLost) {
		t.Errorf("another has the lock, and the first owner's context says %v", cause)
	}
	r.must(proxy.Heal())
	if err := first.Unlock(t.Context()); !errors.Is(err, ferry.ErrLeaseLost) {
		t.Errorf("the late Unlock returned %v", err)
	}
	if _, err := r.client.TryLock(t.Context(), "lock"); !errors.Is(err, ferry.ErrLocked) {
		t.Errorf("the late Unlock freed another's lock: %v", err)
	}
	r.must(second.Unlock(t.Context()))
}
