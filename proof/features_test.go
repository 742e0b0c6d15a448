package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// A feature tries one part of Ferry, under names that start with name.
type feature func(t *testing.T, c *ferry.Client, name string)

var features = map[string]feature{
	"queues": queues, "keys": keys, "tasks": tasks, "cancels": cancels, "large": largePayloads, "limits": limits,
	"lists": lists, "topics": topics, "streams": streams, "channels": channels, "locks": locks,
	"schedules": schedules, "listings": listings, "wakeups": wakeUps, "recovery": recovery, "repairs": repairs,
}

// everyFeature names each with a format such as "app:%s".
func everyFeature(t *testing.T, c *ferry.Client, format string) {
	together(t, features, func(t *testing.T, try feature) {
		try(t, c, fmt.Sprintf(format, t.Name()[strings.LastIndexByte(t.Name(), '/')+1:]))
	})
}

type order struct {
	N    int    `json:"n"`
	User string `json:"user"`
}

func orders(n int) []order {
	all := make([]order, n)
	for i := range all {
		all[i] = order{i, fmt.Sprint("u", i%5)}
	}
	return all
}

var soon = ferry.Backoff(func(int) time.Duration { return time.Millisecond })

// inOrder returns a handler that fails each tenth job once, and holds each user's jobs to their order.
func inOrder(t *testing.T) ferry.Handler[order] {
	var mu sync.Mutex
	next := map[string]int{}
	return func(_ context.Context, job *ferry.Job[order]) error {
		mu.Lock()
		defer mu.Unlock()
		equal(t, "the next job of "+job.Key, job.Data.N/5, next[job.Key])
		if job.Data.N%10 == 0 && job.Attempt == 1 {
			return errors.New("once")
		}
		next[job.Key]++
		return nil
	}
}

func queues(t *testing.T, c *ferry.Client, name string) {
	ctx, q := t.Context(), ferry.NewQueue[string](c, name)
	got(q.PushMany(ctx, []string{"plain", "retry", "dead"}))(t)
	got(q.Push(ctx, "delayed", ferry.After(50*time.Millisecond), ferry.Priority(1), ferry.Header("h", "v")))(t)
	first := got(q.Push(ctx, "unique", ferry.Unique("u")))(t)
	equal(t, "the second unique push", got(q.Push(ctx, "unique", ferry.Unique("u")))(t), ferry.Ref{ID: first.ID, Duplicate: true})
	background(t, func(ctx context.Context) error {
		return q.Work(ctx, func(_ context.Context, job *ferry.Job[string]) error {
			if job.Data == "dead" || job.Data == "retry" && job.Attempt == 1 {
				return errors.New("no")
			}
			return nil
		}, ferry.Attempts(2), soon)
	})
	awaitStats(t, q, ferry.Stats{Done: 4, Dead: 1, Failed: 3, Skipped: 1})
}

func keys(t *testing.T, c *ferry.Client, name string) {
	q, handler := ferry.NewQueue(c, name, ferry.KeyBy(func(o order) string { return o.User })), inOrder(t)
	for range 2 {
		background(t, func(ctx context.Context) error { return q.Work(ctx, handler, soon) })
	}
	got(q.PushMany(t.Context(), orders(100)))(t)
	awaitStats(t, q, ferry.Stats{Done: 100, Failed: 10})
}

func tasks(t *testing.T, c *ferry.Client, name string) {
	task := ferry.NewTask[int, int64](c, name)
	background(t, func(ctx context.Context) error {
		return task.Work(ctx, func(ctx context.Context, job *ferry.Job[int]) (int64, error) {
			if job.Attempt == 1 {
				return 0, errors.Join(job.SaveProgress(ctx, ferry.Progress{Done: 2}), errors.New("half way"))
			}
			return job.Progress.Done * int64(job.Data), nil
		}, soon)
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	equal(t, "the result", got(task.Call(ctx, 21))(t), 42)
}

func cancels(t *testing.T, c *ferry.Client, name string) {
	ctx, q := t.Context(), ferry.NewQueue[string](c, name)
	refs := got(q.PushMany(ctx, []string{"waiting", "running"}))(t)
	redistest.Must(t, q.Cancel(ctx, refs[0].ID))
	started, causes := make(chan string, 2), make(chan error, 2)
	background(t, func(ctx context.Context) error {
		return q.Work(ctx, func(ctx context.Context, job *ferry.Job[string]) error {
			started <- job.Data
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return ctx.Err()
		}, ferry.Grace(0))
	})
	equal(t, "the job that started", receive(t, started), "running")
	redistest.Must(t, q.Cancel(ctx, refs[1].ID))
	equal(t, "the cause", receive(t, causes), ferry.ErrCancelled)
	awaitStats(t, q, ferry.Stats{Cancelled: 2})
}

func largePayloads(t *testing.T, c *ferry.Client, name string) {
	q, payload := ferry.NewQueue[string](c, name), strings.Repeat("\x00large\xff", 1<<18)
	got(q.Push(t.Context(), payload))(t)
	got(q.Push(t.Context(), payload, ferry.Key("k")))(t)
	redistest.Must(t, q.Work(t.Context(), func(_ context.Context, job *ferry.Job[string]) error {
		equal(t, "the payload", job.Data, payload)
		return nil
	}, ferry.UntilEmpty()))
	awaitStats(t, q, ferry.Stats{Done: 2})
}

func limits(t *testing.T, c *ferry.Client, name string) {
	ctx, q := t.Context(), ferry.NewQueue[int](c, name)
	rate := ferry.Rate{Count: 100, Per: time.Second}
	redistest.Must(t, q.SetLimits(ctx, ferry.Limits{Concurrency: 2, KeyConcurrency: 2, Rate: rate, KeyRate: rate, MaxBacklog: 3}))
	redistest.Must(t, q.Pause(ctx))
	background(t, func(ctx context.Context) error { return q.Work(ctx, new(inbox[int]).handle) })
	if refs, err := q.PushMany(ctx, []int{1, 2, 3, 4}, ferry.RateKey("r")); len(refs) != 3 || !errors.Is(err, ferry.ErrBacklog) {
		t.Fatalf("a backlog of 3 took %d jobs: %v", len(refs), err)
	}
	awaitStats(t, q, ferry.Stats{Ready: 3, Paused: true})
	redistest.Must(t, q.Resume(ctx))
	awaitStats(t, q, ferry.Stats{Done: 3})
}

func lists(t *testing.T, c *ferry.Client, name string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	right := ferry.NewList(c, name+"/right", ferry.RPush[string]())
	got(right.PushMany(ctx, []string{"first", "second"}))(t)
	equal(t, "the popped value", got(right.Pop(ctx))(t), "first")

	l := ferry.NewList(c, name, ferry.KeyField[order]("user"))
	background(t, func(ctx context.Context) error { return l.Work(ctx, inOrder(t), soon) })
	got(ferry.NewList[order](c, name).PushMany(ctx, orders(100)))(t)
	awaitStats(t, l, ferry.Stats{Done: 100, Failed: 10})
}

type anyLog interface {
	Group(string, ...ferry.Rule[order]) *ferry.Group[order]
	SetWindow(context.Context, ferry.Window) error
}

// groups has a keyed group and a plain one finish the 100 orders of a topic or a stream.
func groups(t *testing.T, log anyLog) {
	keyed, plain := log.Group("{keyed}", ferry.KeyField[order]("user")), log.Group("plain")
	background(t, func(ctx context.Context) error { return keyed.Work(ctx, inOrder(t), soon, ferry.StartAt(ferry.Oldest)) })
	awaitStats(t, keyed, ferry.Stats{Done: 100, Failed: 10})

	redistest.Must(t, plain.Create(t.Context(), ferry.Latest))
	redistest.Must(t, plain.Seek(t.Context(), ferry.Oldest))
	redistest.Must(t, plain.Work(t.Context(), new(inbox[order]).handle, ferry.UntilEmpty(), ferry.ClaimAfter(time.Minute)))
	awaitStats(t, plain, ferry.Stats{Done: 100})
	redistest.Must(t, plain.Delete(t.Context()))
	redistest.Must(t, log.SetWindow(t.Context(), ferry.Window{MaxLength: 10}))
}

func topics(t *testing.T, c *ferry.Client, name string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	topic := ferry.NewTopic[order](c, name)
	entries := topic.Follow(ctx, ferry.Latest)
	got(topic.PublishMany(ctx, orders(100)))(t)
	var followed []order
	for entry, err := range entries {
		if followed = append(followed, got(entry, err)(t).Data); len(followed) == 100 {
			break
		}
	}
	equal(t, "Follow gave every entry", slices.Equal(followed, orders(100)), true)
	groups(t, topic)
}

func streams(t *testing.T, c *ferry.Client, name string) {
	stream := ferry.NewStream[order](c, name)
	got(stream.PublishMany(t.Context(), orders(100)))(t)
	var read []order
	for entry, err := range stream.Read(t.Context(), ferry.Oldest, ferry.Latest) {
		read = append(read, got(entry, err)(t).Data)
	}
	equal(t, "Read gave every entry", slices.Equal(read, orders(100)), true)
	groups(t, stream)
}

func channels(t *testing.T, c *ferry.Client, name string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	a, b := ferry.NewChannel[int](c, name+"/a"), ferry.NewChannel[int](c, name+"/b")
	// An ACL allows a pattern only if it lists that very pattern.
	sub := got(a.Subscribe(ctx, b, ferry.NewPattern[int](c, "app:*")))(t)
	defer sub.Close()
	for n, channel := range []*ferry.Channel[int]{a, b, a, b} {
		redistest.Must(t, channel.Publish(ctx, n))
		// It comes once by its name and once by the pattern.
		for copies := 0; copies < 2; {
			if m := got(sub.Next(ctx))(t); strings.HasPrefix(m.Channel, name) {
				equal(t, "the message", m.Data, n)
				copies++
			}
		}
	}
}

func locks(t *testing.T, c *ferry.Client, name string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// The lease outlasts the test, so only the hint can wake the waiter.
	lock := got(c.Lock(ctx, name, ferry.LockLease(time.Hour)))(t)
	if _, err := c.TryLock(ctx, name); !errors.Is(err, ferry.ErrLocked) {
		t.Fatalf("a second owner got: %v", err)
	}
	freed := make(chan error, 1)
	time.AfterFunc(50*time.Millisecond, func() { freed <- lock.Unlock(ctx) })
	redistest.Must(t, got(c.Lock(ctx, name))(t).Unlock(ctx))
	redistest.Must(t, receive(t, freed))
}

func schedules(t *testing.T, c *ferry.Client, name string) {
	q := ferry.NewQueue[string](c, name)
	redistest.Must(t, q.Schedule(t.Context(), "{often}", ferry.Every(100*time.Millisecond), "tick"))
	background(t, func(ctx context.Context) error { return q.Work(ctx, new(inbox[string]).handle) })
	redistest.Eventually(t, "three ticks", func() bool { return got(q.Stats(t.Context()))(t).Done >= 3 })
	equal(t, "schedules", len(got(admin.New(c).Schedules(t.Context(), admin.Target{Kind: admin.Queue, Name: name}))(t)), 1)
	redistest.Must(t, q.Unschedule(t.Context(), "{often}"))
}

// listings uses enough queues to have some on every node of a Cluster.
func listings(t *testing.T, c *ferry.Client, name string) {
	ctx, a := t.Context(), admin.New(c)
	for i := range 10 {
		target := admin.Target{Kind: admin.Queue, Name: fmt.Sprint(name, i)}
		q := ferry.NewQueue[int](c, target.Name)
		refs := got(q.PushMany(ctx, []int{0, 1}))(t)
		got(q.PushMany(ctx, []int{2, 3}, ferry.Key("k")))(t)
		var listed []int
		for job, err := range q.Jobs(ctx, ferry.Ready) {
			listed = append(listed, got(job, err)(t).Data)
		}
		slices.Sort(listed)
		equal(t, "the ready jobs", fmt.Sprint(listed), "[0 1 2 3]")
		equal(t, "the job found by its ID", got(q.Get(ctx, refs[1].ID))(t).Data, 1)
		equal(t, "keys", len(got(a.Keys(ctx, target, 10))(t)), 1)
		equal(t, "there is history", len(got(a.History(ctx, admin.Hour, target))(t)) > 0, true)
		equal(t, target.String()+" is listed", slices.Contains(got(a.Targets(ctx))(t), target), true)
		redistest.Must(t, a.Destroy(ctx, target))
	}
}

func repairs(t *testing.T, c *ferry.Client, name string) {
	ctx, a := t.Context(), admin.New(c)
	from, to := admin.Target{Kind: admin.Queue, Name: name}, admin.Target{Kind: admin.List, Name: name + "/list"}
	for range 2 {
		got(a.PushOnce(ctx, from, "once", admin.Message{Payload: "a"}, admin.Message{Payload: "b", Key: "k"}))(t)
	}
	var export strings.Builder
	equal(t, "exported", got(a.Export(ctx, from, admin.Filter{}, &export))(t), 2)
	equal(t, "imported", got(a.Import(ctx, to, strings.NewReader(export.String()), nil))(t).Stored, 2)

	l := ferry.NewList[string](c, to.Name)
	redistest.Must(t, l.Work(ctx, func(context.Context, *ferry.Job[string]) error {
		return ferry.Permanent(errors.New("no"))
	}, ferry.UntilEmpty()))
	awaitStats(t, l, ferry.Stats{Dead: 2, Failed: 2})
	got(a.ActAll(ctx, to, admin.Bulk{Action: admin.Retry, Filter: admin.Filter{State: ferry.Dead}}))(t)
	equal(t, "retried", got(a.Stats(ctx, to))(t)[0].Ready, 2)
	equal(t, "moved out", got(a.ExportList(ctx, from, name+"/out"))(t), 2)
	equal(t, "moved back", got(a.ImportList(ctx, from, name+"/out", ferry.Ready))(t), 2)
}

// wakeUps would take 45 seconds if idle workers found jobs only by their patrols.
func wakeUps(t *testing.T, c *ferry.Client, name string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for i := range 10 {
		task := ferry.NewTask[int, int](c, fmt.Sprint(name, i))
		background(t, func(ctx context.Context) error { return task.Work(ctx, echo) })
		redistest.Eventually(t, "the worker", func() bool { return got(task.Stats(ctx))(t).Workers == 1 })
		time.Sleep(20 * time.Millisecond) // so that its first fetch has most likely found nothing
		equal(t, "the result", got(task.Call(ctx, i))(t), i)
	}
}

func recovery(t *testing.T, c *ferry.Client, name string) {
	topic := ferry.NewTopic[int](c, name)
	got(topic.PublishMany(t.Context(), []int{1, 2, 3}))(t)
	crash(t, c, store.Target{Kind: store.Topic, Name: name, Group: "g"}, store.Terms{Lease: 100 * time.Millisecond, Start: store.Oldest}, 2)
	group := topic.Group("g")
	redistest.Must(t, group.Work(t.Context(), new(inbox[int]).handle, ferry.UntilEmpty(), ferry.Lease(3*time.Second)))
	awaitStats(t, group, ferry.Stats{Done: 3})
}

// crash has a worker fetch n jobs. Nothing renews its lease.
func crash(t *testing.T, c *ferry.Client, target store.Target, terms store.Terms, n int) (*store.Worker, *store.Batch) {
	t.Helper()
	w := bridge.Store(c).NewWorker(target, terms)
	redistest.Must(t, w.Join(t.Context(), store.WorkerInfo{}))
	reply := got(w.Exchange(t.Context(), &store.Request{Mode: store.FetchRun, Free: n}))(t)
	if len(reply.Batches) != 1 {
		t.Fatalf("the doomed worker holds %d batches", len(reply.Batches))
	}
	return w, reply.Batches[0]
}
