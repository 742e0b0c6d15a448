package admin_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestPushRefusesBadMessagesWhole(t *testing.T) {
	r := newRig(t)
	for text, bad := range map[string]admin.Message{
		"negative":     {Delay: -1},
		"not both":     {Delay: 1, At: time.Now()},
		"unique value": {Debounce: true},
		"only one":     {Unique: "u", Debounce: true, UniqueFor: 1},
		"priority":     {Priority: 1001},
		"fields":       {Fields: admin.Fields{"a": "b"}},
	} {
		_, err := r.Push(r.ctx, r.queue, admin.Message{Payload: "good"}, bad)
		fails(t, err, ferry.ErrInvalid, text)
		fails(t, err, ferry.ErrNotStored, "message 2")
	}
	fails(t, errOf(r.Push(r.ctx, admin.Target{Kind: admin.Stream, Name: "s"}, admin.Message{Payload: "x"})), ferry.ErrInvalid, "fields")
	equal(t, r.stats(r.queue).Ready, 0)
}

func TestMessageJSON(t *testing.T) {
	t.Parallel()
	var m admin.Message
	redistest.Must(t, json.Unmarshal([]byte(`{"payload": {"base64": "/wA="}, "delay": "1m30s", "keep": 0.5, "headers": {"a": "b"}}`), &m))
	equal(t, m, admin.Message{Payload: "\xff\x00", Delay: admin.Duration(90 * time.Second), Keep: admin.Duration(time.Second / 2), Headers: admin.Fields{"a": "b"}})
	for _, bad := range []string{`{"payload": {"to": "ada"}}`, `{"payload": {}}`, `{"payload": 7}`, "{\"payload\": \"\xff\"}", `{"delay": "soon"}`, `{"delay": 1e30}`} {
		if json.Unmarshal([]byte(bad), &m) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestPushOnce(t *testing.T) {
	r := newRig(t)
	messages := make([]admin.Message, 600) // several calls
	for i := range messages {
		messages[i] = admin.Message{Payload: "x", Priority: 1}
	}
	messages[300] = admin.Message{Payload: admin.Text(strings.Repeat("large", 5000))}

	var racers sync.WaitGroup
	answers := make([][]admin.Ref, 4)
	for i := range answers {
		racers.Go(func() { answers[i] = must(r.PushOnce(r.ctx, r.queue, "key", messages...)) })
	}
	racers.Wait()
	equal(t, must(r.Job(r.ctx, r.queue, answers[0][300].ID)).Payload, messages[300].Payload)
	equal(t, len(r.drain()), 600)

	// A push sweeps away what has outlived its time.
	later := func(d time.Duration) {
		bridge.Store(r.client).Skew(d)
		r.push(r.queue, "sweep")
		equal(t, r.drain(), []string{"sweep"})
	}
	later(23 * time.Hour)
	for _, refs := range answers {
		equal(t, refs, must(r.PushOnce(r.ctx, r.queue, "key", messages...)))
	}
	fails(t, errOf(r.PushOnce(r.ctx, r.queue, "key", messages[1:]...)), admin.ErrKeyReused, "different request")
	later(2 * time.Hour)
	must(r.PushOnce(r.ctx, r.queue, "key", admin.Message{Payload: "anew"}))
	equal(t, r.drain(), []string{"anew"})
}

func TestPushOnceOnEveryKind(t *testing.T) {
	r := newRig(t)
	for target, m := range map[admin.Target]admin.Message{
		r.list:                         {Payload: "x"},
		{Kind: admin.Topic, Name: "t"}: {Payload: "x"},
		{Kind: admin.Stream, Name: r.prefix + "s"}: {Fields: admin.Fields{"a": "b"}},
	} {
		equal(t, must(r.PushOnce(r.ctx, target, "key", m)), must(r.PushOnce(r.ctx, target, "key", m)))
		equal(t, len(r.jobs(target, admin.Filter{})), 1)
	}
	equal(t, len(must(r.Targets(r.ctx))), 3)
}

func TestPushOnceFinishesWhatTheBacklogRefused(t *testing.T) {
	r := newRig(t)
	redistest.Must(t, r.SetLimits(r.ctx, r.queue, admin.Limits{MaxBacklog: 2}))
	messages := []admin.Message{{Payload: "a"}, {Payload: "b"}, {Payload: "c"}}
	first, err := r.PushOnce(r.ctx, r.queue, "key", messages...)
	fails(t, err, ferry.ErrBacklog, "not stored")
	equal(t, r.drain(), []string{"a", "b"})
	equal(t, must(r.PushOnce(r.ctx, r.queue, "key", messages...))[:2], first)
	equal(t, r.drain(), []string{"c"})
}

func TestLostRepliesRepeatNothing(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr())
	r := newRigAt(t, proxy.URL())
	pushed, imported := proxy.DropReply(2, redistest.Containing("pushed once")), proxy.DropReply(2, redistest.Containing("imported once"))
	must(r.PushOnce(r.ctx, r.queue, "key", admin.Message{Payload: "pushed once"}))
	must(r.Import(r.ctx, r.queue, strings.NewReader(`{"payload": "imported once", "key": "k"}`), nil))
	equal(t, pushed.Hits()+imported.Hits(), 4)
	equal(t, r.stats(r.queue).Ready, 2)
}

func TestWaitGivesTheResult(t *testing.T) {
	r := newRig(t)
	id := must(r.Push(r.ctx, r.queue, admin.Message{Payload: "hello", Keep: admin.Duration(time.Hour)}))[0].ID
	r.background(func(ctx context.Context) {
		_ = ferry.NewTask[string, string](r.client, "q").Work(ctx, func(_ context.Context, job *ferry.Job[string]) (string, error) {
			return strings.ToUpper(job.Data), nil
		})
	})
	job := must(r.Wait(r.ctx, r.queue, id))
	equal(t, []any{job.State, job.Result}, []any{ferry.Done, admin.Text("HELLO")})
	equal(t, must(r.Job(r.ctx, r.queue, id)), job)
}
