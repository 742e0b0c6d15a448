//go:build unix

package failures

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

var durable = []string{"--appendonly", "yes", "--appendfsync", "always"}

func TestFailingCommandsStrandNothing(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		const jobs = 600
		s, proxy := r.proxied()
		faults := proxy.Fail(redistest.Always, func([]string) bool { return rand.N(100) < 30 }, "LOADING not yet")
		r.start(s, shortLease, noBackoff)
		r.start(s, shortLease, noBackoff)
		all := tasks(jobs, task{Takes: 10 * time.Millisecond})
		for i := range all {
			if all[i].Fails = i % 2; i%30 == 0 {
				all[i].Pad = large
			}
		}
		healed := time.AfterFunc(4*lease, faults.Remove)
		defer healed.Stop()
		for page := range slices.Chunk(all, 20) {
			_, err := s.pushMany(t.Context(), page)
			r.must(err)
		}
		r.awaitEnd(jobs, 0)
		r.checkDone(jobs)
		if failed := r.stats().Failed; failed != jobs/2 || faults.Hits() == 0 {
			t.Errorf("%d attempts failed under %d faults, want %d", failed, faults.Hits(), jobs/2)
		}
	})
}

func TestRefusedOutcomesLandLater(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		worker, proxy := r.proxied()
		r.push(tasks(10, task{})...)
		release := make(chan struct{})
		r.background(func(ctx context.Context) error {
			return worker.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
				<-release
				return r.obey(ctx, job)
			}, ferry.Lease(2*lease))
		})
		r.await("the jobs to be fetched", func() bool { return r.stats().Active == 10 })
		r.start(r.shape, shortLease) // a rival, who would take them

		refusals := proxy.Fail(redistest.Always, redistest.Any, "BUSY running a script")
		close(release)
		r.await("outcomes to be refused", func() bool { return refusals.Hits() > 0 })
		time.Sleep(lease)
		if done := r.stats().Done; done != 0 {
			t.Errorf("%d outcomes got through", done)
		}
		refusals.Remove()
		r.awaitEnd(10, 0)
		r.checkOnce(10)
	})
}

func TestJobThatKillsItsProcessDiesAlone(t *testing.T) {
	check := func(t *testing.T, r *rig, spec workerSpec) {
		all := tasks(200, task{Takes: 5 * time.Millisecond})
		r.push(slices.Insert(all, 100, task{N: 200, Exits: true})...)
		r.supervised(spec, "every job to end", func() bool { s := r.stats(); return s.Done+s.Dead >= 201 })
		r.awaitEnd(200, 1)
		r.checkDone(200)
		if dead := r.jobs(ferry.Dead)[0]; dead.Data.N != 200 || !strings.HasPrefix(dead.LastError, "crash") || dead.Attempts != 0 {
			t.Errorf("job %d is dead after %d attempts with %q", dead.Data.N, dead.Attempts, dead.LastError)
		}
	}
	t.Parallel()
	t.Run("in the handler", func(t *testing.T) {
		each(t, allKinds, func(t *testing.T, r *rig) { check(t, r, workerSpec{}) })
	})
	t.Run("in the rule", func(t *testing.T) {
		each(t, []store.Kind{store.List, store.Topic}, func(t *testing.T, r *rig) { check(t, r, workerSpec{Keyed: true, ExitInRule: true}) })
	})
}

func TestBadEntriesAreDeadWithTheirBytes(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		bad := []string{"", `{"n": 1, "pad": "cut o`, "\xff\xfe\x00", "{\"pad\": \"\xc3\x28\"}", "r=x", "3:abc @1 ", "\xff" + large}
		if r.target.Kind == store.Stream {
			bad = bad[1:] // an empty field is the zero value
		}
		for i, payload := range bad {
			r.push(task{N: i})
			switch r.target.Kind {
			case store.Queue:
				must(ferry.NewQueue[string](r.client, name).Push(t.Context(), payload))
			case store.Topic:
				must(ferry.NewTopic[string](r.client, name).Publish(t.Context(), payload))
			case store.List:
				r.do("LPUSH", name, payload)
			case store.Stream:
				r.do("XADD", name, "*", "n", payload)
			}
		}
		r.push(task{N: len(bad)})
		r.start(r.shape)
		r.awaitEnd(int64(len(bad)+1), int64(len(bad)))
		r.checkOnce(len(bad) + 1)

		kept := map[string]bool{}
		dead, _, err := r.store.Scan(t.Context(), r.target, store.Dead, store.Cursor{}, 100)
		r.must(err)
		for _, job := range dead {
			content := must(must(r.store.Load(t.Context(), r.target, job.Body)).Open(r.target.Kind))
			if r.target.Kind == store.Stream {
				content.Payload = content.Fields[1]
			}
			kept[content.Payload] = strings.Contains(job.Record.Error, "cannot decode")
		}
		for _, payload := range bad {
			if !kept[payload] {
				t.Errorf("%.30q is not dead as undecodable; the dead are %.30q", payload, slices.Collect(maps.Keys(kept)))
			}
		}
	})
}

func TestLiveWorkersKeepTheirJobsThroughAnOutage(t *testing.T) {
	test := func(down, up func(*rig)) func(*testing.T) {
		return func(t *testing.T) {
			each(t, allKinds, func(t *testing.T, r *rig) {
				release, workers := make(chan struct{}), []*shape{r.open(r.server.URL()), r.open(r.server.URL()), r.open(r.server.URL())}
				for _, worker := range workers {
					r.background(func(ctx context.Context) error {
						return worker.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
							err := r.obey(ctx, job)
							select {
							case <-release:
							case <-ctx.Done():
								t.Errorf("job %d was interrupted: %v", job.Data.N, context.Cause(ctx))
							}
							return err
						}, shortLease, ferry.Concurrency(2), ferry.Grace(0))
					})
				}
				r.push(tasks(5, task{})...) // which leaves a slot free to rob with
				r.await("the jobs to start", func() bool { return len(r.tally(started)) == 5 })

				down(r)
				time.Sleep(4 * lease)
				for _, worker := range workers {
					redistest.Eventually(t, "Health to show the outage", func() bool { return worker.client.Health().Err != nil })
				}
				if lines := r.log.count("\n"); lines == 0 || lines > 2*len(workers) {
					t.Errorf("%d workers logged %d lines of the outage", len(workers), lines)
				}
				up(r)
				time.Sleep(2 * lease)
				close(release)
				r.push(task{N: 5})
				r.awaitEnd(6, 0)
				r.checkOnce(6)
				for _, worker := range workers {
					r.await("Health to recover", func() bool { return worker.client.Health().Err == nil })
				}
			}, durable...)
		}
	}
	t.Parallel()
	t.Run("killed", test(func(r *rig) { r.server.Kill() }, func(r *rig) { r.must(r.server.Restart(r.t.Context())) }))
	t.Run("frozen", test(func(r *rig) { r.must(r.server.Freeze()) }, func(r *rig) { r.must(r.server.Thaw()) }))
}

func TestWorkerMayStartBeforeRedis(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.server.Kill()
		worker := r.open(r.server.URL())
		r.start(worker, shortLease)
		time.Sleep(2 * lease)
		if health := worker.client.Health(); !errors.Is(health.Err, ferry.ErrUnreachable) || !health.LastSuccess.IsZero() {
			t.Errorf("the health is %+v", health)
		}
		if lines := r.log.count("\n"); lines != 1 {
			t.Errorf("%d lines were logged, want 1", lines)
		}
		r.must(r.server.Restart(t.Context()))
		r.push(task{})
		r.awaitEnd(1, 0)
	}, durable...)
}

func TestJobPushedAsAWorkerStopsGoesToAnother(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		const rounds = 20
		forever := ferry.Lease(time.Hour) // so a stranded job fails the test
		r.start(r.open(r.server.URL()), forever)
		leaver := r.open(r.server.URL())
		var slow []string
		for round := range rounds {
			stop := r.start(leaver, forever)
			r.awaitWorkers(2)
			r.push(task{N: 2 * round}) // whoever runs it then blocks on Redis for the next
			r.awaitEnd(int64(2*round+1), 0)

			stopped := make(chan error, 1)
			go func() { stopped <- stop() }()
			time.Sleep(rand.N(500 * time.Microsecond))
			pushed := time.Now()
			r.push(task{N: 2*round + 1})
			r.awaitEnd(int64(2*round+2), 0)
			r.must(receive(t, stopped))
			if waited := r.awaitEvent(started, 2*round+1).at.Sub(pushed); waited > 3*time.Second {
				slow = append(slow, fmt.Sprint(waited))
			}
		}
		r.checkOnce(2 * rounds)
		if len(slow) > 1 { // one may be the machine's doing
			t.Errorf("jobs waited %v, as if for a patrol and not a wake-up", slow)
		}
	})
}
