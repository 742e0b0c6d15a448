//go:build unix

package failures

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

func TestIdleWorkersCostLittle(t *testing.T) {
	t.Parallel()
	const patrol, keepAlive = 4500 * time.Millisecond, 2 * time.Second
	for _, queues := range []int{1, 50} {
		t.Run(strconv.Itoa(queues), func(t *testing.T) {
			each(t, allKinds[:3], func(t *testing.T, r *rig) {
				s, proxy := r.proxied()
				ran := make(chan time.Time, queues)
				handler := func(context.Context, *ferry.Job[task]) error {
					ran <- time.Now()
					return nil
				}
				var pushes []func(context.Context, task, ...ferry.PushOption) (ferry.Ref, error)
				for i := range queues {
					switch name := fmt.Sprint("idle", i); r.target.Kind {
					case store.Queue:
						r.background(func(ctx context.Context) error { return ferry.NewQueue[task](s.client, name).Work(ctx, handler) })
						pushes = append(pushes, ferry.NewQueue[task](r.client, name).Push)
					case store.List:
						r.background(func(ctx context.Context) error { return ferry.NewList[task](s.client, name).Work(ctx, handler) })
						pushes = append(pushes, ferry.NewList[task](r.client, name).Push)
					default:
						r.background(func(ctx context.Context) error {
							return ferry.NewTopic[task](s.client, name).Group(groupName).Work(ctx, handler)
						})
						pushes = append(pushes, ferry.NewTopic[task](r.client, name).Publish)
					}
				}
				for _, push := range pushes { // an idle queue is one that has had jobs
					must(push(t.Context(), task{}))
					receive(t, ran)
				}
				time.Sleep(patrol + time.Second) // for the blocking waits that follow a job to end

				// The budget: one script a worker at each patrol, and a PING on each connection at each keep-alive.
				began, links := time.Now(), proxy.Links()
				all, pings := proxy.Watch(redistest.Any), proxy.Watch(redistest.Command("PING"))
				time.Sleep(2*patrol - time.Second/2)
				all.Remove()
				pings.Remove()
				rounds := func(every time.Duration) int { return int(time.Since(began)/every) + 1 }
				if calls := all.Hits() - pings.Hits(); calls > queues*rounds(patrol) || pings.Hits() > links*rounds(keepAlive) {
					t.Errorf("%d calls, and %d pings on %d connections, came in %v", calls, pings.Hits(), links, time.Since(began))
				}

				// A worker that only polled would take seconds for most of these.
				var waits []time.Duration
				for i := range 9 {
					pushed := time.Now()
					must(pushes[i%queues](t.Context(), task{}))
					waits = append(waits, receive(t, ran).Sub(pushed))
				}
				if slices.Sort(waits); waits[4] > time.Second {
					t.Errorf("jobs waited %v to start", waits)
				}
			})
		})
	}
}

func TestEvictingCacheKeysHarmsNoJob(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		all := tasks(400, task{Takes: 10 * time.Millisecond})
		for i := range all {
			all[i].Key, all[i].Fails = fmt.Sprint("k", i%4), i%10/9
		}
		r.rules = append(r.rules, byKey)
		lock := must(r.client.Lock(t.Context(), "lock"))
		r.push(all...)

		cache, value, n := redistest.Raw(t, r.server.URL()), strings.Repeat(large, 6), 0
		fill := func(keys int) {
			for range keys {
				n++
				r.must(cache.Do(t.Context(), cache.B().Set().Key(fmt.Sprint("cache", n)).Value(value).Ex(time.Hour).Build()).Error())
			}
		}
		fill(200) // more than fit, so each later one evicts
		for range 3 {
			r.start(r.open(r.server.URL()), noBackoff)
		}
		r.await("the jobs to be done", func() bool {
			fill(2)
			return r.stats().Done == 400
		})
		r.checkDone(400)
		r.must(r.checkKeys(all))
		if evicted := must(r.server.Info("evicted_keys")); evicted == "0" {
			t.Error("nothing was evicted")
		}
		for _, key := range must(new(r.do("KEYS", "ferry:*")).AsStrSlice()) {
			if ttl := must(new(r.do("TTL", key)).AsInt64()); ttl >= 0 {
				t.Errorf("%s has a TTL, so it can be evicted", key)
			}
		}
		r.must(lock.Unlock(t.Context()))
	}, "--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru")
}

// pushUntilFull returns how many jobs were stored.
func (r *rig) pushUntilFull(s *shape, like task) int {
	r.t.Helper()
	for stored := 0; ; {
		like.N = stored
		refs, err := s.pushMany(r.t.Context(), tasks(20, like))
		if stored += len(refs); err != nil {
			if !errors.Is(err, ferry.ErrFull) || !errors.Is(err, ferry.ErrNotStored) {
				r.t.Fatalf("after %d jobs: %v", stored, err)
			}
			return stored
		}
	}
}

func TestFullRedisRefusesProducersAndLetsWorkersDrain(t *testing.T) {
	sizes(t, func(t *testing.T, pad string) {
		each(t, allKinds, func(t *testing.T, r *rig) {
			jobs := r.pushUntilFull(r.shape, task{Pad: pad + large[:1000]})
			if ready := r.stats().Ready; ready != int64(jobs) {
				t.Fatalf("%d jobs are ready, and %d were accepted", ready, jobs)
			}
			r.must(r.server.Fill()) // and it stays full however much is done
			worker := r.open(r.server.URL())
			r.background(func(ctx context.Context) error {
				return worker.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
					job.Data.Fails = job.Data.N % 10 / 4 // of ten, four are done, four retried and two dead
					return r.obey(ctx, job)
				}, ferry.Attempts(2), noBackoff, shortLease)
			})
			dead := int64(jobs/10*2 + max(0, jobs%10-8))
			r.awaitEnd(int64(jobs)-dead, dead)

			r.must(r.server.Unfill())
			r.push(task{})
			r.awaitEnd(int64(jobs)-dead+1, dead)
		}, "--maxmemory", "5mb")
	})
}

func TestFullRedisStillRecoversAndRenews(t *testing.T) {
	each(t, allKinds, func(_ *testing.T, r *rig) {
		r.push(task{N: 0, Hangs: true, Pad: large})
		doomed := r.spawn(workerSpec{Concurrency: 1})
		r.awaitEvent(started, 0)
		r.push(task{N: 1, Takes: 3 * lease})
		r.must(r.server.Fill())
		doomed.kill()
		r.start(r.open(r.server.URL()), shortLease)
		r.start(r.open(r.server.URL()), shortLease)
		r.awaitEnd(2, 0)
		if runs := r.tally(started); runs[0] != 2 || runs[1] != 1 {
			r.t.Errorf("the runs are %v", runs)
		}
	})
}

func TestFullRedisDropsFinishedHistoryFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, store.Topic, "--maxmemory", "8mb")
	r.push(tasks(3000, task{Pad: large[:1000]})...)
	r.must(r.work(t.Context(), r.obey, ferry.UntilEmpty()))
	r.push(tasks(100, task{N: 3000})...)

	r.pushUntilFull(newShape(r.client, store.Queue, nil, nil), task{Pad: large[:1000]})
	if length := r.stats().Length; length < 100 || length > 300 {
		t.Errorf("the topic has %d entries when pushes are refused, and 100 are unfinished", length)
	}
	r.must(r.work(t.Context(), r.obey, ferry.UntilEmpty()))
	r.checkOnce(3100)
}

const crowd = 20_000

func (r *rig) checkNoScriptError() {
	r.t.Helper()
	// An unknown script counts as a failed call too.
	counter := func(field, name string) int {
		stat, _ := r.server.Info(field)
		_, value, _ := strings.Cut(stat, name+"=")
		value, _, _ = strings.Cut(value, ",")
		n, _ := strconv.Atoi(value)
		return n
	}
	if n := counter("cmdstat_eval", "failed_calls") + counter("cmdstat_evalsha", "failed_calls") - counter("errorstat_NOSCRIPT", "count"); n != 0 {
		r.t.Errorf("%d scripts failed", n)
	}
}

func TestCrowdFallsDueAtOnce(t *testing.T) {
	each(t, kindsWithOptions, func(t *testing.T, r *rig) {
		must(r.pushMany(t.Context(), tasks(crowd, task{}), ferry.At(time.Now().Add(time.Hour))))
		r.start(r.shape, ferry.Concurrency(100))
		r.await("the jobs to be delayed", func() bool { return r.stats().Delayed == crowd })
		r.store.Skew(time.Hour)
		r.awaitEnd(crowd, 0)
		r.checkOnce(crowd)
		r.checkNoScriptError()
	})
}

func TestCrowdIsOrphanedAndRunsAsOneBatch(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.push(tasks(crowd, task{})...)
		doomed, sizes := r.open(r.server.URL()), make(chan int, 16)
		stop := r.background(func(ctx context.Context) error {
			return doomed.workBatch(ctx, crowd, time.Hour, func(ctx context.Context, jobs []*ferry.Job[task]) error {
				sizes <- len(jobs)
				return blocked(ctx, nil)
			}, ferry.Concurrency(1), ferry.Lease(3*lease))
		})
		if size := receive(t, sizes); size != crowd {
			t.Fatalf("the batch has %d jobs", size)
		}
		r.crash(doomed, stop)

		r.background(func(ctx context.Context) error {
			return r.workBatch(ctx, crowd, time.Hour, func(ctx context.Context, jobs []*ferry.Job[task]) error {
				for _, job := range jobs {
					r.note(succeeded, job, "")
				}
				return nil
			}, ferry.Concurrency(1))
		})
		r.await("the jobs to be recovered", func() bool { return r.stats().Recovered == crowd })
		r.awaitEnd(crowd, 0)
		r.checkDone(crowd)
		r.checkNoScriptError()
	})
}
