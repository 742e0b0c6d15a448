package ferry_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func subscribeTo[T any](t *testing.T, channel *ferry.Channel[T], more ...ferry.Source[T]) *ferry.Subscription[T] {
	t.Helper()
	sub, err := channel.Subscribe(t.Context(), more...)
	redistest.Must(t, err)
	t.Cleanup(sub.Close)
	return sub
}

func nextMessage[T any](t *testing.T, sub *ferry.Subscription[T]) (ferry.Message[T], error) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	return sub.Next(ctx)
}

func TestChannelReachesWhoeverListensOnceSubscribed(t *testing.T) {
	t.Parallel()
	channel := ferry.NewChannel[int](open(t), redistest.Prefix(t))
	var subs []*ferry.Subscription[int]
	for n := range 10 {
		subs = append(subs, subscribeTo(t, channel))
		redistest.Must(t, channel.Publish(t.Context(), n))
		for i, sub := range subs {
			if message, err := nextMessage(t, sub); message.Data != n || err != nil {
				t.Fatalf("subscriber %d got %v and %v, want %d", i, message, err, n)
			}
		}
	}
}

func TestChannelsAndPatternsHaveTheirPlainNames(t *testing.T) {
	t.Parallel()
	c, p, raw := open(t), redistest.Prefix(t), redistest.Raw(t, redistest.URL(t))
	sub := subscribeTo(t, ferry.NewChannel[string](c, p+".a"), ferry.NewChannel[string](c, p+".b*"), ferry.NewPattern[string](c, p+".alerts.*"))
	for _, want := range []ferry.Message[string]{
		{Channel: p + ".a", Data: "\xff"}, {Channel: p + ".b*"}, {Channel: p + ".alerts.eu", Pattern: p + ".alerts.*", Data: "fire"},
	} {
		for _, channel := range []string{p + ".bystander", want.Channel} {
			redistest.Must(t, raw.Do(t.Context(), raw.B().Publish().Channel(channel).Message(want.Data).Build()).Error())
		}
		if got, err := nextMessage(t, sub); got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestChannelGoesOnPastABadMessage(t *testing.T) {
	t.Parallel()
	c, name := open(t), redistest.Prefix(t)
	sub := subscribeTo(t, ferry.NewChannel[int](c, name))
	redistest.Must(t, ferry.NewChannel[string](c, name).Publish(t.Context(), "one"))
	if message, err := nextMessage(t, sub); err == nil || message.Channel != name {
		t.Errorf("got %v and %v", message, err)
	}
	redistest.Must(t, ferry.NewChannel[string](c, name).Publish(t.Context(), "2"))
	if message, err := nextMessage(t, sub); err != nil || message.Data != 2 {
		t.Errorf("got %v and %v", message, err)
	}
}

func TestSlowSubscriberGetsAGapAndStallsNothing(t *testing.T) {
	t.Parallel()
	channel := ferry.NewChannel[string](open(t), redistest.Prefix(t))
	slow, quick := subscribeTo(t, channel), subscribeTo(t, channel)
	const kept = 64
	mebibyte := strings.Repeat("x", 1<<20)
	for range kept + 16 { // the slow one's connection may be some way behind
		redistest.Must(t, channel.Publish(t.Context(), mebibyte))
		must(nextMessage(t, quick))
	}
	for range kept {
		must(nextMessage(t, slow))
	}
	if _, err := nextMessage(t, slow); !errors.Is(err, ferry.ErrGap) {
		t.Errorf("after %d MiB came %v, want a gap", kept, err)
	}
	redistest.Must(t, channel.Publish(t.Context(), "back"))
	for must(nextMessage(t, slow)).Data != "back" {
		t.Log("a message was still on its way when there was room again")
	}
}

func TestSubscriptionEnds(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"Close", "its context", "the client's Close"} {
		c := open(t)
		ctx, cancel := context.WithCancel(t.Context())
		sub := must(ferry.NewChannel[int](c, redistest.Prefix(t)).Subscribe(ctx))
		map[string]func(){"Close": sub.Close, "its context": cancel, "the client's Close": func() { _ = c.Close() }}[by]()
		if _, err := nextMessage(t, sub); !errors.Is(err, ferry.ErrClosed) {
			t.Errorf("after %s, Next returned %v", by, err)
		}
		cancel()
		sub.Close()
	}
}
