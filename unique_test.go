package ferry_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

// accepts pushes a job that must be new, and returns its ID.
func (q clocked) accepts(value string, options ...ferry.PushOption) string {
	q.t.Helper()
	ref := must(q.Push(q.t.Context(), value, options...))
	if ref.Duplicate {
		q.t.Errorf("%q was skipped as a duplicate", value)
	}
	return ref.ID
}

// skips pushes a job that must be a duplicate of the holder.
func (q clocked) skips(holder, value string, options ...ferry.PushOption) {
	q.t.Helper()
	if ref := must(q.Push(q.t.Context(), value, options...)); ref != (ferry.Ref{ID: holder, Duplicate: true}) {
		q.t.Errorf("%q gave %v, and %s is the holder", value, ref, holder)
	}
}

func TestUniqueHoldsUntilItsJobHasFinished(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		unique := ferry.Unique("u")
		holder := q.accepts("first", unique, ferry.After(time.Hour))
		q.skips(holder, "while delayed", unique)
		q.skew(2 * time.Hour)
		redistest.Must(t, q.Work(t.Context(), func(context.Context, *ferry.Job[string]) error {
			q.skips(holder, "while active", unique)
			return ferry.RetryAfter(time.Hour, nil)
		}, ferry.UntilEmpty()))
		q.skips(holder, strings.Repeat("large, while it waits for a retry", 300), unique)
		q.runsAfter(2*time.Hour, "first")
		q.accepts("second", unique)
		awaitStats(t, q, ferry.Stats{Ready: 1, Done: 1, Failed: 1, Skipped: 3})
	})
}

func TestUniqueAdmitsOneOfManyAtOnce(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		refs := make([]ferry.Ref, 50)
		var pushers sync.WaitGroup
		for i := range refs {
			pushers.Go(func() { refs[i] = must(q.Push(t.Context(), "value", ferry.Unique("u"))) })
		}
		pushers.Wait()
		holder := refs[0].ID
		if rest := slices.DeleteFunc(refs, func(ref ferry.Ref) bool { return ref.Duplicate && ref.ID == holder }); len(rest) != 1 {
			t.Errorf("the pushes that are no duplicates of %s are %v", holder, rest)
		}
		q.runsAfter(0, "value")
	})
}

func TestUniqueTellsLongAndBinaryValuesApart(t *testing.T) {
	eachClocked(t, func(_ *testing.T, q clocked) {
		long := strings.Repeat("x", 5000)
		for _, value := range []string{long + "a", long + "b", "\xff", "\xfe", "\uFFFD", "a\x00b", "a", `"/\`} {
			q.skips(q.accepts("job", ferry.Unique(value)), "job", ferry.Unique(value))
		}
	})
}

func TestUniqueWindowOutlastsItsJob(t *testing.T) {
	for name, window := range map[string]func() ferry.PushOption{
		"for":   func() ferry.PushOption { return ferry.UniqueFor("u", time.Hour) },
		"until": func() ferry.PushOption { return ferry.UniqueUntil("u", time.Now().Add(time.Hour)) },
	} {
		t.Run(name, func(t *testing.T) {
			eachClocked(t, func(_ *testing.T, q clocked) {
				holder := q.accepts("first", window())
				q.runsAfter(50*time.Minute, "first")
				q.skips(holder, "too soon", window()) // which must not stretch the window
				q.runsAfter(15 * time.Minute)
				q.accepts("second", window())
			})
		})
	}
}

func TestUniqueWindowEndsBeforeItsJob(t *testing.T) {
	eachClocked(t, func(_ *testing.T, q clocked) {
		q.accepts("first", ferry.UniqueFor("u", time.Hour))
		q.skew(2 * time.Hour)
		holder := q.accepts("second", ferry.Unique("u"), ferry.After(time.Hour))
		q.runsAfter(0, "first")
		q.skips(holder, "third", ferry.Unique("u")) // the first job's end must not free the second's claim
	})
}

func TestUniqueByAnswersThePush(t *testing.T) {
	eachClocked(t, func(_ *testing.T, q clocked) {
		holder := q.accepts("ann")
		q.skips(holder, "ANN")
		q.accepts("bob")
		q.runsAfter(0, "ann", "bob")
		q.skips(holder, "Ann")
		q.skew(25 * time.Hour)
		q.accepts("aNN")
	}, ferry.UniqueByFor(strings.ToLower, 24*time.Hour))
}

func TestWorkersSkipDuplicatesThatProducersCannotSee(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		var got []order
		for range 2 {
			must(s.push(t.Context(), orders(700)))
			redistest.Must(t, s.work(t.Context(), appendData(&got), ferry.Concurrency(1), ferry.UntilEmpty()))
		}
		wantOrders(t, got, 0, 7)
		awaitStats(t, s, ferry.Stats{Done: 7, Skipped: 1393})
	}, ferry.UniqueByFor(func(o order) string { return o.User }, time.Hour))
}

func TestJobWithoutItsKeyFieldIsDead(t *testing.T) {
	t.Parallel()
	key := redistest.Prefix(t)
	l := ferry.NewList(open(t), key, ferry.KeyField[string]("book"))
	outsider(t)("LPUSH", key, `{"book": 9007199254740993}`, `{"book": 9007199254740992}`, `{"title": "x"}`, `[]`)
	jobs := make(chan *ferry.Job[string], 4)
	redistest.Must(t, l.Work(t.Context(), sendJobs(jobs), ferry.Concurrency(1), ferry.UntilEmpty()))
	if a, b := receive(t, jobs).Key, receive(t, jobs).Key; a != "9007199254740993" || b != "9007199254740992" {
		t.Errorf("the keys are %s and %s", a, b)
	}
	awaitStats(t, l, ferry.Stats{Done: 2, Dead: 2, Failed: 2})
	for job, err := range l.Jobs(t.Context(), ferry.Dead) {
		redistest.Must(t, err)
		if !strings.Contains(job.LastError, `"book"`) {
			t.Errorf("%s is dead with %q", job.Data, job.LastError)
		}
	}
}

func TestExpireDropsAJobThatHasNotStarted(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		hour := ferry.Expire(time.Hour)
		q.accepts("stale", hour, ferry.Key("k"), ferry.Unique("u"))
		q.accepts("stale behind its key", hour, ferry.Key("k"))
		q.accepts("stale before it is due", hour, ferry.After(90*time.Minute))
		q.accepts("fresh", ferry.Expire(3*time.Hour), ferry.Key("k"))
		q.runsAfter(2*time.Hour, "fresh")
		q.accepts("again", ferry.Unique("u"))
		awaitStats(t, q, ferry.Stats{Ready: 1, Done: 1, Expired: 3})
	})
}

func TestExpireSparesAJobThatStartedInTime(t *testing.T) {
	eachClocked(t, func(t *testing.T, q clocked) {
		q.accepts("started", ferry.Expire(time.Hour))
		redistest.Must(t, q.Work(t.Context(), func(context.Context, *ferry.Job[string]) error { return ferry.RetryAfter(2*time.Hour, nil) }, ferry.UntilEmpty()))
		q.runsAfter(3*time.Hour, "started")
	})
}

func TestTopicOptionsTakeEffectInEachGroup(t *testing.T) {
	t.Parallel()
	c := open(t)
	topic := ferry.NewTopic[string](c, "news")
	must(topic.PublishMany(t.Context(), []string{"first", "duplicate"}, ferry.Unique("u")))
	must(topic.Publish(t.Context(), "perishable", ferry.Expire(time.Hour)))
	if got := drainGroup(t, topic.Group("early")); !slices.Equal(got, []string{"first", "perishable"}) {
		t.Errorf("the early group got %q", got)
	}
	bridge.Store(c).Skew(2 * time.Hour)
	if got := drainGroup(t, topic.Group("late")); !slices.Equal(got, []string{"first"}) {
		t.Errorf("the late group got %q", got)
	}
	awaitStats(t, topic.Group("late"), ferry.Stats{Done: 1, Skipped: 1, Expired: 1})
}

func TestLateGroupJudgesWindowsByWhenEntriesWerePublished(t *testing.T) {
	t.Parallel()
	c := open(t)
	topic, now := ferry.NewTopic[string](c, "logins"), time.Now()
	for _, day := range []string{"Monday", "Tuesday"} {
		for _, value := range []string{day, "again"} {
			must(topic.Publish(t.Context(), value, ferry.UniqueFor("ann", time.Hour)))
			must(topic.Publish(t.Context(), value, ferry.UniqueUntil("bob", now.Add(time.Hour))))
		}
		bridge.Store(c).Skew(24 * time.Hour)
		now = now.Add(24 * time.Hour)
	}
	if got := drainGroup(t, topic.Group("late")); !slices.Equal(got, []string{"Monday", "Monday", "Tuesday", "Tuesday"}) {
		t.Errorf("the group got %q", got)
	}
}

func TestDiscardFailuresCountsThemAndFreesTheirKeys(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		must(s.push(t.Context(), orders(90)))
		background(t, func(ctx context.Context) error {
			return s.work(ctx, func(_ context.Context, job *ferry.Job[order]) error {
				return []error{nil, errors.New("twice"), ferry.Permanent(errors.New("once"))}[job.Data.N%3]
			}, ferry.DiscardFailures(), ferry.Attempts(2), ferry.Backoff(func(int) time.Duration { return 0 }))
		})
		awaitStats(t, s, ferry.Stats{Done: 30, Discarded: 60, Failed: 90})
	}, ferry.KeyField[order]("user"))
}
