package ferry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// drained runs a queue until it is empty, one job at a time, and returns the payloads in order.
func drained[T any](t *testing.T, q *ferry.Queue[T]) (values []T) {
	t.Helper()
	redistest.Must(t, q.Work(t.Context(), func(_ context.Context, job *ferry.Job[T]) error {
		values = append(values, job.Data)
		return nil
	}, ferry.Concurrency(1), ferry.UntilEmpty()))
	return values
}

func TestPayloadsAndHeadersArriveWholeAtEveryAttempt(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[[]byte](open(t), "q")
	headers := map[string]string{"": "no name", "bin\x00": "\xff12:"}
	want := map[string][]byte{}
	for _, size := range []int{0, 1, 4079, 4080, 4081, 4095, 4096, 4097, 1 << 20} {
		payload := bytes.Repeat([]byte("r@3:\x00\xff "), size)[:size]
		want[must(q.Push(t.Context(), payload)).ID] = payload
		want[must(q.Push(t.Context(), payload, ferry.Header("", headers[""]), ferry.Header("bin\x00", headers["bin\x00"]))).ID] = payload
		want[must(q.Push(t.Context(), payload, ferry.Key(string(payload)+"k"))).ID] = payload
	}
	background(t, func(ctx context.Context) error {
		return q.Work(ctx, func(_ context.Context, job *ferry.Job[[]byte]) error {
			if !bytes.Equal(job.Data, want[job.ID]) || job.Headers != nil && !maps.Equal(job.Headers, headers) {
				t.Errorf("attempt %d at a job of %d bytes has %d, and the headers %q", job.Attempt, len(want[job.ID]), len(job.Data), job.Headers)
			}
			clear(job.Data)
			if job.Attempt == 1 {
				return ferry.RetryAfter(0, errors.New("once more"))
			}
			return nil
		})
	})
	awaitStats(t, q, ferry.Stats{Done: int64(len(want)), Failed: int64(len(want))})
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	var nilError *strconv.NumError
	for name, test := range map[string]struct {
		handle   func(context.Context) error
		state    ferry.State
		attempts int
		error    string
		wait     time.Duration
	}{
		"error":       {func(context.Context) error { return errors.New("boom") }, ferry.Delayed, 1, "boom", time.Hour},
		"panic":       {func(context.Context) error { panic("boom") }, ferry.Delayed, 1, "panic: boom", time.Hour},
		"nil pointer": {func(context.Context) error { return nilError }, ferry.Delayed, 1, "nil", time.Hour},
		"timeout":     {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, ferry.Delayed, 1, "past its timeout", time.Hour},
		"permanent":   {func(context.Context) error { return fmt.Errorf("a: %w", ferry.Permanent(errors.New("b"))) }, ferry.Dead, 1, "a: b", 0},
		"retry after": {func(context.Context) error { return ferry.RetryAfter(3*time.Hour, errors.New("busy")) }, ferry.Delayed, 1, "busy", 3 * time.Hour},
		"snooze":      {func(context.Context) error { return ferry.Snooze(2 * time.Hour) }, ferry.Delayed, 0, "", 2 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := ferry.NewQueue[int](open(t), "q")
			ref := must(q.Push(t.Context(), 7))
			timeout := time.Hour
			if name == "timeout" {
				timeout = 20 * time.Millisecond
			}
			redistest.Must(t, q.Work(t.Context(), func(ctx context.Context, _ *ferry.Job[int]) error { return test.handle(ctx) },
				ferry.UntilEmpty(), ferry.Timeout(timeout), ferry.Backoff(func(int) time.Duration { return time.Hour })))
			got := must(q.Get(t.Context(), ref.ID))
			if got.State != test.state || got.Attempts != test.attempts || !strings.Contains(got.LastError, test.error) || got.Data != 7 {
				t.Errorf("the job is %+v", got)
			}
			if wait := got.Due.Sub(got.Pushed); test.wait > 0 && wait.Truncate(time.Hour) != test.wait {
				t.Errorf("it waits for %v, want %v", wait, test.wait)
			}
		})
	}
}

func TestDelayedJobsNeverStartEarly(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[time.Time](open(t), "q")
	background(t, func(ctx context.Context) error {
		return q.Work(ctx, func(_ context.Context, job *ferry.Job[time.Time]) error {
			if early := time.Until(job.Data); early > 0 {
				t.Errorf("a job started %v early", early)
			}
			return nil
		})
	})
	for i := range 50 {
		wait := time.Duration(i) * 1300 * time.Microsecond
		due := time.Now().Add(wait)
		must(q.Push(t.Context(), due, ferry.After(wait)))
		must(q.Push(t.Context(), due, ferry.At(due)))
	}
	awaitStats(t, q, ferry.Stats{Done: 100})
}

func TestPrioritiesGoFirstAndEachLevelKeepsItsOrder(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[[2]int](open(t), "q")
	var want [][2]int
	for i := range 600 {
		priority := []int{0, 1000, 0, -1000, 0, 0, 3}[i%7]
		options := []ferry.PushOption{ferry.Priority(priority)}
		if i%4 == 0 { // a record among the plain jobs
			options = append(options, ferry.Unique(strconv.Itoa(i)))
		}
		want = append(want, [2]int{priority, i})
		must(q.Push(t.Context(), want[i], options...))
	}
	slices.SortStableFunc(want, func(a, b [2]int) int { return b[0] - a[0] })
	if got := drained(t, q); !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
}

func TestConcurrentPushesEachGetTheirOwnID(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[int](open(t), "q")
	ids := make([]string, 4000)
	var all sync.WaitGroup
	for g := range 40 {
		all.Go(func() {
			for n := g * 100; n < g*100+100; n++ {
				ids[n] = must(q.Push(t.Context(), n, ferry.Priority(n%3/2))).ID
			}
		})
	}
	all.Wait()
	redistest.Must(t, q.Work(t.Context(), func(_ context.Context, job *ferry.Job[int]) error {
		if job.ID != ids[job.Data] {
			t.Errorf("job %d was pushed as %s and ran as %s", job.Data, ids[job.Data], job.ID)
		}
		return nil
	}, ferry.UntilEmpty()))
	awaitStats(t, q, ferry.Stats{Done: 4000})
}

func TestBadArgumentsAreRefusedAndStoreNothing(t *testing.T) {
	t.Parallel()
	c := open(t)
	q := ferry.NewQueue[any](c, "q")
	push := func(q *ferry.Queue[any], options ...ferry.PushOption) error {
		_, err := q.Push(t.Context(), 1, options...)
		return err
	}
	_, badURL := ferry.Open(t.Context(), "redis://user:s3cret/x@127.0.0.1:1")
	for name, err := range map[string]error{
		"no name":     push(ferry.NewQueue[any](c, "")),
		"priority":    push(q, ferry.Priority(1001)),
		"window":      push(q, ferry.UniqueFor("u", 0)),
		"far future":  push(q, ferry.At(time.Now().AddDate(500, 0, 0))),
		"concurrency": q.Work(t.Context(), nil, ferry.Concurrency(0)),
		"rate":        q.SetLimits(t.Context(), ferry.Limits{Rate: ferry.Rate{Count: 5}}),
		"URL":         badURL,
	} {
		if !errors.Is(err, ferry.ErrInvalid) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", name, err)
		}
	}
	refs, err := q.PushMany(t.Context(), []any{1, func() {}})
	if len(refs) != 0 || !errors.Is(err, ferry.ErrNotStored) || !strings.Contains(err.Error(), "value 1") {
		t.Errorf("PushMany gave %v, %v", refs, err)
	}
	awaitStats(t, q, ferry.Stats{})
}

func TestMiddlewareWrapsPushesAndHandlersInOrder(t *testing.T) {
	t.Parallel()
	var trail []string
	step := func(name string) ferry.Middleware {
		return func(ctx context.Context, call *ferry.Call, next func(context.Context) error) error {
			if call.Push {
				call.Headers[name] = call.Kind + " " + call.Name
			}
			err := next(ctx)
			trail = append(trail, fmt.Sprint(name, call.Push, call.Jobs[0].ID, call.Jobs[0].Headers))
			return err
		}
	}
	codec := ferry.Codec(func(n int) ([]byte, error) { return []byte{byte(n)}, nil }, func(b []byte) (int, error) { return int(b[0]), nil })
	q := ferry.NewQueue(open(t, ferry.Use(step("outer"), step("inner"))), "q", codec)
	id := must(q.Push(t.Context(), 200)).ID
	headers, none := map[string]string{"outer": "queue q", "inner": "queue q"}, map[string]string(nil)
	want := []string{fmt.Sprint("inner", true, id, none), fmt.Sprint("outer", true, id, none), fmt.Sprint("inner", false, id, headers), fmt.Sprint("outer", false, id, headers)}
	if got := drained(t, q); !slices.Equal(got, []int{200}) || !slices.Equal(trail, want) {
		t.Errorf("ran %v with the trail %q, want %q", got, trail, want)
	}
}

func TestDebounceReplacesOnlyAnUnstartedJob(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[string](open(t), "q")
	first := must(q.Push(t.Context(), strings.Repeat("large", 2000), ferry.Debounce("doc", time.Hour)))
	if second := must(q.Push(t.Context(), "second", ferry.Debounce("doc", 0))); second != (ferry.Ref{ID: first.ID, Duplicate: true}) {
		t.Errorf("the second push gave %+v, after %+v", second, first)
	}
	var ran []string
	var third ferry.Ref
	redistest.Must(t, q.Work(t.Context(), func(ctx context.Context, job *ferry.Job[string]) error {
		ran = append(ran, job.Data)
		third = must(q.Push(ctx, "third", ferry.Debounce("doc", time.Hour)))
		return nil
	}, ferry.UntilEmpty()))
	// The end of the running job must not free the value that the third has taken over.
	fourth := must(q.Push(t.Context(), "fourth", ferry.Unique("doc")))
	if !slices.Equal(ran, []string{"second"}) || third.Duplicate || fourth.ID != third.ID {
		t.Errorf("ran %.20q; the third push gave %+v and the fourth %+v", ran, third, fourth)
	}
}

func TestBatchesHaveAnOutcomeForEachJob(t *testing.T) {
	t.Parallel()
	c := open(t)
	q := ferry.NewQueue[int](c, "q")
	must(ferry.NewQueue[string](c, "q").Push(t.Context(), "no number"))
	must(q.PushMany(t.Context(), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}))
	sizes := make(chan int, 10)
	stop := background(t, func(ctx context.Context) error {
		return q.WorkBatch(ctx, 5, 200*time.Millisecond, func(_ context.Context, jobs []*ferry.Job[int]) error {
			sizes <- len(jobs)
			failed := ferry.BatchErrors{}
			for i, job := range jobs {
				if job.Data%5 == 0 {
					failed[i] = ferry.Permanent(errors.New("refused"))
				}
			}
			return failed
		}, ferry.Concurrency(1))
	})
	awaitStats(t, q, ferry.Stats{Done: 8, Dead: 4, Failed: 4})
	redistest.Must(t, stop())
	if got := []int{<-sizes, <-sizes, <-sizes}; !slices.Equal(got, []int{4, 5, 2}) {
		t.Errorf("the batches had the sizes %v", got)
	}
}

func TestJobsListsEachEndApart(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[string](open(t), "q")
	refs := must(q.PushMany(t.Context(), []string{"a", "b"}, ferry.Keep(time.Hour)))
	redistest.Must(t, q.Cancel(t.Context(), refs[0].ID))
	drained(t, q)
	for state, want := range map[ferry.State][]string{ferry.Cancelled: {refs[0].ID}, ferry.Done: {refs[1].ID}, ferry.Expired: nil} {
		var got []string
		for job, err := range q.Jobs(t.Context(), state) {
			got = append(got, must(job, err).ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the %s jobs are %v, want %v", state, got, want)
		}
	}
}

// In a failover a worker can read a large body from a primary that does not have it yet.
func TestALargeBodyThatIsMissingForAMomentSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := redistest.StartProxy(t, server.Addr())
	q := ferry.NewQueue[string](openAt(t, proxy.URL(), "ferry"), "q")
	must(q.Push(t.Context(), strings.Repeat("a", 10000)))
	const bodies = "ferry:{queue:q}:bodies"
	must(server.Do("RENAME", bodies, "elsewhere"))

	reads := proxy.Watch(redistest.Command("HGET"))
	background(t, func(ctx context.Context) error {
		return q.Work(ctx, func(context.Context, *ferry.Job[string]) error { return nil })
	})
	redistest.Eventually(t, "a second read of the body", func() bool { return reads.Hits() > 1 })
	must(server.Do("RENAME", "elsewhere", bodies))
	awaitStats(t, q, ferry.Stats{Done: 1})
}
