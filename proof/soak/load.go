package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
)

// load uses every shape, under keys and unique values that never come again, so
// that anything which is not cleaned up after them piles up.
type load struct {
	client       *ferry.Client
	tasks        *errgroup.Group
	rate         int
	pushed, done atomic.Int64
}

type message struct {
	N      int    `json:"n"`
	Key    string `json:"key"`
	Filler string `json:"filler"`
}

func newMessage(n int) message {
	size := 80
	if n%100 == 0 {
		size = 10000 // too large to lie inline
	}
	return message{n, fmt.Sprint("key", n/5), strings.Repeat("x", size)}
}

// kept is how long anything is asked to stay in Redis.
const kept = 5 * time.Second

func (l *load) handle(ctx context.Context, job *ferry.Job[message]) error {
	if job.Data.N%20 == 1 && job.Attempt == 1 {
		return ferry.RetryAfter(100*time.Millisecond, job.SaveProgress(ctx, ferry.Progress{Done: 1}))
	}
	l.done.Add(1)
	return nil
}

func (l *load) start(ctx context.Context) error {
	c, byKey := l.client, ferry.KeyField[message]("key")
	plain, options := ferry.NewQueue[message](c, "plain"), ferry.NewQueue[message](c, "options")
	list, task := ferry.NewList(c, "list", byKey), ferry.NewTask[message, int](c, "task")
	topic, stream := ferry.NewTopic[message](c, "topic"), ferry.NewStream[message](c, "stream")
	channel, scheduled := ferry.NewChannel[message](c, "channel"), ferry.NewQueue[message](c, "scheduled")
	if err := errors.Join(
		topic.SetWindow(ctx, ferry.Window{MaxAge: kept}), stream.SetWindow(ctx, ferry.Window{MaxAge: kept}),
		topic.Group("g").Create(ctx, ferry.Oldest), stream.Group("g").Create(ctx, ferry.Oldest),
		scheduled.Schedule(ctx, "tick", ferry.Every(time.Second), message{}),
	); err != nil {
		return err
	}

	for _, work := range []func() error{
		func() error { return options.Work(ctx, l.handle, ferry.KeepDone(kept)) },
		func() error { return list.Work(ctx, l.handle) },
		func() error { return topic.Group("g").Work(ctx, l.handle) },
		func() error { return stream.Group("g", byKey).Work(ctx, l.handle) },
		func() error {
			return scheduled.Work(ctx, func(context.Context, *ferry.Job[message]) error { return nil })
		},
		func() error {
			return task.Work(ctx, func(ctx context.Context, job *ferry.Job[message]) (int, error) { return job.Data.N, l.handle(ctx, job) })
		},
	} {
		l.tasks.Go(work)
	}
	// These workers, subscriptions and locks come and go.
	l.every(ctx, time.Second, func(int) error { return plain.Work(ctx, l.handle, ferry.For(5*time.Second)) })
	l.every(ctx, time.Second, func(n int) error {
		return errors.Join(listenOnce(ctx, channel), lockOnce(ctx, c, fmt.Sprint("lock", n)))
	})

	push := func(percent int, send func(message) error) {
		l.every(ctx, time.Second*100/time.Duration(l.rate*percent), func(n int) error {
			l.pushed.Add(1)
			return send(newMessage(n))
		})
	}
	push(40, func(m message) error { return failure(plain.Push(ctx, m)) })
	push(15, func(m message) error {
		return failure(options.Push(ctx, m, ferry.Key(m.Key), ferry.RateKey(m.Key), ferry.UniqueFor(fmt.Sprint(m.N), kept),
			ferry.After(50*time.Millisecond), ferry.Expire(time.Hour)))
	})
	push(15, func(m message) error { return failure(list.Push(ctx, m)) })
	push(15, func(m message) error { return failure(topic.Publish(ctx, m)) })
	push(10, func(m message) error { return failure(stream.Publish(ctx, m)) })
	push(5, func(m message) error { return failure(task.Call(ctx, m, ferry.Keep(kept))) })
	return nil
}

func failure[T any](_ T, err error) error { return err }

// every calls step with 0, 1, 2 and so on, at most once a period, until ctx ends.
func (l *load) every(ctx context.Context, period time.Duration, step func(n int) error) {
	l.tasks.Go(func() error {
		ticks := time.Tick(period)
		for n := 0; ; n++ {
			if err := step(n); ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			<-ticks
		}
	})
}

func listenOnce(ctx context.Context, channel *ferry.Channel[message]) error {
	sub, err := channel.Subscribe(ctx)
	if err != nil {
		return err
	}
	defer sub.Close()
	if err := channel.Publish(ctx, message{}); err != nil {
		return err
	}
	return failure(sub.Next(ctx))
}

func lockOnce(ctx context.Context, c *ferry.Client, name string) error {
	lock, err := c.Lock(ctx, name)
	if err != nil {
		return err
	}
	return lock.Unlock(ctx)
}
