package ferry_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// bounded returns a context for a call that should end by itself long before it does.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestUntilEmptyLeavesJobsThatAreDueLater(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		handler := func(_ context.Context, job *ferry.Job[order]) error {
			if job.Data.N%2 == 1 {
				return ferry.Snooze(time.Hour)
			}
			return nil
		}
		redistest.Must(t, s.work(t.Context(), handler, ferry.UntilEmpty()))
		must(s.push(t.Context(), orders(1000)))
		redistest.Must(t, s.work(t.Context(), handler, ferry.UntilEmpty()))
		if got := must(s.Stats(t.Context())); got != (ferry.Stats{Done: 500, Delayed: 500}) {
			t.Errorf("it returned with %+v", got)
		}
	})
}

func TestUntilEmptyDoesWhatItsHandlersPush(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		must(s.push(t.Context(), orders(1)))
		redistest.Must(t, s.work(t.Context(), func(ctx context.Context, job *ferry.Job[order]) (err error) {
			if job.Data.N < 99 {
				_, err = s.push(ctx, []order{{N: job.Data.N + 1}})
			}
			return err
		}, ferry.UntilEmpty()))
		if got := must(s.Stats(t.Context())); got != (ferry.Stats{Done: 100}) {
			t.Errorf("it returned with %+v", got)
		}
	})
}

func TestUntilEmptyWaitsForACrashedWorkersJobs(t *testing.T) {
	t.Parallel()
	doomed, survivor := rivals(t)
	q := ferry.NewQueue[order](survivor, "q")
	must(q.PushMany(t.Context(), orders(7)))
	stop := background(t, func(ctx context.Context) error {
		return ferry.NewQueue[order](doomed, "q").Work(ctx, func(ctx context.Context, _ *ferry.Job[order]) error {
			<-ctx.Done()
			return ctx.Err()
		}, ferry.Lease(time.Second))
	})
	awaitStats(t, q, ferry.Stats{Active: 7})
	redistest.Must(t, doomed.Close())
	if err := stop(); !errors.Is(err, ferry.ErrClosed) {
		t.Errorf("the closed client's worker returned %v", err)
	}

	var got []order
	redistest.Must(t, q.Work(t.Context(), appendData(&got), ferry.Concurrency(1), ferry.UntilEmpty()))
	wantOrders(t, got, 0, 7)
}

func TestUntilEmptyDoesNotWaitForAResume(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[order](open(t), "q")
	must(q.PushMany(t.Context(), orders(7)))
	redistest.Must(t, q.Pause(t.Context()))
	redistest.Must(t, q.Work(t.Context(), appendData(new([]order)), ferry.UntilEmpty()))
	awaitStats(t, q, ferry.Stats{Ready: 7, Paused: true})
}

func TestUntilEmptyRunsBatchesThatCannotFill(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		size, concurrency int
		key               string
		limits            ferry.Limits
	}{
		"behind one key":  {10, 1, "k", ferry.Limits{}},
		"under a limit":   {10, 1, "", ferry.Limits{Concurrency: 2}},
		"any size":        {math.MaxInt, 10, "", ferry.Limits{}},
		"any concurrency": {2, math.MaxInt, "", ferry.Limits{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := ferry.NewQueue[order](open(t), "q")
			redistest.Must(t, q.SetLimits(t.Context(), c.limits))
			must(q.PushMany(t.Context(), orders(3), ferry.Key(c.key)))
			handler := func(context.Context, []*ferry.Job[order]) error { return nil }
			redistest.Must(t, q.WorkBatch(bounded(t), c.size, time.Hour, handler, ferry.Concurrency(c.concurrency), ferry.UntilEmpty()))
			if got := must(q.Stats(t.Context())); got != (ferry.Stats{Done: 3}) {
				t.Errorf("it returned with %+v", got)
			}
		})
	}
}

func TestWorkWithoutAHandlerIsRefused(t *testing.T) {
	t.Parallel()
	c := open(t)
	q, g := ferry.NewQueue[order](c, "q"), ferry.NewTopic[order](c, "t").Group("g")
	for name, err := range map[string]error{
		"queue":         q.Work(t.Context(), nil, ferry.UntilEmpty()),
		"queue's batch": q.WorkBatch(t.Context(), 2, 0, nil, ferry.UntilEmpty()),
		"group":         g.Work(t.Context(), nil, ferry.UntilEmpty()),
		"group's batch": g.WorkBatch(t.Context(), 2, 0, nil, ferry.UntilEmpty()),
		"task":          ferry.NewTask[order, int](c, "q").Work(t.Context(), nil, ferry.UntilEmpty()),
	} {
		if !errors.Is(err, ferry.ErrInvalid) {
			t.Errorf("%s: Work returned %v", name, err)
		}
	}
}

func TestForIncludesTheGrace(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		const limit = 5 * time.Second
		must(s.push(t.Context(), orders(3)))
		began := time.Now()
		redistest.Must(t, s.work(t.Context(), func(ctx context.Context, job *ferry.Job[order]) error {
			if job.Data.N == 1 {
				<-ctx.Done()
				if cause := context.Cause(ctx); !errors.Is(cause, ferry.ErrStopping) {
					t.Errorf("the context ended with %v", cause)
				}
			}
			return ctx.Err()
		}, ferry.For(limit), ferry.Attempts(1)))
		// Without the limit, the default grace alone would be five times as long.
		if took := time.Since(began); took < limit*3/4 || took > 2*limit {
			t.Errorf("it ran for %v", took)
		}
		awaitStats(t, s, ferry.Stats{Ready: 1, Done: 2})
	})
}

func TestBoundedRunThatNeverReachedRedisFails(t *testing.T) {
	t.Parallel()
	for name, bound := range map[string]ferry.WorkOption{"For": ferry.For(time.Second), "UntilEmpty": ferry.UntilEmpty()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			server.Kill()
			q := ferry.NewQueue[order](openAt(t, server.URL(), "p"), "q")
			if err := q.Work(t.Context(), appendData(new([]order)), bound); !errors.Is(err, ferry.ErrUnreachable) {
				t.Errorf("Work returned %v", err)
			}
		})
	}
}
