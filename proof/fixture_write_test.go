package proof

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// note is the value of every job in the fixture. All of it follows from its name,
// in which a slash comes after the key.
type note struct {
	Name   string `json:"name"`
	Key    string `json:"key"`
	Filler string `json:"filler"`
}

func newNote(name string) note {
	key, _, _ := strings.Cut(name, "/")
	n := note{name, key, "é\x00"}
	if strings.HasSuffix(name, "large") {
		n.Filler = strings.Repeat("x", 4200)
	}
	return n
}

func notes(names string) (all []note) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, newNote(name))
	}
	return all
}

var byKey = ferry.KeyField[note]("key")

// asNamed does with a job what its name says.
func asNamed(ctx context.Context, job *ferry.Job[note]) error {
	switch name := job.Data.Name; {
	case strings.Contains(name, "dead"):
		return ferry.Permanent(errors.New("no use"))
	case strings.Contains(name, "retry"):
		saved := job.SaveProgress(ctx, ferry.Progress{Done: 1, Total: 2, Checkpoint: []byte{0xff}})
		return errors.Join(saved, ferry.RetryAfter(time.Hour, errors.New("not yet")))
	}
	return nil
}

// writeFixture leaves jobs in every state, and returns the time and the dump.
func writeFixture(t *testing.T) string {
	server := redistest.Start(t)
	c := open(t, server.URL())
	for _, write := range []func(*testing.T, *ferry.Client){writeQueue, writeKeys, writeUnique, writeLimits, writeTask, writeSchedules, writeLists, writeLogs} {
		write(t, c)
	}
	got(server.Do("XREADGROUP", "GROUP", "g", "outsider", "COUNT", "1", "STREAMS", "events", ">"))(t)
	got(c.Lock(t.Context(), "lock", ferry.LockLease(time.Hour)))(t)
	redistest.Must(t, c.Close())
	return time.Now().UTC().Format(time.RFC3339Nano) + "\n" + dump(t, server)
}

// hold has a worker fetch n jobs, settle the first few, and never call again.
func hold(t *testing.T, c *ferry.Client, target store.Target, n int, outcomes ...store.Outcome) {
	w, batch := crash(t, c, target, store.Terms{Lease: time.Hour}, n)
	request := &store.Request{Mode: store.FetchNone}
	for i := range outcomes {
		request.Settlement.Add(batch, i, &outcomes[i])
	}
	got(w.Exchange(t.Context(), request))(t)
}

func writeQueue(t *testing.T, c *ferry.Client) {
	ctx, q := t.Context(), ferry.NewQueue[note](c, "mail:{eu}")
	target := store.Target{Kind: store.Queue, Name: "mail:{eu}"}
	got(q.PushMany(ctx, notes("done dead dead-large retry")))(t)
	redistest.Must(t, q.Work(ctx, asNamed, ferry.UntilEmpty(), ferry.KeepDone(24*time.Hour)))

	held := got(q.PushMany(ctx, notes("settled suspect held held-large recalled")))(t)
	hold(t, c, target, 5, store.Outcome{Verb: store.Finish}, store.Outcome{Verb: store.Back, Patch: &store.Record{Crashes: 2}})
	redistest.Must(t, q.Cancel(ctx, held[4].ID))

	waiting := got(q.PushMany(ctx, notes("plain cancelled plain-large")))(t)
	redistest.Must(t, q.Cancel(ctx, waiting[1].ID))
	got(q.Push(ctx, newNote("header"), ferry.Header("trace", "\xff")))(t)
	got(q.Push(ctx, newNote("urgent"), ferry.Priority(5)))(t)
	got(q.Push(ctx, newNote("later"), ferry.After(time.Hour)))(t)
	got(q.Push(ctx, newNote("perishable"), ferry.Expire(time.Hour)))(t)
}

func writeKeys(t *testing.T, c *ferry.Client) {
	q := ferry.NewQueue(c, "keyed", ferry.KeyBy(func(n note) string { return n.Key }))
	got(q.PushMany(t.Context(), notes("a/1 b/1 a/2 b/2 a/3")))(t)
	hold(t, c, store.Target{Kind: store.Queue, Name: "keyed"}, 1)

	// Once a worker has stored the rule, jobs with options wait behind those that have yet to get their keys.
	ctx, ruleless := t.Context(), ferry.NewQueue[note](c, "mixed")
	redistest.Must(t, ferry.NewQueue(c, "mixed", byKey).Work(ctx, asNamed, ferry.UntilEmpty()))
	got(ruleless.Push(ctx, newNote("a/1")))(t)
	got(ruleless.Push(ctx, newNote("a/2"), ferry.Key("a")))(t)
	got(ruleless.Push(ctx, newNote("a/3"), ferry.Priority(1)))(t)
}

func writeUnique(t *testing.T, c *ferry.Client) {
	ctx, q := t.Context(), ferry.NewQueue[note](c, "unique")
	got(q.Push(ctx, newNote("window"), ferry.UniqueFor("window", 24*time.Hour)))(t)
	redistest.Must(t, q.Work(ctx, asNamed, ferry.UntilEmpty()))
	got(q.Push(ctx, newNote("live"), ferry.Unique("live")))(t)
	got(q.Push(ctx, newNote("debounced"), ferry.Debounce("debounced", time.Hour)))(t)
	pushOnce(t, c)
}

func pushOnce(t *testing.T, c *ferry.Client) {
	message := admin.Message{Payload: `{"name":"once","key":"once","filler":"é\u0000"}`}
	got(admin.New(c).PushOnce(t.Context(), admin.Target{Kind: admin.Queue, Name: "unique"}, "request", message))(t)
}

var storedLimits = admin.Limits{
	Concurrency: 3, KeyConcurrency: 2, MaxBacklog: 100,
	Rate: admin.Rate{Count: 1000, Per: admin.Duration(time.Second)}, KeyRate: admin.Rate{Count: 10, Per: admin.Duration(time.Second)},
}

func writeLimits(t *testing.T, c *ferry.Client) {
	ctx, q := t.Context(), ferry.NewQueue[note](c, "limited")
	redistest.Must(t, admin.New(c).SetLimits(ctx, admin.Target{Kind: admin.Queue, Name: "limited"}, storedLimits))
	got(q.PushMany(ctx, notes("slow1 slow2"), ferry.RateKey("slow")))(t)
	hold(t, c, store.Target{Kind: store.Queue, Name: "limited"}, 1, store.Outcome{Verb: store.Hold, Patch: &store.Record{Delay: store.Span(time.Hour)}})
	got(q.PushMany(ctx, notes("fast1 fast2"), ferry.RateKey("fast")))(t)
	redistest.Must(t, q.Pause(ctx))
}

func writeTask(t *testing.T, c *ferry.Client) {
	ctx, task := t.Context(), ferry.NewTask[note, string](c, "task")
	got(task.Push(ctx, newNote("answered")))(t)
	redistest.Must(t, task.Work(ctx, func(context.Context, *ferry.Job[note]) (string, error) { return "the answer", nil }, ferry.UntilEmpty()))
	got(task.Push(ctx, newNote("asked")))(t)
}

func writeSchedules(t *testing.T, c *ferry.Client) {
	ctx, q := t.Context(), ferry.NewQueue[note](c, "scheduled")
	redistest.Must(t, q.Schedule(ctx, "interval", ferry.Every(90*time.Minute), newNote("interval-large")))
	// It ticks once a day, about an hour from now.
	at := time.Now().Add(time.Hour).In(time.FixedZone("", 9*3600))
	redistest.Must(t, q.Schedule(ctx, "cron", ferry.Cron(fmt.Sprint(at.Minute(), at.Hour(), " * * *"), "Asia/Tokyo"), newNote("cron"), ferry.Key("k")))
	redistest.Must(t, q.Schedule(ctx, "paused", ferry.Every(time.Hour), newNote("paused")))
	redistest.Must(t, admin.New(c).PauseSchedule(ctx, admin.Target{Kind: admin.Queue, Name: "scheduled"}, "paused", true))
}

func writeLists(t *testing.T, c *ferry.Client) {
	ctx, l := t.Context(), ferry.NewList[note](c, "tasks}")
	got(l.PushMany(ctx, notes("dead retry")))(t)
	redistest.Must(t, l.Work(ctx, asNamed, ferry.UntilEmpty()))
	got(l.PushMany(ctx, notes("held raw raw-large")))(t)
	hold(t, c, store.Target{Kind: store.List, Name: "tasks}"}, 1)

	keyed := ferry.NewList(c, "{app}keyed", byKey, ferry.RPush[note]())
	got(keyed.PushMany(ctx, notes("a/1-retry a/2")))(t)
	workUntil(t, keyed, ferry.Stats{Ready: 1, Delayed: 1, Failed: 1}, func(ctx context.Context) error { return keyed.Work(ctx, asNamed) })
	got(ferry.NewList(c, "{app}keyed", ferry.RPush[note]()).PushMany(ctx, notes("a/3 b/1 b/2")))(t)
}

func workUntil(t *testing.T, q counted, want ferry.Stats, work func(context.Context) error) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()
	awaitStats(t, q, want)
	stop()
	redistest.Must(t, receive(t, ended))
}

func writeLogs(t *testing.T, c *ferry.Client) {
	ctx, topic := t.Context(), ferry.NewTopic[note](c, "orders")
	redistest.Must(t, topic.SetWindow(ctx, ferry.Window{MaxLength: 1000}))
	redistest.Must(t, topic.Group("idle").Create(ctx, ferry.Oldest))
	got(topic.PublishMany(ctx, notes("done dead retry")))(t)
	redistest.Must(t, topic.Group("busy").Work(ctx, asNamed, ferry.UntilEmpty()))
	got(topic.PublishMany(ctx, notes("held unread")))(t)
	hold(t, c, store.Target{Kind: store.Topic, Name: "orders", Group: "busy"}, 1)
	got(topic.Publish(ctx, newNote("header"), ferry.Header("trace", "\xff"), ferry.Priority(1)))(t)

	stream := ferry.NewStream[note](c, "events")
	group := stream.Group("g", byKey)
	got(stream.PublishMany(ctx, notes("a/1-retry a/2")))(t)
	workUntil(t, group, ferry.Stats{Ready: 1, Delayed: 1, Failed: 1}, func(ctx context.Context) error {
		return group.Work(ctx, asNamed, ferry.StartAt(ferry.Oldest))
	})
	got(stream.PublishMany(ctx, notes("outside a/3 b/1")))(t)
}
