package redistest_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry/internal/redistest"
)

func proxied(t *testing.T) (*redistest.Server, *redistest.Proxy, rueidis.Client) {
	t.Helper()
	t.Parallel()
	s := redistest.Start(t)
	p := redistest.StartProxy(t, s.Addr())
	return s, p, redistest.Raw(t, p.URL())
}

func TestDropReplyLetsTheRequestRun(t *testing.T) {
	s, p, c := proxied(t)
	rule := p.DropReply(1, redistest.Containing("counter"))
	// The first try meets NOSCRIPT, which must not use up the rule.
	incr := rueidis.NewLuaScript(`return redis.call('INCR', KEYS[1])`)
	if incr.Exec(t.Context(), c, []string{"counter"}, nil).Error() == nil {
		t.Fatal("the reply arrived")
	}
	<-rule.Spent()
	wantValue(t, s.URL(), "counter", "1")
	wantValue(t, p.URL(), "counter", "1")
}

func TestHeldRequestArrivesLate(t *testing.T) {
	s, p, c := proxied(t)
	held := p.Hold(redistest.Command("set"))
	if set(t.Context(), c, "k", "late") == nil {
		t.Fatal("the held request was answered")
	}
	wantValue(t, s.URL(), "k", "")
	must(t, set(t.Context(), redistest.Raw(t, p.URL()), "k", "prompt"))
	if reply, err := held.Deliver(); reply != "+OK\r\n" || err != nil {
		t.Fatalf("Deliver = %q, %v", reply, err)
	}
	wantValue(t, s.URL(), "k", "late")
}

func TestFailKeepsPipelineOrder(t *testing.T) {
	s, p, c := proxied(t)
	seen := p.Watch(redistest.Command("INCR"))
	p.Fail(redistest.Always, redistest.Containing("bad"), "BUSY on purpose")
	incr := func(key string) rueidis.Completed { return c.B().Incr().Key(key).Build() }
	replies := c.DoMulti(t.Context(), incr("good"), incr("bad"), incr("good"))
	wantError(t, replies[1].Error(), "BUSY on purpose")
	if n, err := replies[2].AsInt64(); n != 2 || err != nil {
		t.Fatalf("the reply after the failure = %d, %v", n, err)
	}
	wantValue(t, s.URL(), "bad", "")
	if seen.Hits() != 3 {
		t.Fatalf("watched %d requests; want 3", seen.Hits())
	}
}

func TestDropMessagesSparesReplies(t *testing.T) {
	_, p, c := proxied(t)
	p.DropMessages(1, redistest.Any)
	subscriber, release := c.Dedicate()
	defer release()
	messages := make(chan string, 2)
	subscriber.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) { messages <- m.Message }})
	must(t, subscriber.Do(t.Context(), c.B().Subscribe().Channel("a", "b").Build()).Error())
	for _, text := range []string{"first", "second"} {
		must(t, c.Do(t.Context(), c.B().Publish().Channel("b").Message(text).Build()).Error())
	}
	if got := <-messages; got != "second" {
		t.Fatalf("received %q; want the second message", got)
	}
	p.Fail(1, redistest.Command("ECHO"), "BUSY in step")
	wantError(t, subscriber.Do(t.Context(), c.B().Echo().Message("x").Build()).Error(), "BUSY in step")
}

func TestCutAndRefuse(t *testing.T) {
	_, p, _ := proxied(t)
	p.Cut()
	redistest.Eventually(t, "no open links", func() bool { return p.Links() == 0 })
	wantValue(t, p.URL(), "k", "")

	p.Refuse()
	_, err := redistest.Dial(p.URL())
	wantError(t, err, "refused")
	must(t, p.Heal())
	wantValue(t, p.URL(), "k", "")
}

func TestSilenceHoldsTrafficUntilHealed(t *testing.T) {
	s, p, c := proxied(t)
	p.SilenceOpen()
	wantNoAnswer(t, c, "k", "v")
	fresh := redistest.Raw(t, p.URL())
	must(t, set(t.Context(), fresh, "other", "v"))

	p.Silence()
	wantNoAnswer(t, fresh, "other", "w")
	wantValue(t, s.URL(), "k", "")
	must(t, p.Heal())
	must(t, set(t.Context(), c, "after", "v"))
	wantValue(t, s.URL(), "k", "v")
}

func TestDelayIsPaidOnceByAPipeline(t *testing.T) {
	_, p, c := proxied(t)
	const each = 50 * time.Millisecond
	p.Delay(each, each)
	pipeline := make([]rueidis.Completed, 200)
	for i := range pipeline {
		pipeline[i] = c.B().Incr().Key("k").Build()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*each)
	defer cancel()
	start := time.Now()
	must(t, c.DoMulti(ctx, pipeline...)[len(pipeline)-1].Error())
	if took := time.Since(start); took < 2*each {
		t.Fatalf("the round trip took %v; want at least %v", took, 2*each)
	}
}
