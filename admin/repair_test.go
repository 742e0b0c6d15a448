package admin_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestAct(t *testing.T) {
	r := newRig(t)
	dead := r.push(r.queue, "retried", "deleted")
	r.kill()
	ready := r.push(r.queue, "cancelled")[0]
	delayed := must(r.q().Push(r.ctx, "early", ferry.After(time.Hour)))

	fails(t, errOf(r.Act(r.ctx, r.queue, admin.Retry, ready.ID)), ferry.ErrRefused, "it is ready")
	fails(t, errOf(r.Act(r.ctx, r.queue, admin.Cancel, dead[0].ID)), ferry.ErrRefused, "it is dead")
	fails(t, errOf(r.Act(r.ctx, r.queue, "bury", dead[0].ID)), ferry.ErrInvalid, "bury")
	equal(t, must(r.Act(r.ctx, r.queue, admin.Retry, dead[0].ID)), ferry.Dead)
	equal(t, must(r.Act(r.ctx, r.queue, admin.Retry, delayed.ID)), ferry.Delayed)
	equal(t, must(r.Act(r.ctx, r.queue, admin.Delete, dead[1].ID)), ferry.Dead)
	equal(t, must(r.Act(r.ctx, r.queue, admin.Cancel, ready.ID)), ferry.Ready)
	fails(t, errOf(r.Act(r.ctx, r.queue, admin.Delete, ready.ID)), ferry.ErrNotFound, ready.ID)
	equal(t, r.drain(), []string{"retried", "early"})
}

func TestBulkRetryKeepsKeyOrder(t *testing.T) {
	r := newRig(t)
	want := numbered("timeout %d", 300)
	must(r.q().PushMany(r.ctx, append(slices.Clone(want), "other"), ferry.Key("k")))
	r.kill()
	bulk := admin.Bulk{Action: admin.Retry, Filter: admin.Filter{Error: "timeout"}, DryRun: true}
	equal(t, must(r.ActAll(r.ctx, r.queue, bulk)), admin.Tally{Scanned: 301, Matched: 300})
	equal(t, r.stats(r.queue).Dead, 301)

	var last admin.Tally
	bulk.DryRun, bulk.Progress = false, func(tally admin.Tally) { last = tally }
	equal(t, must(r.ActAll(r.ctx, r.queue, bulk)), admin.Tally{Scanned: 301, Matched: 300, Changed: 300})
	equal(t, last.Changed, 300)
	equal(t, r.drain(), want)
}

func TestSpread(t *testing.T) {
	r := newRig(t)
	must(r.q().PushMany(r.ctx, numbered("%d", 2000), ferry.After(time.Hour)))
	start := time.Now()
	bulk := admin.Bulk{Action: admin.Retry, Filter: admin.Filter{State: ferry.Delayed}, Spread: admin.Duration(2000 * time.Hour)}
	equal(t, must(r.ActAll(r.ctx, r.queue, bulk)).Changed, 2000)
	delayed := r.jobs(r.queue, admin.Filter{State: ferry.Delayed})
	equal(t, len(delayed), 1999)
	for i, job := range delayed {
		equal(t, job.Due.Sub(start).Round(time.Hour), time.Duration(i+1)*time.Hour)
	}
	bulk.Action = admin.Delete
	fails(t, errOf(r.ActAll(r.ctx, r.queue, bulk)), ferry.ErrInvalid, "spread")
}

func TestBulkCancelStartsNoJobBehindAKey(t *testing.T) {
	r := newRig(t)
	must(r.q().PushMany(r.ctx, numbered("%d", 3000), ferry.Key("k")))
	started := make(chan struct{}, 3000)
	r.background(func(ctx context.Context) {
		_ = r.q().Work(ctx, func(ctx context.Context, _ *ferry.Job[string]) error {
			started <- struct{}{}
			<-ctx.Done()
			return context.Cause(ctx)
		}, ferry.Grace(0))
	})
	<-started
	equal(t, must(r.ActAll(r.ctx, r.queue, admin.Bulk{Action: admin.Cancel})).Changed, 3000)
	redistest.Eventually(t, "all cancelled", func() bool { return r.stats(r.queue).Cancelled == 3000 })
	equal(t, len(started), 0)
}

func TestBulkOnRawValues(t *testing.T) {
	r := newRig(t)
	for _, right := range []bool{false, true} {
		r.list.RPush = right
		var values, kept []string
		for _, n := range numbered("%d", 400) {
			values, kept = append(values, "spam.* "+n, "ham "+n, "spam.* twin"), append(kept, "ham "+n)
		}
		r.push(r.list, values...)
		for _, f := range []admin.Filter{{Key: "k"}, {Until: time.Now()}, {Error: "spam"}, {State: ferry.Dead}} {
			equal(t, must(r.ActAll(r.ctx, r.list, admin.Bulk{Action: admin.Delete, Filter: f})).Matched, 0)
		}
		equal(t, must(r.ActAll(r.ctx, r.list, admin.Bulk{Action: admin.Delete, Filter: admin.Filter{Payload: "m.*"}})), admin.Tally{Scanned: 1200, Matched: 800, Changed: 800})
		equal(t, r.payloads(r.list, admin.Filter{}), kept)
		equal(t, must(r.ActAll(r.ctx, r.list, admin.Bulk{Action: admin.Cancel})).Changed, 400)
		equal(t, len(r.values(r.list.Name)), 0)
	}
}

func TestGroupRepairs(t *testing.T) {
	r := newRig(t)
	topic, group := admin.Target{Kind: admin.Topic, Name: "t"}, admin.Target{Kind: admin.Topic, Name: "t", Group: "g"}
	r.push(topic, "dies")
	redistest.Must(t, ferry.NewTopic[string](r.client, "t").Group("g").Work(r.ctx, fail, ferry.Attempts(1), ferry.UntilEmpty()))
	unread := must(r.Push(r.ctx, topic, admin.Message{Payload: "a", Key: "k"}, admin.Message{Payload: "b"}))

	entry := must(r.Job(r.ctx, topic, unread[0].ID))
	equal(t, []any{entry.State, entry.Key}, []any{admin.Published, "k"})
	equal(t, r.jobs(topic, admin.Filter{Key: "k"}), []admin.Job{entry})
	fails(t, errOf(r.Act(r.ctx, group, admin.Cancel, unread[0].ID)), ferry.ErrRefused, "seek")
	fails(t, errOf(r.Act(r.ctx, topic, admin.Cancel, unread[0].ID)), ferry.ErrInvalid, "groups")
	equal(t, must(r.ActAll(r.ctx, group, admin.Bulk{Action: admin.Delete})), admin.Tally{Scanned: 3, Matched: 1, Changed: 1, Unread: 2})

	for position, want := range map[string]int64{"oldest": 3, "latest": 0, unread[0].ID: 1, "2001-01-01T00:00:00Z": 3} {
		redistest.Must(t, r.Seek(r.ctx, group, position))
		equal(t, r.stats(group).Ready, want)
	}
	fails(t, r.Seek(r.ctx, group, "yesterday"), ferry.ErrInvalid, "yesterday")
	redistest.Must(t, r.SetWindow(r.ctx, topic, admin.Window{MaxLength: 10}))
	equal(t, r.stats(topic).Window.MaxLength, 10)

	fails(t, r.Destroy(r.ctx, topic), ferry.ErrRefused, "first")
	redistest.Must(t, r.Destroy(r.ctx, group))
	redistest.Must(t, r.Destroy(r.ctx, topic))
	equal(t, must(r.Targets(r.ctx)), []admin.Target{})
}

func TestClearRule(t *testing.T) {
	r := newRig(t)
	keyed := ferry.NewQueue[string](r.client, "q", ferry.KeyField[string]("id"))
	redistest.Must(t, keyed.Work(r.ctx, fail, ferry.UntilEmpty()))
	equal(t, r.stats(r.queue).Rule, `key field "id"`)
	redistest.Must(t, r.ClearRule(r.ctx, r.queue))
	r.push(r.queue, "x")
	equal(t, r.drain(), []string{"x"})
}

func TestSchedules(t *testing.T) {
	r := newRig(t)
	daily := admin.Schedule{Target: r.queue, Name: "report", Cron: "0 3 * * *", Zone: "Europe/Oslo", Job: admin.Message{Payload: "\xff", Key: "k", Headers: admin.Fields{"h": "v"}}}
	redistest.Must(t, r.SetSchedule(r.ctx, daily))
	got := must(r.Schedule(r.ctx, admin.Target{}, "report"))
	equal(t, got.Next.After(time.Now()), true)
	daily.Next = got.Next
	equal(t, got, daily)

	id := must(r.RunSchedule(r.ctx, r.queue, "report"))
	equal(t, must(r.Job(r.ctx, r.queue, id)).Payload, "\xff")
	fails(t, errOf(r.RunSchedule(r.ctx, r.queue, "report")), ferry.ErrRefused, "unfinished")
	redistest.Must(t, r.PauseSchedule(r.ctx, r.queue, "report", true))
	equal(t, must(r.Schedules(r.ctx))[0].Paused, true)
	redistest.Must(t, r.RemoveSchedule(r.ctx, r.queue, "report"))
	fails(t, errOf(r.Schedule(r.ctx, r.queue, "report")), ferry.ErrNotFound, "report")
	daily.Cron = "whenever"
	fails(t, r.SetSchedule(r.ctx, daily), ferry.ErrInvalid, "report")
}

func TestMaintainNeedsNoWorker(t *testing.T) {
	r := newRig(t)
	topic := admin.Target{Kind: admin.Topic, Name: "t"}
	redistest.Must(t, r.SetWindow(r.ctx, topic, admin.Window{MaxAge: admin.Duration(time.Hour)}))
	r.push(topic, numbered("%d", 300)...)
	bridge.Store(r.client).Skew(2 * time.Hour)
	r.background(r.Maintain)
	r.background(r.Maintain)
	redistest.Must(t, r.SetSchedule(r.ctx, admin.Schedule{Target: r.queue, Name: "often", Every: admin.Duration(20 * time.Millisecond), Overlap: true}))
	redistest.Eventually(t, "ticks and a trim", func() bool { return r.stats(r.queue).Ready >= 5 && r.stats(topic).Length == 0 })
	redistest.Must(t, r.PauseSchedule(r.ctx, r.queue, "often", true))
	equal(t, r.stats(r.queue).Ready, must(r.Schedule(r.ctx, r.queue, "often")).Fired)
}
