package ferry_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

// textQueue is a queue or a list of strings.
type textQueue interface {
	counted
	Push(context.Context, string, ...ferry.PushOption) (ferry.Ref, error)
	Work(context.Context, ferry.Handler[string], ...ferry.WorkOption) error
	Schedule(context.Context, string, ferry.Timing, string, ...ferry.ScheduleOption) error
	Unschedule(context.Context, string) error
}

// clocked is a textQueue whose Redis clock the test moves.
type clocked struct {
	textQueue
	t    *testing.T
	skew func(time.Duration)
}

func eachClocked(t *testing.T, test func(*testing.T, clocked), rules ...ferry.Rule[string]) {
	t.Parallel()
	var queueOptions []ferry.QueueOption[string]
	var listOptions []ferry.ListOption[string]
	for _, rule := range rules {
		queueOptions, listOptions = append(queueOptions, rule), append(listOptions, rule)
	}
	for kind, build := range map[string]func(*ferry.Client, string) textQueue{
		"queue": func(c *ferry.Client, name string) textQueue { return ferry.NewQueue(c, name, queueOptions...) },
		"list":  func(c *ferry.Client, name string) textQueue { return ferry.NewList(c, name, listOptions...) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := open(t)
			test(t, clocked{build(c, redistest.Prefix(t)), t, bridge.Store(c).Skew})
		})
	}
}

// runsAfter moves the clock on, and checks which jobs then run.
func (q clocked) runsAfter(d time.Duration, want ...string) {
	q.t.Helper()
	q.skew(d)
	var got []string
	redistest.Must(q.t, q.Work(q.t.Context(), appendData(&got), ferry.Concurrency(1), ferry.UntilEmpty()))
	if !slices.Equal(got, want) {
		q.t.Errorf("after %v more, %.20q ran, want %.20q", d, got, want)
	}
}

func (q clocked) declare(name string, when ferry.Timing, value string, options ...ferry.ScheduleOption) {
	q.t.Helper()
	redistest.Must(q.t, q.Schedule(q.t.Context(), name, when, value, options...))
}

func TestScheduleWakesAnIdleWorkerAtEachTick(t *testing.T) {
	for name, timing := range map[string]ferry.Timing{"every": ferry.Every(100 * time.Millisecond), "cron": ferry.Cron("* * * * * *", "Asia/Tokyo")} {
		t.Run(name, func(t *testing.T) {
			eachClocked(t, func(t *testing.T, q clocked) {
				jobs := make(chan *ferry.Job[string], 1000)
				background(t, func(ctx context.Context) error { return q.Work(ctx, sendJobs(jobs)) })
				q.declare("tick", timing, "value", ferry.Key("k"), ferry.Header("from", "clock"))
				for range 3 {
					if job := receive(t, jobs); job.Data != "value" || job.Key != "k" || job.Headers["from"] != "clock" {
						t.Errorf("the job is %+v", job)
					}
				}
			})
		})
	}
}

func TestScheduleDeclaredAgainKeepsItsNextTick(t *testing.T) {
	eachClocked(t, func(_ *testing.T, q clocked) {
		large := strings.Repeat("x", 9000)
		q.declare("tick", ferry.Every(time.Hour), "old")
		q.runsAfter(40 * time.Minute)
		q.declare("tick", ferry.Every(time.Hour), large)
		q.runsAfter(30*time.Minute, large)
		q.runsAfter(time.Hour, large)

		q.declare("tick", ferry.Every(2*time.Hour), "")
		q.runsAfter(110 * time.Minute)
		q.runsAfter(20*time.Minute, "")
	})
}

// snoozeTicks lets so many hours pass, and leaves each job that they bring unfinished.
func (q clocked) snoozeTicks(hours int) {
	q.t.Helper()
	snooze := func(context.Context, *ferry.Job[string]) error { return ferry.Snooze(100 * time.Hour) }
	for range hours {
		q.skew(time.Hour)
		redistest.Must(q.t, q.Work(q.t.Context(), snooze, ferry.UntilEmpty()))
	}
}

func TestScheduleSkipsATickWhileItsJobIsUnfinished(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		q.declare("careful", ferry.Every(time.Hour), "careful")
		q.declare("eager", ferry.Every(time.Hour), "eager", ferry.AllowOverlap())
		q.snoozeTicks(3)
		awaitStats(t, q, ferry.Stats{Delayed: 1 + 3})
	})
}

func TestScheduleSkipsATickWhateverItsUniqueRule(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		q.declare("tick", ferry.Every(time.Hour), "value")
		q.snoozeTicks(3)
		awaitStats(t, q, ferry.Stats{Delayed: 1})
	}, ferry.UniqueByFor(strings.ToLower, time.Minute))
}

func TestUnscheduleEndsTheTicks(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		q.declare("a", ferry.Every(time.Hour), "a")
		q.declare("b", ferry.Every(time.Hour), "b")
		redistest.Must(t, q.Unschedule(t.Context(), "a"))
		q.runsAfter(time.Hour, "b")
		if err := q.Unschedule(t.Context(), "a"); !errors.Is(err, ferry.ErrNotFound) {
			t.Errorf("removing it twice returned %v", err)
		}
	})
}

func TestScheduledJobGetsItsKeyFromTheRule(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		q.declare("tick", ferry.Every(time.Hour), "book")
		q.skew(time.Hour)
		jobs := make(chan *ferry.Job[string], 2)
		redistest.Must(t, q.Work(t.Context(), sendJobs(jobs), ferry.UntilEmpty()))
		if job := receive(t, jobs); job.Key != "BOOK" {
			t.Errorf("the key is %q", job.Key)
		}
		q.runsAfter(time.Hour, "book")
	}, ferry.KeyBy(strings.ToUpper))
}

func TestScheduleRefusesBadTimings(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		for name, timing := range map[string]ferry.Timing{
			"none": {}, "negative": ferry.Every(-time.Second), "tiny": ferry.Every(time.Microsecond), "": ferry.Every(time.Hour),
			"short": ferry.Cron("* * *", ""), "zone": ferry.Cron("@daily", "Mars/Olympus"), "never": ferry.Cron("0 0 30 2 *", ""),
		} {
			if err := q.Schedule(t.Context(), name, timing, "value"); !errors.Is(err, ferry.ErrInvalid) {
				t.Errorf("%q gave %v", name, err)
			}
		}
		q.runsAfter(48 * time.Hour)
	})
}
