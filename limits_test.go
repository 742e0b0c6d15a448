package ferry_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestConcurrencyLimitsHoldAcrossWorkersAndChangeWhileTheyRun(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		key    string
		limits func(n int) ferry.Limits
	}{
		"queue": {"", func(n int) ferry.Limits { return ferry.Limits{Concurrency: n} }},
		"key":   {"k", func(n int) ferry.Limits { return ferry.Limits{KeyConcurrency: n} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := ferry.NewQueue[int](open(t), "q")
			redistest.Must(t, q.SetLimits(t.Context(), test.limits(2)))
			must(q.PushMany(t.Context(), make([]int, 200), ferry.Key(test.key)))
			var running atomic.Int64
			release := make(chan struct{})
			for range 3 {
				background(t, func(ctx context.Context) error {
					return q.Work(ctx, func(context.Context, *ferry.Job[int]) error {
						if n := running.Add(1); n > 5 {
							t.Errorf("%d jobs run at once", n)
						}
						<-release
						running.Add(-1)
						return nil
					}, ferry.Concurrency(2))
				})
			}
			awaitStats(t, q, ferry.Stats{Active: 2, Ready: 198})
			redistest.Must(t, q.SetLimits(t.Context(), test.limits(5)))
			awaitStats(t, q, ferry.Stats{Active: 5, Ready: 195})
			close(release)
			awaitStats(t, q, ferry.Stats{Done: 200})
		})
	}
}

// starts records when the jobs of each payload start, under two workers.
func starts(t *testing.T, q *ferry.Queue[string], outcome func(*ferry.Job[string]) error) func(payload string) []time.Time {
	var mu sync.Mutex
	times := map[string][]time.Time{}
	for range 2 {
		background(t, func(ctx context.Context) error {
			return q.Work(ctx, func(_ context.Context, job *ferry.Job[string]) error {
				mu.Lock()
				defer mu.Unlock()
				times[job.Data] = append(times[job.Data], time.Now())
				return outcome(job)
			})
		})
	}
	return func(payload string) []time.Time {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(times[payload])
	}
}

// checkPace fails if the n-th start came sooner than n intervals after from.
func checkPace(t *testing.T, from time.Time, times []time.Time, interval time.Duration) {
	t.Helper()
	const slack = 12 * time.Millisecond // a hundredth of the period, and the clock's rounding
	for n, at := range times {
		if soonest := time.Duration(n)*interval - slack; at.Sub(from) < soonest {
			t.Fatalf("start %d came after %v, sooner than %v", n, at.Sub(from), soonest)
		}
	}
}

func TestARateSpacesStarts(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[string](open(t), "q")
	redistest.Must(t, q.SetLimits(t.Context(), ferry.Limits{Rate: ferry.Rate{Count: 200, Per: time.Second}}))
	from, times := time.Now(), starts(t, q, func(*ferry.Job[string]) error { return nil })
	must(q.PushMany(t.Context(), make([]string, 100)))
	awaitStats(t, q, ferry.Stats{Done: 100})
	checkPace(t, from, times(""), 5*time.Millisecond)
}

func TestEachRateKeyHasItsOwnRateAndNoneStarvesAnother(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue(open(t), "q", ferry.RateBy(func(tenant string) string { return tenant }))
	redistest.Must(t, q.SetLimits(t.Context(), ferry.Limits{KeyRate: ferry.Rate{Count: 50, Per: time.Second}}))
	must(q.PushMany(t.Context(), slices.Repeat([]string{"big"}, 10000)))
	must(q.PushMany(t.Context(), slices.Repeat([]string{"small"}, 10)))
	from, times := time.Now(), starts(t, q, func(*ferry.Job[string]) error { return nil })
	redistest.Eventually(t, "the small tenant to be done", func() bool { return len(times("small")) == 10 })
	checkPace(t, from, times("small"), 20*time.Millisecond)
	checkPace(t, from, times("big"), 20*time.Millisecond)
}

func TestRateKeysTakeTurnsWithoutARate(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[string](open(t), "q")
	must(q.PushMany(t.Context(), slices.Repeat([]string{"a"}, 3000), ferry.RateKey("a")))
	must(q.PushMany(t.Context(), slices.Repeat([]string{"b"}, 10), ferry.RateKey("b")))
	order := strings.Join(drained(t, q), "")
	if last := strings.LastIndex(order, "b"); len(order) != 3010 || last > 30 {
		t.Errorf("of %d jobs, the small tenant's last was number %d", len(order), last)
	}
}

func TestThrottleHoldsOneRateKeyAndSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue(open(t), "q", ferry.RateBy(func(host string) string { return host }))
	times := starts(t, q, func(job *ferry.Job[string]) error {
		if job.Data == "busy" {
			return ferry.Throttle(time.Hour)
		}
		return nil
	})
	must(q.Push(t.Context(), "busy"))
	redistest.Eventually(t, "the first start", func() bool { return len(times("busy")) == 1 })
	awaitStats(t, q, ferry.Stats{Ready: 1})
	must(q.PushMany(t.Context(), []string{"busy", "calm", "busy", "calm"}))
	awaitStats(t, q, ferry.Stats{Ready: 3, Done: 2})
	if n := len(times("busy")); n != 1 {
		t.Errorf("the held host was called %d times", n)
	}
}

func TestMaxBacklogRefusesTheRestAndSaysWhich(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[int](open(t), "q")
	redistest.Must(t, q.SetLimits(t.Context(), ferry.Limits{MaxBacklog: 4}))
	must(q.Push(t.Context(), 0, ferry.After(time.Hour)))
	refs, err := q.PushMany(t.Context(), []int{1, 2, 3, 4, 5})
	failure, _ := errors.AsType[*ferry.PushError](err)
	if len(refs) != 3 || !errors.Is(err, ferry.ErrBacklog) || !errors.Is(err, ferry.ErrNotStored) || failure.Stored != 3 {
		t.Fatalf("PushMany gave %v, %v", refs, err)
	}
	if _, err := q.Push(t.Context(), 6); !errors.Is(err, ferry.ErrBacklog) {
		t.Errorf("a push to the full queue gave %v", err)
	}
	if got := drained(t, q); !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("ran %v", got)
	}
	must(q.Push(t.Context(), 7))
}

func TestPauseHoldsJobsUntilResume(t *testing.T) {
	t.Parallel()
	q := ferry.NewQueue[int](open(t), "q")
	background(t, func(ctx context.Context) error {
		return q.Work(ctx, func(context.Context, *ferry.Job[int]) error { return nil })
	})
	must(q.Push(t.Context(), 0))
	awaitStats(t, q, ferry.Stats{Done: 1})
	redistest.Must(t, q.Pause(t.Context()))
	must(q.Push(t.Context(), 1))
	if got := drained(t, q); got != nil {
		t.Errorf("a paused queue ran %v", got)
	}
	awaitStats(t, q, ferry.Stats{Done: 1, Ready: 1, Paused: true})
	redistest.Must(t, q.Resume(t.Context()))
	awaitStats(t, q, ferry.Stats{Done: 2})
}
