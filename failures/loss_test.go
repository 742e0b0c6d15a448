//go:build unix

package failures

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/engine"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

func TestKilledAndStoppedWorkersLoseNothing(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		const jobs = 10_000
		r.push(tasks(jobs, task{Takes: 5 * time.Millisecond})...)
		proxy := redistest.StartProxy(t, r.server.Addr())
		drops := proxy.DropReply(redistest.Always, oneIn(25, changesJobs))
		spec := workerSpec{URL: proxy.URL()}
		workers := []*process{r.spawn(spec), r.spawn(spec), r.spawn(spec)}

		for round := range 10 {
			r.await("more jobs to be done", func() bool { return r.stats().Done > int64(round*jobs/12) })
			i := rand.N(len(workers))
			workers[i].end([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[round%2])
			workers[i] = r.spawn(spec)
		}
		r.awaitEnd(jobs, 0)
		r.checkDone(jobs)
		if r.stats().Recovered == 0 || drops.Hits() == 0 {
			t.Errorf("the faults missed: %d jobs were recovered and %d replies dropped", r.stats().Recovered, drops.Hits())
		}
	})
}

// sizes runs a test with a payload that lies inline and with one that does not.
func sizes(t *testing.T, test func(t *testing.T, pad string)) {
	t.Parallel()
	t.Run("small", func(t *testing.T) { test(t, "small") })
	t.Run("large", func(t *testing.T) { test(t, large) })
}

// checkNoBodies fails the test if a payload is left over when no job is.
func (r *rig) checkNoBodies() {
	r.t.Helper()
	if keys := must(new(r.do("KEYS", "*:bodies")).AsStrSlice()); len(keys) > 0 {
		r.t.Errorf("payloads are left in %v", keys)
	}
}

func TestPushWhoseReplyIsLostMakesOneJob(t *testing.T) {
	sizes(t, func(t *testing.T, pad string) {
		each(t, allKinds, func(t *testing.T, r *rig) {
			producer, proxy := r.proxied()
			r.start(r.shape)
			must(producer.pushMany(t.Context(), []task{{N: 0}})) // Redis now knows the script
			r.awaitEnd(1, 0)

			// The resend cannot get through until the job has finished.
			last := changesJobs
			if pad == large && r.target.Kind == store.Queue {
				last = redistest.Command("EXEC")
			}
			drop := proxy.DropReply(1, last)
			refuse := proxy.Fail(redistest.Always, func(args []string) bool {
				select {
				case <-drop.Spent():
					return changesJobs(args)
				default:
					return false
				}
			}, "LOADING not yet")
			pushed := make(chan []ferry.Ref, 1)
			go func() {
				refs, err := producer.pushMany(t.Context(), []task{{N: 1, Pad: pad}})
				if err != nil {
					t.Error(err)
				}
				pushed <- refs
			}()
			receive(t, drop.Spent())
			r.awaitEnd(2, 0)
			refuse.Remove()

			refs, ran := receive(t, pushed), r.awaitEvent(started, 1).id
			if len(refs) != 1 || refs[0].Duplicate || refs[0].ID != "" && refs[0].ID != ran {
				t.Errorf("the push returned %v for the job that ran as %s", refs, ran)
			}
			r.push(task{N: 2})
			r.awaitEnd(3, 0)
			r.checkOnce(3)
			r.checkNoBodies()
		})
	})
}

func TestPushThatArrivesLateMakesNoJob(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		producer, proxy := r.proxied()
		r.start(r.shape)
		must(producer.pushMany(t.Context(), []task{{N: 0}}))
		var late []redistest.Held
		for n := 1; n <= 2; n++ { // one is the producer's last call when it arrives, and one is older
			late = append(late, proxy.Hold(changesJobs))
			must(producer.pushMany(t.Context(), []task{{N: n}}))
		}
		r.awaitEnd(3, 0)
		for _, request := range late {
			must(request.Deliver())
		}
		must(producer.pushMany(t.Context(), []task{{N: 3}}))
		r.awaitEnd(4, 0)
		r.checkOnce(4)
	})
}

// outcomes are a job that is done, one that is retried, and one that two attempts leave dead.
func outcomes(pad string) []task {
	return []task{{N: 0, Pad: pad}, {N: 1, Fails: 1, Pad: pad}, {N: 2, Fails: 2, Pad: pad}}
}

func (r *rig) checkOutcomesCountedOnce() {
	r.t.Helper()
	r.awaitEnd(2, 1)
	if runs := fmt.Sprint(r.tally(started)); runs != "map[0:1 1:2 2:2]" {
		r.t.Errorf("the jobs' runs are %s, want 1, 2 and 2", runs)
	}
	if failed, dead := r.stats().Failed, r.jobs(ferry.Dead)[0]; failed != 3 || dead.Attempts != 2 {
		r.t.Errorf("%d attempts failed, %d of them the dead job's; want 3 and 2", failed, dead.Attempts)
	}
}

func TestOutcomesWhoseRepliesAreLostCountOnce(t *testing.T) {
	sizes(t, func(t *testing.T, pad string) {
		each(t, allKinds, func(_ *testing.T, r *rig) {
			worker, proxy := r.proxied()
			proxy.DropReply(redistest.Always, oneIn(2, changesJobs)) // each call's first reply
			r.push(outcomes(pad)...)
			r.start(worker, ferry.Concurrency(1), ferry.Attempts(2), noBackoff)
			r.checkOutcomesCountedOnce()
		})
	})
}

func TestOutcomesThatArriveLateCountOnce(t *testing.T) {
	sizes(t, func(t *testing.T, pad string) {
		each(t, allKinds, func(t *testing.T, r *rig) {
			worker, proxy := r.proxied()
			r.push(outcomes(pad)...)
			late := make(chan redistest.Held, 16)
			r.background(func(ctx context.Context) error {
				return worker.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
					late <- proxy.Hold(changesJobs)
					return r.obey(ctx, job)
				}, ferry.Concurrency(1), ferry.Attempts(2), noBackoff)
			})
			r.awaitEnd(2, 1)
			for range 5 {
				must(receive(t, late).Deliver())
			}
			r.checkOutcomesCountedOnce()
		})
	})
}

type panickingLog struct{ slog.Handler }

func (panickingLog) Handle(context.Context, slog.Record) error { panic("in the logger") }
func (l panickingLog) WithAttrs([]slog.Attr) slog.Handler      { return l }
func (panickingLog) Enabled(context.Context, slog.Level) bool  { return true }

func TestPanickingLoggerLosesNoJob(t *testing.T) {
	each(t, allKinds, func(_ *testing.T, r *rig) {
		proxy := redistest.StartProxy(r.t, r.server.Addr())
		proxy.DropReply(redistest.Always, oneIn(3, changesJobs)) // outages are logged too
		r.push(outcomes("")...)
		r.start(r.open(proxy.URL(), ferry.Logger(slog.New(panickingLog{}))), ferry.Attempts(2), noBackoff)
		r.checkOutcomesCountedOnce()
	})
}

func TestPanickingMiddlewareLosesNoJob(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		worker := r.open(r.server.URL(), ferry.Use(func(ctx context.Context, call *ferry.Call, next func(context.Context) error) error {
			if call.Jobs[0].Attempt == 2 {
				_ = next(ctx)
			}
			panic("in the middleware")
		}))
		r.push(tasks(20, task{})...)
		r.start(worker, ferry.Attempts(2), noBackoff)
		r.awaitEnd(0, 20)
		for _, job := range r.jobs(ferry.Dead) {
			if !strings.Contains(job.LastError, "panic: in the middleware") || job.Attempts != 2 {
				t.Fatalf("a job is dead after %d attempts with %.100q", job.Attempts, job.LastError)
			}
		}
	})
}

func TestPanickingCodecLosesNoJob(t *testing.T) {
	for _, where := range []string{"handler", "rule"} {
		t.Run(where, func(t *testing.T) {
			each(t, kindsWithOptions, func(t *testing.T, r *rig) {
				r.codec = append(r.codec, ferry.Codec(nil, func(payload []byte) (job task, err error) {
					if err = json.Unmarshal(payload, &job); job.N%2 == 1 {
						panic("in the codec")
					}
					return job, err
				}))
				if where == "rule" {
					r.rules = append(r.rules, byKey)
				}
				all := tasks(20, task{Key: "k"})
				r.push(all...)
				r.start(r.open(r.server.URL()))
				r.awaitEnd(10, 10)
				for _, job := range r.jobs(ferry.Dead) {
					if !strings.Contains(job.LastError, "panic: in the codec") || job.Data.N%2 == 0 || job.Data != all[job.Data.N] {
						t.Errorf("job %d is dead with %.100q", job.Data.N, job.LastError)
					}
				}
			})
		})
	}
}

func TestJobsThatOutlastTheLeaseStartOnce(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		for range 3 {
			r.start(r.open(r.server.URL()), shortLease)
		}
		pushed := time.Now()
		r.push(task{N: 0, Takes: 5 * lease})
		r.pushWith(task{N: 1}, ferry.After(5*lease))
		r.awaitEnd(2, 0)
		r.checkOnce(2)
		if waited := r.awaitEvent(started, 1).at.Sub(pushed); waited < 5*lease && r.target.Kind != store.Stream {
			t.Errorf("the delayed job started after %v", waited)
		}
	})
}

func TestJobsDueTogetherBecomeReadyOnce(t *testing.T) {
	each(t, kindsWithOptions, func(t *testing.T, r *rig) {
		const jobs = 5000
		must(r.pushMany(t.Context(), tasks(jobs, task{}), ferry.At(time.Now().Add(3*time.Second))))
		var proxies []*redistest.Proxy
		for range 8 {
			worker, proxy := r.proxied()
			proxies = append(proxies, proxy)
			proxy.DropReply(redistest.Always, oneIn(7, changesJobs))
			r.start(worker)
		}
		r.await("the jobs to be done", func() bool {
			proxies[rand.N(len(proxies))].Cut()
			return r.stats().Done >= jobs
		})
		r.awaitEnd(jobs, 0)
		r.checkOnce(jobs)
	})
}

func TestFrozenWorkerCannotSettleWhatItLost(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		// When it thaws, one handler is still waiting and the other is about to fail for good.
		r.push(task{N: 0, Hangs: true}, task{N: 1, Takes: lease, Fails: 1})
		frozen := r.spawn(workerSpec{})
		r.awaitEvent(started, 0)
		r.awaitEvent(started, 1)
		r.must(frozen.Signal(syscall.SIGSTOP))

		taken, release := make(chan int, 2), make(chan struct{})
		r.background(func(ctx context.Context) error {
			return r.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
				taken <- job.Attempt
				select {
				case <-release:
				case <-ctx.Done():
				}
				return ctx.Err()
			}, ferry.Grace(0))
		})
		if a, b := receive(t, taken), receive(t, taken); a != 1 || b != 1 {
			t.Errorf("the jobs came back at attempts %d and %d, and a crash spends none", a, b)
		}

		r.must(frozen.Signal(syscall.SIGCONT))
		if cause := r.awaitEvent(interrupted, 0).cause; cause != ferry.ErrLeaseLost.Error() {
			t.Errorf("the context ended with %q", cause)
		}
		r.awaitWorkers(2)
		frozen.end(syscall.SIGTERM)
		if s := r.stats(); s.Active != 2 || s.Done+s.Dead+s.Failed+s.Ready != 0 {
			t.Errorf("the thawed worker's outcomes were taken: %+v", s)
		}
		close(release)
		r.awaitEnd(2, 0)
	})
}

func overrun(d time.Duration) ferry.WorkOption { return func(c *engine.Config) { c.Overrun = d } }

// deafHandler ignores the context of task 0's first run, until released.
func (r *rig) deafHandler() (handler ferry.Handler[task], release func()) {
	var live atomic.Int32
	released, release := context.WithCancel(r.t.Context())
	return func(ctx context.Context, job *ferry.Job[task]) error {
		if live.Add(1) > 1 {
			r.t.Errorf("job %d started beside another", job.Data.N)
		}
		defer live.Add(-1)
		r.note(started, job, "")
		if job.Data.N == 0 && job.Attempt == 1 {
			<-released.Done()
			r.note(interrupted, job, fmt.Sprint(context.Cause(ctx)))
			return errors.New("too late")
		}
		r.note(succeeded, job, "")
		return nil
	}, release
}

func (r *rig) awaitStuck() {
	r.t.Helper()
	r.await("the handler to show as stuck", func() bool {
		workers := must(r.store.Workers(r.t.Context(), r.target))
		return len(workers) == 1 && workers[0].Stuck == 1 && r.log.count("handler is stuck") == 1
	})
}

func TestHandlerThatIgnoresItsTimeoutKeepsItsSlot(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		handler, release := r.deafHandler()
		r.push(tasks(3, task{})...)
		r.background(func(ctx context.Context) error {
			return r.work(ctx, handler, ferry.Concurrency(1), ferry.Timeout(300*time.Millisecond), overrun(300*time.Millisecond), shortLease, noBackoff)
		})
		r.awaitStuck()
		r.await("the job to be failed", func() bool { return r.stats().Failed == 1 })
		time.Sleep(lease) // for a second handler to start, if it would

		release()
		r.awaitEnd(3, 0)
		if cause, failed := r.awaitEvent(interrupted, 0).cause, r.stats().Failed; cause != ferry.ErrTimeout.Error() || failed != 1 {
			t.Errorf("the context ended with %q, and %d attempts failed", cause, failed)
		}
	})
}

func TestHandlerThatIgnoresItsTimeoutKeepsItsKey(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.rules = append(r.rules, byKey)
		worker := r.open(r.server.URL())
		handler, release := r.deafHandler()
		r.push(tasks(3, task{Key: "k"})...)
		r.background(func(ctx context.Context) error {
			return worker.work(ctx, handler, ferry.Timeout(300*time.Millisecond), overrun(300*time.Millisecond), ferry.Lease(2*lease), noBackoff)
		})
		r.awaitStuck()
		time.Sleep(lease)
		if s := r.stats(); s.Active != 1 || s.Blocked != 2 || s.Failed != 0 {
			t.Errorf("the stuck job is not held with the others behind it: %+v", s)
		}
		release()
		r.awaitEnd(3, 0)
	})
}
