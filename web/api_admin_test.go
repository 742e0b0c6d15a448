package web

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

func TestFind(t *testing.T) {
	r := newRig(t)
	r.bury(q, "no user 1", "no user 2", "timeout")
	keyed := r.pushOne("&key=k", "first")
	r.pushOne("&key=k", "second")

	for query, want := range map[string]int{
		"": 5, "state=dead": 3, "error=user": 2, "payload=second": 1, "key=k": 2, "id=" + keyed.ID: 1, "worker=none": 0,
		"cause=no+user+%23": 2, "since=1h": 5, "until=1h": 0, "since=2099-01-01T00:00:00Z": 0,
	} {
		if got := r.search("queue=q&limit=2&" + query); got != want {
			t.Errorf("%q finds %d jobs, want %d", query, got, want)
		}
	}
	causes := as[admin.Causes](r.call("GET causes?queue=q", "")).Causes
	equal(t, []any{len(causes), causes[0].Pattern, causes[0].Count}, []any{2, "no user #", 2})
	key := as[[]admin.Key](r.call("GET keys?queue=q", ""))[0]
	equal(t, []any{key.Key, key.Waiting, key.Head.ID}, []any{"k", int64(1), keyed.ID})
	stats := as[[]admin.Stats](r.call("GET stats", ""))[0]
	equal(t, []int64{stats.Ready, stats.Dead}, []int64{2, 3})
	equal(t, len(as[[]admin.Point](r.call("GET history", ""))), 60)
	equal(t, as[[]admin.Point](r.call("GET history?queue=q&period=day", ""))[95].Backlog, 2)
	contains(t, r.call("GET doctor", "").body, `"check":"eviction"`)
	equal(t, r.call("GET workers", "").body, "[]\n")

	r.invalid("cursor", "GET jobs?queue=q&cursor=junk", "")
	r.invalid("state", "GET jobs?queue=q&state=ded", "")
	r.invalid("needs its topic", "GET stats?group=g", "")
	r.refused(http.StatusNotFound, "not_found", "typo", "GET stats?queue=typo", "")
	r.refused(http.StatusNotFound, "not_found", "no such call", "GET nothing", "")
}

// search follows the cursor to the end, and counts the jobs.
func (r *rig) search(query string) (n int) {
	for cursor := ""; ; {
		page := as[admin.Page](r.call("GET jobs?"+query+cursor, ""))
		if n += len(page.Jobs); page.Cursor == "" {
			return n
		}
		cursor = "&cursor=" + url.QueryEscape(page.Cursor)
	}
}

func TestRepairOneJob(t *testing.T) {
	r := newRig(t)
	dead := r.bury(q, "a", "b")
	contains(t, r.call("POST retry?queue=q&id="+dead[0].ID, "").body, `"was":"dead"`)
	r.refused(http.StatusConflict, "refused", "it is ready", "POST retry?queue=q&id="+dead[0].ID, "")
	contains(t, r.call("POST cancel?queue=q&id="+dead[0].ID, "").body, `"was":"ready"`)
	r.call("POST delete?queue=q&id="+dead[1].ID, "")
	r.refused(http.StatusNotFound, "not_found", "", "POST delete?queue=q&id="+dead[1].ID, "")
	equal(t, r.payloads(q), nil)

	holder := r.pushOne("&key=k", "x")
	contains(t, r.call("POST free-key?queue=q&key=k", "").body, holder.ID)
	equal(t, r.job(holder.ID).State, ferry.Dead)
}

func TestRepairInBulk(t *testing.T) {
	r := newRig(t)
	r.bury(q, append(numbered("timeout %d", 30), numbered("no user %d", 10)...)...)

	// Each of these would otherwise match every job.
	r.invalid("confirm=true", "POST delete-all?queue=q", "")
	r.invalid("no parameter", "POST delete-all?queue=q&confirm=true&eror=user", "")
	r.invalid("is empty", "POST delete-all?queue=q&confirm=true&error=", "")
	r.invalid("takes no body", "POST delete-all?queue=q&confirm=true", `{"error": "user"}`)
	equal(t, as[step](r.call("POST delete-all?queue=q&error=user&dry_run=true&confirm=true", "")), step{admin.Tally{Scanned: 40, Matched: 10}, true})
	equal(t, r.stats(q).Dead, 40)

	equal(t, as[step](r.call("POST delete-all?queue=q&error=user&confirm=true", "")).Changed, 10)
	lines := strings.Fields(r.call("POST retry-all?queue=q&confirm=true&spread=24h", "", "Accept", "application/x-ndjson").body)
	equal(t, as[step](answer{body: lines[0]}).Finished, false)
	equal(t, as[step](answer{body: lines[len(lines)-1]}), step{admin.Tally{Scanned: 30, Matched: 30, Changed: 30}, true})
	equal(t, r.stats(q).Delayed, 29)
	r.refused(http.StatusBadRequest, "invalid", "cannot cancel", "POST cancel-all?queue=q&state=dead&confirm=true", "", "Accept", "application/x-ndjson")
	equal(t, as[step](r.call("POST cancel-all?queue=q&confirm=true", "")).Changed, 30)
}

func TestExportAndImport(t *testing.T) {
	r := newRig(t)
	payloads := []string{"text", "\xff\x00", ""}
	r.push(q, payloads...)
	lines := r.call("GET export?queue=q", "").body
	equal(t, r.call("GET export?queue=q&state=dead", "").body, "")

	copied := admin.Target{Kind: admin.Queue, Name: "copy"}
	r.invalid("line 4", "POST import?queue=copy", lines+"{\n")
	equal(t, as[admin.Imported](r.call("POST import?queue=copy", "\uFEFF"+strings.ReplaceAll(lines, "\n", "\r\n\r\n"))).Stored, 3)
	equal(t, r.payloads(copied), payloads)

	contains(t, r.call("POST export-list?queue=copy&to="+r.prefix+"plain", "").body, `"moved":3`)
	contains(t, r.call("POST import-list?queue=copy&state=dead&from="+r.prefix+"plain", "").body, `"moved":3`)
	equal(t, []int64{r.stats(copied).Ready, r.stats(copied).Dead}, []int64{0, 3})
}

func TestControlAQueue(t *testing.T) {
	r := newRig(t)
	r.refused(http.StatusNotFound, "not_found", "", "POST pause?queue=q", "")
	r.push(q, "x")
	r.call("POST pause?queue=q", "")
	r.call("POST set-limits?queue=q&concurrency=1&key_concurrency=2&rate=3&key_rate=4&key_rate_per=1m&max_backlog=5", "")
	stats := as[[]admin.Stats](r.call("GET stats?queue=q", ""))[0]
	equal(t, stats.Paused, true)
	equal(t, stats.Limits, admin.Limits{
		Concurrency: 1, KeyConcurrency: 2, MaxBacklog: 5,
		Rate: admin.Rate{Count: 3, Per: admin.Duration(time.Second)}, KeyRate: admin.Rate{Count: 4, Per: admin.Duration(time.Minute)},
	})
	r.call("POST resume?queue=q", "")
	equal(t, r.stats(q).Paused, false)

	ruled := ferry.NewQueue[string](r.client, "q", ferry.KeyField[string]("id"))
	equal(t, ruled.Work(r.ctx, fail, ferry.UntilEmpty(), ferry.Attempts(1)), nil)
	contains(t, r.stats(q).Rule, "id")
	r.call("POST clear-rule?queue=q", "")
	equal(t, r.stats(q).Rule, "")

	r.invalid("confirm=true", "POST destroy?queue=q", "")
	r.call("POST destroy?queue=q&confirm=true", "")
	equal(t, r.call("GET stats", "").body, "[]\n")
}

func TestControlATopic(t *testing.T) {
	r := newRig(t)
	topic, group := admin.Target{Kind: admin.Topic, Name: "t"}, admin.Target{Kind: admin.Topic, Name: "t", Group: "g"}
	r.push(topic, "a", "b")
	r.call("POST seek?topic=t&group=g&to=oldest", "")
	equal(t, r.stats(group).Ready, 2)
	r.call("POST seek?topic=t&group=g&to=latest", "")
	equal(t, r.stats(group).Ready, 0)
	r.call("POST set-window?topic=t&max_age=1h&max_length=500", "")
	equal(t, as[[]admin.Stats](r.call("GET stats?topic=t", ""))[0].Window, admin.Window{MaxAge: admin.Duration(time.Hour), MaxLength: 500})
	r.refused(http.StatusConflict, "refused", "", "POST destroy?topic=t&confirm=true", "")
	r.call("POST destroy?topic=t&group=g&confirm=true", "")
	equal(t, must(r.admin.Targets(r.ctx)), []admin.Target{topic})
}

func TestSchedules(t *testing.T) {
	r := newRig(t)
	const named = "?queue=q&schedule=digest"
	list := func() []admin.Schedule { return as[[]admin.Schedule](r.call("GET schedules", "")) }
	r.invalid("", "POST set-schedule"+named+"&cron=junk", "x")
	r.call("POST set-schedule"+named+"&cron=0+7+*+*+*&zone=Europe/Oslo&overlap=true&key=k", "x")
	sc := list()[0]
	equal(t, sc, admin.Schedule{Target: q, Name: "digest", Cron: "0 7 * * *", Zone: "Europe/Oslo", Overlap: true, Job: admin.Message{Payload: "x", Key: "k"}, Next: sc.Next})
	equal(t, r.job(as[admin.Ref](r.call("POST run-schedule"+named, "")).ID).Payload, "x")
	r.call("POST pause-schedule"+named, "")
	equal(t, list()[0].Paused, true)
	r.call("POST resume-schedule"+named, "")
	equal(t, list()[0].Paused, false)
	r.call("POST remove-schedule"+named, "")
	equal(t, list(), []admin.Schedule{})
}
