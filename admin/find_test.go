package admin_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestResolve(t *testing.T) {
	r := newRig(t)
	right := r.list
	right.RPush = true
	topic, group := admin.Target{Kind: admin.Topic, Name: "q"}, admin.Target{Kind: admin.Topic, Name: "q", Group: "g"}
	r.push(right, "x")
	r.push(r.queue, "x")
	equal(t, must(r.Resolve(r.ctx, admin.Target{Name: "q"})), r.queue)
	equal(t, must(r.Resolve(r.ctx, r.list)), right)

	redistest.Must(t, r.Seek(r.ctx, group, "oldest"))
	fails(t, errOf(r.Resolve(r.ctx, admin.Target{Name: "q"})), ferry.ErrInvalid, `queue "q" and topic "q"`)
	equal(t, must(r.Resolve(r.ctx, admin.Target{Name: "q", Group: "g"})), group)
	equal(t, must(r.Match(r.ctx, topic)), []admin.Target{topic, group})
	fails(t, errOf(r.Resolve(r.ctx, admin.Target{Name: "typo"})), ferry.ErrNotFound, `"typo"`)
	fails(t, errOf(r.Stats(r.ctx, admin.Target{Kind: "pile", Name: "q"})), ferry.ErrInvalid, "pile")
}

func TestStatsAndHistory(t *testing.T) {
	r := newRig(t)
	equal(t, string(must(json.Marshal(must(r.Stats(r.ctx))))), "[]")
	r.push(r.queue, "a", "b", "c")
	r.drain()
	r.push(r.queue, "d")
	r.kill()
	s := r.stats(r.queue)
	if s.FailureRate != 0.25 || s.Throughput <= 3.0/60 || s.Throughput > 3 || s.Memory <= 0 {
		t.Errorf("the failure rate is %v, the throughput %v and the memory %d", s.FailureRate, s.Throughput, s.Memory)
	}

	r.push(r.queue, "e", "f")
	bridge.Store(r.client).Skew(10 * time.Minute)
	s = r.stats(r.queue)
	if s.Throughput != 0 || s.OldestAge < admin.Duration(10*time.Minute) {
		t.Errorf("10 minutes on, the throughput is %v and the oldest age %v", s.Throughput, s.OldestAge)
	}
	const head = `{"kind":"queue","name":"q","ready":2,"delayed":0,"active":0,"dead":1,`
	equal(t, string(must(json.Marshal(s))[:len(head)]), head)

	r.drain()
	for _, period := range []admin.Period{admin.Hour, admin.Day} {
		var sum admin.Point
		for _, p := range must(r.History(r.ctx, period)) {
			sum.Done, sum.Failed = sum.Done+p.Done, sum.Failed+p.Failed
		}
		equal(t, sum, admin.Point{Done: 5, Failed: 1})
	}
	hour := must(r.History(r.ctx, admin.Hour, r.queue))
	equal(t, []int64{hour[0].Backlog, hour[54].Backlog, hour[54].Done, hour[59].Backlog}, []int64{0, 2, 0, 0})
}

func TestOneBrokenTargetHidesNoOther(t *testing.T) {
	r := newRig(t)
	r.push(r.queue, "x")
	list := ferry.NewList[string](r.client, r.list.Name)
	redistest.Must(t, list.Schedule(r.ctx, "daily", ferry.Every(24*time.Hour), "x"))
	r.background(func(ctx context.Context) { _ = list.Work(ctx, fail, ferry.Grace(0)) })
	redistest.Eventually(t, "a worker", func() bool { return r.stats(r.list).Workers == 1 })
	raw := redistest.Raw(t, r.url)
	redistest.Must(t, raw.Do(r.ctx, raw.B().Set().Key(r.list.Name).Value("text").Build()).Error())
	for _, s := range must(r.Stats(r.ctx)) {
		equal(t, []bool{s.Ready == 1, strings.Contains(s.Error, "WRONGTYPE")}, []bool{s.Kind == admin.Queue, s.Kind == admin.List})
	}
	must(r.History(r.ctx, admin.Hour))
	must(r.Workers(r.ctx))
	equal(t, len(must(r.Schedules(r.ctx))), 1)
	equal(t, strings.Contains(r.levels(), "workers:failure"), true)
	redistest.Must(t, raw.Do(r.ctx, raw.B().Del().Key(r.list.Name).Build()).Error())
}

func TestDemand(t *testing.T) {
	r := newRig(t)
	must(r.q().PushMany(r.ctx, numbered("%d", 100), ferry.Key("one")))
	must(r.q().PushMany(r.ctx, numbered("%d", 50), ferry.RateKey("host")))
	must(r.q().Push(r.ctx, "later", ferry.After(time.Hour)))
	r.push(r.queue, numbered("%d", 20)...)
	aMinute := func(n int) admin.Rate { return admin.Rate{Count: n, Per: admin.Duration(time.Minute)} }
	for limits, want := range map[admin.Limits]int64{{}: 71, {Concurrency: 8}: 8, {Rate: aMinute(30)}: 30, {KeyRate: aMinute(5)}: 26} {
		redistest.Must(t, r.SetLimits(r.ctx, r.queue, limits))
		s := r.stats(r.queue)
		equal(t, []any{s.Limits, s.Demand}, []any{limits, want})
	}
	redistest.Must(t, r.SetPaused(r.ctx, r.queue, true))
	equal(t, r.stats(r.queue).Demand, 0)
}

func TestPagesHoldEveryJobOnce(t *testing.T) {
	r := newRig(t)
	topic, group := admin.Target{Kind: admin.Topic, Name: "t"}, admin.Target{Kind: admin.Topic, Name: "t", Group: "g"}
	redistest.Must(t, r.Seek(r.ctx, group, "oldest"))
	r.push(r.queue, numbered("dead %d", 300)...)
	r.kill()
	must(r.q().PushMany(r.ctx, numbered("keyed %d", 40), ferry.Key("k")))
	must(r.q().PushMany(r.ctx, numbered("delayed %d", 40), ferry.After(time.Hour)))
	plain := numbered("plain %d", 700)
	for _, target := range []admin.Target{r.queue, r.list, topic} {
		r.push(target, plain...)
	}
	all := slices.Concat(numbered("dead %d", 300), numbered("keyed %d", 40), numbered("delayed %d", 40), plain)

	for target, payloads := range map[admin.Target][]string{r.queue: all, r.list: plain, topic: plain, group: plain} {
		for _, text := range []string{"", "7"} {
			for _, limit := range []int{7, 1000} {
				var got []string
				for cursor := ""; ; {
					page := must(r.Search(r.ctx, target, admin.Filter{Payload: text}, cursor, limit))
					equal(t, len(page.Jobs) <= limit, true)
					for _, job := range page.Jobs {
						got = append(got, string(job.Payload))
					}
					if cursor = page.Cursor; cursor == "" {
						break
					}
				}
				want := slices.DeleteFunc(slices.Clone(payloads), func(p string) bool { return !strings.Contains(p, text) })
				equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
			}
		}
	}
	fails(t, errOf(r.Search(r.ctx, r.queue, admin.Filter{}, "nonsense", 0)), ferry.ErrInvalid, "cursor")
}

func TestFilters(t *testing.T) {
	r := newRig(t)
	large := strings.Repeat("€", 5000) + "needle"
	r.push(r.queue, "timeout", "refused")
	r.kill()
	bridge.Store(r.client).Skew(time.Hour)
	refs := r.push(r.queue, "plain", large)
	must(r.q().Push(r.ctx, "keyed", ferry.Key("k")))
	redistest.Must(t, r.q().Cancel(r.ctx, must(r.q().Push(r.ctx, "gone", ferry.Keep(time.Hour))).ID))

	between := time.Now().Add(30 * time.Minute)
	for f, want := range map[admin.Filter][]string{
		{State: ferry.Dead}:                 {"refused", "timeout"},
		{Error: "time"}:                     {"timeout"},
		{Cause: "refused"}:                  {"refused"},
		{Key: "k"}:                          {"keyed"},
		{ID: refs[0].ID}:                    {"plain"},
		{ID: refs[0].ID, State: ferry.Dead}: nil,
		{ID: "unknown"}:                     nil,
		{Payload: "needle"}:                 {strings.Repeat("€", 1365)},
		{Until: between}:                    {"refused", "timeout"},
		{Since: between, Payload: "e"}:      {"keyed", strings.Repeat("€", 1365)},
		{State: ferry.Cancelled}:            {""},
		{State: ferry.Expired}:              nil,
	} {
		equal(t, r.payloads(r.queue, f), want)
	}
	equal(t, string(must(r.Job(r.ctx, r.queue, refs[1].ID)).Payload), large)
	fails(t, errOf(r.Search(r.ctx, r.queue, admin.Filter{State: "failed"}, "", 0)), ferry.ErrInvalid, "failed")
}

func TestCauses(t *testing.T) {
	r := newRig(t)
	r.push(r.queue, numbered("dial tcp 10.0.0.%d:443: timed out after 1.5s", 300)...)
	r.push(r.queue, numbered("order 3f2b8c1e-abcd-4e6f-beef-0a1b2c3d%04d: status 429\nsecond line", 20)...)
	r.push(r.queue, "order ord_9: status 500", "no mailbox ada@example.com", "no mailbox bo.b+x@example.org")
	r.kill()

	whole := must(r.Causes(r.ctx, r.queue, "", 0))
	want := []admin.Cause{{Pattern: "dial tcp #:#: timed out after #", Count: 300}, {Pattern: "order #: status 429", Count: 20}, {Pattern: "no mailbox #", Count: 2}, {Pattern: "order #: status 500", Count: 1}}
	equal(t, len(whole.Causes), len(want))
	for i, cause := range whole.Causes {
		equal(t, admin.Cause{Pattern: cause.Pattern, Count: cause.Count}, want[i])
		equal(t, len(r.jobs(r.queue, admin.Filter{Cause: cause.Pattern})), cause.Count)
		equal(t, must(r.Job(r.ctx, r.queue, cause.ExampleID)).Error, cause.Example)
	}

	pieced := must(r.Causes(r.ctx, r.queue, "", 100))
	equal(t, pieced.Scanned, 100)
	for pieced.Cursor != "" {
		pieced.Add(must(r.Causes(r.ctx, r.queue, pieced.Cursor, 100)))
	}
	equal(t, pieced, whole)
}
