package ferrytest_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/ferrytest"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// drained returns the values that a drain hands to its handler.
func drained[T any, O ferry.GroupOption](t *testing.T, work func(context.Context, ferry.Handler[T], ...O) error, options ...O) (seen []T) {
	t.Helper()
	ferrytest.Drain(t, work, func(_ context.Context, job *ferry.Job[T]) error {
		seen = append(seen, job.Data)
		return nil
	}, options...)
	return seen
}

func TestQueue(t *testing.T) {
	t.Parallel()
	c, ctx := ferrytest.New(t), t.Context()
	q := ferry.NewQueue[string](c, "q")
	large := strings.Repeat("\xff", 100_000)
	must(q.PushMany(ctx, []string{"a", large, ""}))
	must(q.Push(ctx, "urgent", ferry.Priority(5), ferry.Header("h", "v")))
	must(q.Push(ctx, "later", ferry.After(time.Hour)))
	must(q.Push(ctx, "stale", ferry.Expire(time.Minute), ferry.After(time.Hour)))
	redistest.Must(t, q.Cancel(ctx, must(q.Push(ctx, "cancelled")).ID))

	equal(t, ferrytest.Pushed(t, q), []string{"urgent", "a", large, "", "later", "stale"})
	equal(t, ferrytest.Jobs(t, q)[0].Headers, map[string]string{"h": "v"})
	equal(t, drained(t, q.Work), []string{"urgent", "a", large, ""})
	ferrytest.Advance(c, time.Hour+time.Second)
	equal(t, drained(t, q.Work), []string{"later"})
	equal(t, must(q.Stats(ctx)), ferry.Stats{Done: 5, Cancelled: 1, Expired: 1})
}

func TestAdvanceByTheExactDelay(t *testing.T) {
	t.Parallel()
	c := ferrytest.New(t)
	q := ferry.NewQueue[int](c, "q")
	for i := range 20 {
		must(q.Push(t.Context(), i, ferry.After(time.Hour)))
		ferrytest.Advance(c, time.Hour)
		equal(t, drained(t, q.Work), []int{i})
	}
}

func TestProgressAndDeath(t *testing.T) {
	t.Parallel()
	c := ferrytest.New(t)
	q := ferry.NewQueue[string](c, "q")
	must(q.Push(t.Context(), "x"))
	var resumed []int64
	for range 3 {
		ferrytest.Drain(t, q.Work, func(ctx context.Context, job *ferry.Job[string]) error {
			resumed = append(resumed, job.Progress.Done)
			return errors.Join(job.SaveProgress(ctx, ferry.Progress{Done: job.Progress.Done + 10}), errors.New("no luck"))
		}, ferry.Attempts(3))
		ferrytest.Advance(c, time.Hour)
	}
	equal(t, resumed, []int64{0, 10, 20})
	equal(t, ferrytest.Jobs(t, q, ferry.Dead)[0].LastError, "no luck")
}

func TestKeysAndUniqueness(t *testing.T) {
	t.Parallel()
	c, ctx := ferrytest.New(t), t.Context()
	q := ferry.NewQueue[string](c, "q")
	must(q.PushMany(ctx, []string{"k1", "k2"}, ferry.Key("k")))
	first := must(q.Push(ctx, "u", ferry.UniqueFor("u", time.Hour)))
	equal(t, must(q.Push(ctx, "again", ferry.UniqueFor("u", time.Hour))), ferry.Ref{ID: first.ID, Duplicate: true})
	must(q.Push(ctx, "draft", ferry.Debounce("d", time.Minute)))
	must(q.Push(ctx, "final", ferry.Debounce("d", time.Minute)))
	equal(t, drained(t, q.Work), []string{"k1", "u", "k2"})
	ferrytest.Advance(c, 2*time.Hour)
	equal(t, must(q.Push(ctx, "next", ferry.UniqueFor("u", time.Hour))).Duplicate, false)
	equal(t, drained(t, q.Work), []string{"final", "next"})
}

func TestLimits(t *testing.T) {
	t.Parallel()
	c, ctx := ferrytest.New(t), t.Context()
	q := ferry.NewQueue[int](c, "q")
	rate := ferry.Rate{Count: 20, Per: time.Second}
	redistest.Must(t, q.SetLimits(ctx, ferry.Limits{Concurrency: 1, Rate: ferry.Rate{Count: 100, Per: time.Second}, KeyRate: rate, MaxBacklog: 4}))
	refs, err := q.PushMany(ctx, []int{1, 2, 3, 4, 5}, ferry.RateKey("host"))
	equal(t, []any{len(refs), errors.Is(err, ferry.ErrBacklog)}, []any{4, true})

	redistest.Must(t, q.Pause(ctx))
	equal(t, drained(t, q.Work), nil)
	redistest.Must(t, q.Resume(ctx))
	start := time.Now()
	equal(t, drained(t, q.Work), []int{1, 2, 3, 4})
	if took := time.Since(start); took < 100*time.Millisecond {
		t.Errorf("4 jobs at 20 a second took only %v", took)
	}
}

func TestTask(t *testing.T) {
	t.Parallel()
	task := ferry.NewTask[int, int](ferrytest.New(t), "square")
	ref := must(task.Push(t.Context(), 7))
	equal(t, ferrytest.Pushed(t, task), []int{7})
	ferrytest.Drain(t, task.Work, func(_ context.Context, job *ferry.Job[int]) (int, error) { return job.Data * job.Data, nil })
	equal(t, must(task.Wait(t.Context(), ref.ID)), 49)
}

func TestList(t *testing.T) {
	t.Parallel()
	c, ctx := ferrytest.New(t), t.Context()
	list := ferry.NewList[string](c, "tasks", ferry.KeyBy(func(string) string { return "one key" }))
	must(list.PushMany(ctx, []string{"a", "b", "b", "c"}))
	equal(t, must(list.Pop(ctx)), "a")
	equal(t, ferrytest.Pushed(t, list), []string{"b", "b", "c"})
	equal(t, drained(t, list.Work), []string{"b", "b", "c"})
}

func TestTopic(t *testing.T) {
	t.Parallel()
	c, ctx := ferrytest.New(t), t.Context()
	topic := ferry.NewTopic[string](c, "orders")
	billing := topic.Group("billing")
	redistest.Must(t, billing.Create(ctx, ferry.Oldest))
	must(topic.PublishMany(ctx, []string{"a", "b"}))
	must(topic.Publish(ctx, "c", ferry.After(time.Minute)))
	equal(t, ferrytest.Pushed(t, billing), []string{"a", "b", "c"})
	equal(t, drained(t, billing.Work), []string{"a", "b"})
	ferrytest.Advance(c, time.Hour)
	equal(t, drained(t, billing.Work), []string{"c"})

	ferrytest.Drain(t, topic.Group("mail").Work, func(context.Context, *ferry.Job[string]) error { return ferry.Permanent(errors.New("no")) })
	equal(t, len(ferrytest.Jobs(t, topic.Group("mail"), ferry.Dead, ferry.Delayed)), 3)

	redistest.Must(t, billing.Seek(ctx, ferry.Latest))
	must(topic.Publish(ctx, "d"))
	equal(t, drained(t, billing.Work), []string{"d"})
	redistest.Must(t, billing.Seek(ctx, ferry.Oldest))
	equal(t, len(drained(t, billing.Work)), 4)
	var read []string
	for entry, err := range topic.Read(ctx, ferry.Oldest, ferry.Latest) {
		read = append(read, must(entry, err).Data)
	}
	equal(t, read, []string{"a", "b", "c", "d"})
	redistest.Must(t, topic.SetWindow(ctx, ferry.Window{MaxLength: 1}))
	redistest.Must(t, billing.Delete(ctx))
}

func TestStream(t *testing.T) {
	t.Parallel()
	type event struct {
		User int `json:"user"`
	}
	stream := ferry.NewStream[event](ferrytest.New(t), "s1")
	must(stream.PublishMany(t.Context(), []event{{1}, {2}}))
	group := stream.Group("g")
	equal(t, drained(t, group.Work, ferry.StartAt(ferry.Oldest)), []event{{1}, {2}})
	equal(t, must(group.Stats(t.Context())), ferry.Stats{Done: 2})
}

func TestSchedule(t *testing.T) {
	t.Parallel()
	c := ferrytest.New(t)
	q := ferry.NewQueue[string](c, "q")
	redistest.Must(t, q.Schedule(t.Context(), "hourly", ferry.Every(time.Hour), "tick"))
	equal(t, drained(t, q.Work), nil)
	for range 3 {
		ferrytest.Advance(c, time.Hour)
		equal(t, drained(t, q.Work), []string{"tick"})
	}
}

func TestIdleWorkersWake(t *testing.T) {
	t.Parallel()
	c := ferrytest.New(t)
	q, list, topic := ferry.NewQueue[int](c, "q"), ferry.NewList[int](c, "l"), ferry.NewTopic[int](c, "t")
	ctx, stop := context.WithCancel(t.Context())
	got, ended := make(chan int), make(chan error)
	handler := func(_ context.Context, job *ferry.Job[int]) error { got <- job.Data; return nil }
	go func() { ended <- q.Work(ctx, handler) }()
	go func() { ended <- list.Work(ctx, handler) }()
	go func() { ended <- topic.Group("g").Work(ctx, handler) }()
	for i := range 3 {
		for _, push := range []func(context.Context, int, ...ferry.PushOption) (ferry.Ref, error){q.Push, list.Push, topic.Publish} {
			must(push(ctx, i))
			equal(t, <-got, i)
		}
	}
	stop()
	redistest.Must(t, errors.Join(<-ended, <-ended, <-ended))
}

// The demo serves the dashboard from this server when no real one is installed.
func TestAdmin(t *testing.T) {
	t.Parallel()
	c, ctx := ferrytest.New(t), t.Context()
	a, target := admin.New(c), admin.Target{Kind: admin.List, Name: "l"}
	list := ferry.NewList[string](c, "l")
	must(a.PushOnce(ctx, target, "once", admin.Message{Payload: "a", Key: "k"}, admin.Message{Payload: "b", Key: "k"}))
	equal(t, must(a.Keys(ctx, target, 10))[0].Waiting, 1)
	ferrytest.Drain(t, list.Work, func(context.Context, *ferry.Job[string]) error { return errors.New("code 7") }, ferry.Attempts(1))
	must(ferry.NewTopic[int](c, "t").Publish(ctx, 1))

	equal(t, must(a.Stats(ctx))[0].Dead, 2)
	equal(t, must(a.Causes(ctx, target, "", 0)).Causes[0].Count, 2)
	equal(t, len(must(a.Search(ctx, target, admin.Filter{}, "", 1)).Jobs), 1)
	equal(t, len(must(a.History(ctx, admin.Day))), 96)
	equal(t, len(must(a.Doctor(ctx))) >= 7, true)
	var file strings.Builder
	must(a.Export(ctx, target, admin.Filter{}, &file))
	equal(t, must(a.Import(ctx, target, strings.NewReader(file.String()), nil)).Stored, 2)
	equal(t, must(a.ActAll(ctx, target, admin.Bulk{Action: admin.Retry})).Changed, 4)
	must(list.PushMany(ctx, []string{"x", "y"}))
	equal(t, must(a.ActAll(ctx, target, admin.Bulk{Action: admin.Delete})).Changed, 6)
	redistest.Must(t, a.Destroy(ctx, target))
}
