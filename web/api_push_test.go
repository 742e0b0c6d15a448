package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

func (r *rig) pushOne(query, payload string, headers ...string) admin.Ref {
	r.t.Helper()
	return as[admin.Ref](r.call("POST push?queue=q"+query, payload, headers...))
}

func (r *rig) job(id string) admin.Job {
	r.t.Helper()
	return as[admin.Job](r.call("GET job?queue=q&id="+id, ""))
}

func TestAPayloadIsStoredByteForByte(t *testing.T) {
	r := newRig(t)
	for _, payload := range []string{"", "plain", "\uFEFF{ \"a\" : 1 }\r\n", "a=b&c=%20", "\x00\xff\xfe", strings.Repeat("é", 100_000)} {
		equal(t, string(r.job(r.pushOne("", payload).ID).Payload), payload)
	}
}

func TestOneAndManyTakeEveryOption(t *testing.T) {
	r := newRig(t)
	at := time.Date(2099, 1, 2, 3, 4, 5, 0, time.UTC)
	one := r.pushOne("&at=2099-01-02T04:04:05%2B01:00&key=k&rate_key=r&priority=-3&unique=one&keep=90&header=a=b=c&header=d=", "x")
	many := as[[]admin.Ref](r.call("POST push-many?queue=q", `[{"payload": "x", "at": "2099-01-02T03:04:05Z", "key": "k", "rate_key": "r",
		"priority": -3, "unique": "many", "keep": "1m30s", "headers": {"a": "b=c", "d": ""}}]`))
	for unique, id := range map[string]string{"one": one.ID, "many": many[0].ID} {
		got := r.job(id)
		equal(t, got, admin.Job{
			ID: id, State: ferry.Delayed, Payload: "x", Size: 1, Headers: admin.Fields{"a": "b=c", "d": ""}, Key: "k", RateKey: "r",
			Priority: -3, Unique: unique, Keep: admin.Duration(90 * time.Second), Due: at, Pushed: got.Pushed,
		})
	}

	many = as[[]admin.Ref](r.call("POST push-many?queue=q", `[{"payload": "", "delay": 60, "expire": "2h"}]`))
	for _, id := range []string{r.pushOne("&delay=1m&expire=7200", "").ID, many[0].ID} {
		got := r.job(id)
		equal(t, got.Due.Sub(got.Pushed).Round(time.Second), time.Minute)
		equal(t, got.Expires.Sub(got.Pushed).Round(time.Hour), 2*time.Hour)
	}
}

func TestUniqueValues(t *testing.T) {
	r := newRig(t)
	for query, outlivesJob := range map[string]bool{"&unique=a": false, "&unique=b&unique_for=1h": true, "&unique=c&unique_until=2099-01-01T00:00:00Z": true} {
		first := r.pushOne(query, "first")
		equal(t, r.pushOne(query, "second"), admin.Ref{ID: first.ID, Duplicate: true})
		r.call("POST cancel?queue=q&id="+first.ID, "")
		equal(t, r.pushOne(query, "third").Duplicate, outlivesJob)
	}
	r.pushOne("&unique=d&debounce=true&delay=1h", "draft")
	equal(t, r.job(r.pushOne("&unique=d&debounce=true&delay=1h", "final").ID).Payload, "final")
	equal(t, r.stats(q).Delayed, 1)
}

func TestManyTakeTextJSONAndBytes(t *testing.T) {
	r := newRig(t)
	body := "\r\n[\r\n" + `{"payload": "é"}, {"json": {"id": 9007199254740993}}, {"json": null}, {"payload": {"base64": "/wA="}}` + "\r\n]\r\n\r\n"
	want := []string{"é", `{"id": 9007199254740993}`, "null", "\xff\x00"}
	equal(t, len(as[[]admin.Ref](r.call("POST push-many?queue=q", body))), 4)
	equal(t, r.fetch("POST api/v1/push-many?queue=q", "\uFEFF"+body).status, http.StatusOK)
	equal(t, r.call("POST push-many?queue=q", "[]").body, "[]\n")
	equal(t, r.payloads(q), append(want, want...))
}

func TestABadPushIsNamedAndStoresNothing(t *testing.T) {
	r := newRig(t)
	for query, text := range map[string]string{
		"":                       "name the target",
		"queue=q&list=l":         "not both",
		"topic=t":                `no parameter "topic"`,
		"queue=q&dealy=1m":       `no parameter "dealy"`,
		"queue=q&delay=soon":     `delay is "soon"`,
		"queue=q&delay=null":     `delay is "null"`,
		"queue=q&delay=-1":       "negative",
		"queue=q&key=":           "key is empty",
		"queue=q&key=a&key=b":    "given twice",
		"queue=q&priority=1.5":   "a whole number",
		"queue=q&priority=99999": "priority",
		"queue=q&at=tomorrow":    "a time such as",
		"queue=q&header=plain":   "NAME=VALUE",
		"queue=q&unique_for=1h":  "need a unique value",
		"queue=q&rpush=true":     "only a list",
		"queue=%ff":              "UTF-8",
		"queue=q&key=100%":       "the query",
	} {
		r.invalid(text, "POST push?"+query, "x")
	}
	for body, text := range map[string]string{
		``:                                       "must be a JSON array",
		`{"payload": "a"}`:                       "must be a JSON array",
		`[{"payload": "a"}`:                      "closing bracket",
		`[{"payload": "a"}] []`:                  "closing bracket",
		`[{"payload": "a"}, {}]`:                 "message 2: give one of",
		`[{"payload": "a", "json": 1}]`:          "message 1: give one of",
		`[{"payload": {"to": "ada"}}]`:           "neither a string",
		`[{"payload": "a", "dealy": 1}]`:         `unknown field "dealy"`,
		`[{"json": 1}, {"json": 2, "keep": -1}]`: "message 2",
		"[{\"json\": 1, \"key\": \"\xff\"}]":     "not UTF-8",
		"[" + strings.Repeat(`{"json":1},`, maxMessages) + `{"json":1}]`: "up to 10000",
	} {
		r.invalid(text, "POST push-many?queue=q", body)
	}
	equal(t, must(r.admin.Targets(r.ctx)), []admin.Target{})
}

func TestAnIdempotencyKeyStoresOnce(t *testing.T) {
	r := newRig(t)
	answers := make([]answer, 8)
	var sending sync.WaitGroup
	for i := range answers {
		sending.Go(func() { answers[i] = r.fetch("POST api/v1/push?queue=q", "x", "Idempotency-Key", "one") })
	}
	sending.Wait()
	first := r.pushOne("", "x", "Idempotency-Key", "one")
	for _, got := range answers {
		equal(t, as[admin.Ref](got), first)
	}
	r.refused(http.StatusUnprocessableEntity, "key_reused", "", "POST push?queue=q", "y", "Idempotency-Key", "one")
	equal(t, r.payloads(q), []string{"x"})

	r.call("POST cancel?queue=q&id="+first.ID, "")
	equal(t, r.pushOne("", "x", "Idempotency-Key", "one"), first)
	equal(t, r.stats(q).Ready, 0)

	for line, to := range map[string]admin.Target{"POST push-many?queue=q": q, "POST publish-many?topic=t": {Kind: admin.Topic, Name: "t"}} {
		const body = `[{"json": 1}, {"json": 2}]`
		equal(t, r.call(line, body, "Idempotency-Key", "two").body, r.call(line, body, "Idempotency-Key", "two").body)
		equal(t, r.payloads(to), []string{"1", "2"})
	}
}

func TestAListKeepsItsSide(t *testing.T) {
	r := newRig(t)
	key, raw := r.prefix+"list", redistest.Raw(t, redistest.URL(t))
	r.call("POST push?rpush=true&list="+key, "a")
	r.call("POST push-many?list="+key, `[{"payload": "b"}, {"payload": "c"}]`)
	equal(t, must(raw.Do(r.ctx, raw.B().Lrange().Key(key).Start(0).Stop(-1).Build()).AsStrSlice()), []string{"a", "b", "c"})
}

func TestPublish(t *testing.T) {
	r := newRig(t)
	ref := as[admin.Ref](r.call("POST publish?topic=t&key=k&header=a=b", "one"))
	entry := as[admin.Job](r.call("GET job?topic=t&id="+ref.ID, ""))
	equal(t, []any{entry.State, entry.Payload, entry.Key, entry.Headers}, []any{admin.Published, admin.Text("one"), "k", admin.Fields{"a": "b"}})

	stream := "?stream=" + r.prefix + "stream"
	r.call("POST publish"+stream, `{"n": "1"}`)
	r.call("POST publish-many"+stream, `[{"fields": {"n": "2"}}]`)
	r.invalid("JSON object of strings", "POST publish"+stream, `{"n": 3}`)
	r.invalid("no payload, headers or options", "POST publish"+stream+"&key=k", `{"n": "4"}`)
	entries := as[admin.Page](r.call("GET jobs"+stream, "")).Jobs
	equal(t, len(entries), 2)
	equal(t, []admin.Fields{entries[0].Fields, entries[1].Fields}, []admin.Fields{{"n": "1"}, {"n": "2"}})

	listener := must(ferry.NewChannel[string](r.client, r.prefix).Subscribe(r.ctx))
	defer listener.Close()
	r.call("POST broadcast?channel="+r.prefix, "hello")
	equal(t, must(listener.Next(r.ctx)).Data, "hello")
}

func TestWaitForAResult(t *testing.T) {
	r := newRig(t)
	id := r.pushOne("&keep=1h", "ada").ID
	equal(t, as[admin.Job](r.call("GET job?queue=q&wait=0.05&id="+id, "")).State, ferry.Ready)
	r.invalid("wait must be", "GET job?queue=q&wait=1h&id="+id, "")
	r.refused(http.StatusNotFound, "not_found", "", "GET job?queue=q&wait=1m&id=missing", "")

	r.background(func(ctx context.Context) error {
		return ferry.NewTask[string, string](r.client, "q").Work(ctx, func(_ context.Context, job *ferry.Job[string]) (string, error) {
			return "hello " + job.Data, nil
		})
	})
	done := as[admin.Job](r.call("GET job?queue=q&wait=1m&id="+id, ""))
	equal(t, fmt.Sprint(done.State, ": ", done.Result), "done: hello ada")
}

func TestARefusedPushSaysWhatWasStored(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRigAt(t, server.URL(), Options{})
	r.pushOne("", "x")
	r.call("POST set-limits?queue=q&max_backlog=1", "")
	equal(t, r.refused(http.StatusTooManyRequests, "backlog", "", "POST push?queue=q", "y").Outcome, "not_stored")

	r.call("POST set-limits?queue=q&max_backlog=2000", "")
	failure := r.refused(http.StatusTooManyRequests, "backlog", "", "POST push-many?queue=q", "["+strings.Repeat(`{"json":1},`, 2999)+`{"json":1}]`)
	if stored := int64(len(failure.Stored)); stored == 0 || stored != r.stats(q).Ready-1 {
		t.Errorf("the answer names %d jobs, and %d were added", stored, r.stats(q).Ready-1)
	}

	redistest.Must(t, server.Fill())
	equal(t, r.refused(http.StatusInsufficientStorage, "full", "", "POST push?queue=other", "y").Outcome, "not_stored")
}
