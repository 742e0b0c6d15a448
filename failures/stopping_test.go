//go:build unix

package failures

import (
	"context"
	"errors"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestStopWaitsForAJobThatFitsTheGrace(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.push(task{N: 0, Takes: 3 * lease}, task{N: 1})
		stop := r.start(r.open(r.server.URL()), shortLease, ferry.Concurrency(1))
		r.awaitEvent(started, 0)
		r.start(r.shape, shortLease) // it would take the job if the stop ended the renewals
		r.must(stop())
		if len(r.find(succeeded, 0)) != 1 {
			t.Error("Work returned before its handler")
		}
		r.awaitEnd(2, 0)
		r.checkOnce(2)
	})
}

func TestStopHandsBackAJobThatOutlastsTheGrace(t *testing.T) {
	sizes(t, func(t *testing.T, pad string) {
		each(t, allKinds, func(t *testing.T, r *rig) {
			r.push(task{Hangs: true, Pad: pad})
			stop := r.start(r.shape, ferry.Attempts(1), ferry.Grace(100*time.Millisecond), ferry.Lease(time.Hour))
			id := r.awaitEvent(started, 0).id
			r.must(stop())
			if s, cause := r.stats(), r.awaitEvent(interrupted, 0).cause; s.Ready != 1 || s.Failed+s.Workers != 0 || cause != ferry.ErrStopping.Error() {
				t.Errorf("the context ended with %q, and the counts are %+v", cause, s)
			}
			r.start(r.shape, ferry.Attempts(1))
			if run := r.awaitEvent(succeeded, 0); run.attempt != 1 || run.id != id {
				t.Errorf("job %s ran again as %s, at attempt %d", id, run.id, run.attempt)
			}
			r.awaitEnd(1, 0)
			r.checkNoBodies()
		})
	})
}

func TestStopLeavesARunningKeyedJobToItsLease(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.rules = append(r.rules, byKey)
		worker := r.open(r.server.URL())
		r.push(task{N: 0, Key: "k"}, task{N: 1})
		stop := r.background(func(ctx context.Context) error {
			return worker.work(ctx, func(_ context.Context, job *ferry.Job[task]) error {
				r.note(started, job, "")
				<-t.Context().Done()
				return nil
			}, ferry.Grace(0), ferry.Lease(time.Hour))
		})
		ids := []string{r.awaitEvent(started, 0).id, r.awaitEvent(started, 1).id}
		err := stop()
		if left, ok := errors.AsType[*ferry.AbandonedError](err); !ok || !slices.Equal(left.Running, ids) {
			t.Errorf("Work returned %v, and %v were running", err, ids)
		}
		r.await("the job without a key to be handed back", func() bool { return r.stats().Ready > 0 })
		if active := r.jobs(ferry.Active); len(active) != 1 || active[0].ID != ids[0] {
			t.Errorf("the active jobs are %v", active)
		}
	})
}

// goroutines returns the stacks of those that were started under the label.
func goroutines(label string) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	stacks := strings.Split(profile.String(), "\n\n")
	return strings.Join(slices.DeleteFunc(stacks, func(stack string) bool { return !strings.Contains(stack, `"`+label+`"`) }), "\n\n")
}

func TestStopKeepsItsDeadlineWithoutRedis(t *testing.T) {
	t.Parallel()
	for outage, c := range map[string]struct {
		begin func(*redistest.Proxy)
		wasUp bool
	}{
		"down":                  {(*redistest.Proxy).Refuse, true},
		"silent":                {(*redistest.Proxy).Silence, true},
		"never up":              {(*redistest.Proxy).Refuse, false},
		"silent from the start": {(*redistest.Proxy).Silence, false},
	} {
		t.Run(outage, func(t *testing.T) {
			each(t, allKinds, func(t *testing.T, r *rig) {
				const grace, slack = 500 * time.Millisecond, 1500 * time.Millisecond
				proxy := redistest.StartProxy(t, r.server.Addr())
				if !c.wasUp {
					c.begin(proxy)
				}
				var worker *shape
				var stop func() error
				pprof.Do(t.Context(), pprof.Labels("test", t.Name()), func(context.Context) {
					worker = r.open(proxy.URL())
					stop = r.start(worker, ferry.Grace(grace))
				})
				var held []string
				if c.wasUp {
					r.push(task{Hangs: true})
					held = append(held, r.awaitEvent(started, 0).id)
					c.begin(proxy)
				}
				if time.Sleep(100 * time.Millisecond); goroutines(t.Name()) == "" {
					t.Fatal("the worker's goroutines cannot be told from others")
				}

				began := time.Now()
				err := stop()
				if left, ok := errors.AsType[*ferry.AbandonedError](err); c.wasUp && (!ok || !slices.Equal(left.Unsettled, held)) || !c.wasUp && err != nil {
					t.Errorf("Work returned %v, and it held %v", err, held)
				}
				r.must(worker.client.Close())
				if took := time.Since(began); took > grace+2*time.Second+slack {
					t.Errorf("the stop and Close took %v", took)
				}
				if redistest.Await("its goroutines to end", func() bool { return goroutines(t.Name()) == "" }) != nil {
					t.Errorf("goroutines are left:\n%s", goroutines(t.Name()))
				}
			})
		})
	}
}
