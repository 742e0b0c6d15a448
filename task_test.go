package ferry_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestATaskGivesItsResultOrItsErrorToAnyClient(t *testing.T) {
	t.Parallel()
	url, prefix := redistest.URL(t), redistest.Prefix(t)
	task := func() *ferry.Task[string, int] { return ferry.NewTask[string, int](openAt(t, url, prefix), "parse") }
	caller, worker := task(), task()

	cancelled := must(caller.Push(t.Context(), "1", ferry.After(time.Hour)))
	ended := make(chan error)
	go func() {
		_, err := caller.Wait(t.Context(), cancelled.ID)
		ended <- err
	}()
	redistest.Must(t, worker.Cancel(t.Context(), cancelled.ID))
	if err := receive(t, ended); !errors.Is(err, ferry.ErrCancelled) {
		t.Errorf("waiting for a cancelled job gave %v", err)
	}

	background(t, func(ctx context.Context) error {
		return worker.Work(ctx, func(_ context.Context, job *ferry.Job[string]) (int, error) { return strconv.Atoi(job.Data) },
			ferry.Attempts(2), ferry.Backoff(func(int) time.Duration { return 0 }))
	})
	for n := range 50 {
		if got := must(caller.Call(t.Context(), strconv.Itoa(n))); got != n {
			t.Errorf("the result is %d, want %d", got, n)
		}
	}
	ref := must(caller.Push(t.Context(), "42"))
	if first, later := must(caller.Wait(t.Context(), ref.ID)), must(task().Wait(t.Context(), ref.ID)); first != 42 || later != 42 {
		t.Errorf("the results are %d and %d", first, later)
	}
	_, err := caller.Call(t.Context(), "x")
	if failure, ok := errors.AsType[*ferry.JobError](err); !ok || failure.State != ferry.Dead || !strings.Contains(failure.Message, "invalid syntax") {
		t.Errorf("a dead job gave %v", err)
	}
	if _, err := caller.Wait(t.Context(), "no such job"); !errors.Is(err, ferry.ErrNotFound) {
		t.Errorf("an unknown job gave %v", err)
	}
}

func TestGetAndCancelFindPlainJobsAnywhereInABacklog(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[int](open(t), "q")
	var refs []ferry.Ref
	for _, size := range []int{1, 1, 5000, 1, 3, 1, 1, 20000, 1, 7, 1} { // chunks of very different sizes
		values := make([]int, size)
		for i := range values {
			values[i] = len(refs) + i
		}
		refs = append(refs, must(q.PushMany(t.Context(), values))...)
	}
	cancelled := map[int]bool{}
	for _, n := range []int{0, 1, 2, 700, 5001, 5002, 5004, 5007, 5008, 17000, 25008, 25015, len(refs) - 1} {
		if got := must(q.Get(t.Context(), refs[n].ID)); got.Data != n || got.State != ferry.Ready {
			t.Errorf("job %d is %+v", n, got)
		}
		redistest.Must(t, q.Cancel(t.Context(), refs[n].ID))
		if _, err := q.Get(t.Context(), refs[n].ID); !errors.Is(err, ferry.ErrNotFound) || !errors.Is(q.Cancel(t.Context(), refs[n].ID), ferry.ErrNotFound) {
			t.Errorf("cancelled job %d is still found: %v", n, err)
		}
		cancelled[n] = true
	}
	for _, n := range drained(t, q) {
		if cancelled[n] {
			t.Errorf("cancelled job %d ran", n)
		}
	}
	awaitStats(t, q, ferry.Stats{Done: int64(len(refs) - len(cancelled)), Cancelled: int64(len(cancelled))})
}

func TestCancelEndsARunningJobForGood(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		started, causes := make(chan string), make(chan error)
		background(t, func(ctx context.Context) error {
			return s.work(ctx, func(ctx context.Context, job *ferry.Job[order]) error {
				if job.Data.N == 1 && job.Attempt == 1 { // so that one is a record
					return ferry.RetryAfter(0, errors.New("again"))
				}
				started <- job.ID
				<-ctx.Done()
				causes <- context.Cause(ctx)
				return ctx.Err()
			})
		})
		must(s.push(t.Context(), orders(2)))
		for _, id := range []string{receive(t, started), receive(t, started)} {
			if got := must(s.Get(t.Context(), id)); got.State != ferry.Active {
				t.Errorf("a running job is %+v", got)
			}
			redistest.Must(t, s.Cancel(t.Context(), id))
			if cause := receive(t, causes); !errors.Is(cause, ferry.ErrCancelled) {
				t.Errorf("its context ended with %v", cause)
			}
		}
		awaitStats(t, s, ferry.Stats{Cancelled: 2, Failed: 1})
	})
}

func TestProgressIsSeenByOthersAndByTheNextAttempt(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		must(s.push(t.Context(), orders(1)))
		saved := make(chan *ferry.Job[order])
		stop := background(t, func(ctx context.Context) error {
			return s.work(ctx, func(ctx context.Context, job *ferry.Job[order]) error {
				if err := job.SaveProgress(ctx, ferry.Progress{Done: 3, Total: 9, Checkpoint: []byte{0xff}}); err != nil {
					return err
				}
				saved <- job
				<-ctx.Done()
				return ctx.Err()
			}, ferry.Grace(0))
		})
		job := receive(t, saved)
		if got := must(s.Get(t.Context(), job.ID)).Progress; got.Done != 3 || got.Total != 9 {
			t.Errorf("an onlooker sees %+v", got)
		}
		redistest.Must(t, stop())
		if err := job.SaveProgress(t.Context(), ferry.Progress{Done: 1}); !errors.Is(err, ferry.ErrLeaseLost) {
			t.Errorf("saving after the job was handed back gave %v", err)
		}
		redistest.Must(t, s.work(t.Context(), func(_ context.Context, next *ferry.Job[order]) error {
			if next.ID != job.ID || next.Attempt != 1 || string(next.Progress.Checkpoint) != "\xff" {
				t.Errorf("the next run has %+v", next)
			}
			return nil
		}, ferry.UntilEmpty(), ferry.KeepDone(time.Hour)))
		if got := must(s.Get(t.Context(), job.ID)); got.State != ferry.Done || got.Data.User != "u0" {
			t.Errorf("the kept job is %+v", got)
		}
	})
}
