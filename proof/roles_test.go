package proof

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// roles is one of everything that waits on a connection. On a Cluster, the keys
// of all but the queue and the task are in the slot of rolesKey.
type roles struct {
	each map[string]role
	task *ferry.Task[int, int]
	sent atomic.Int64
}

const rolesKey = "{roles}"

type role struct {
	send func(context.Context, int) error
	*inbox[int]
}

func startRoles(t *testing.T, c *ferry.Client) *roles {
	r := &roles{each: map[string]role{}, task: ferry.NewTask[int, int](c, "task")}
	add := func(name string, send func(context.Context, int) error, listen func(context.Context, *inbox[int]) error) {
		in := new(inbox[int])
		r.each[name] = role{send, in}
		background(t, func(ctx context.Context) error { return listen(ctx, in) })
	}
	push := func(p func(context.Context, int, ...ferry.PushOption) (ferry.Ref, error)) func(context.Context, int) error {
		return func(ctx context.Context, n int) error { _, err := p(ctx, n); return err }
	}

	queue := ferry.NewQueue[int](c, "queue")
	add("queue worker", push(queue.Push), func(ctx context.Context, in *inbox[int]) error { return queue.Work(ctx, in.handle) })

	list := ferry.NewList[int](c, rolesKey+"list")
	add("list worker", push(list.Push), func(ctx context.Context, in *inbox[int]) error { return list.Work(ctx, in.handle) })

	popped := ferry.NewList[int](c, rolesKey+"popped")
	add("Pop", push(popped.Push), func(ctx context.Context, in *inbox[int]) error {
		for {
			n, err := popped.Pop(ctx)
			if err != nil {
				return unlessDone(ctx, err)
			}
			in.seen.Store(n, nil)
		}
	})

	type entry struct{ N int }
	stream := ferry.NewStream[entry](c, rolesKey+"stream")
	publish := func(ctx context.Context, n int) error { _, err := stream.Publish(ctx, entry{n}); return err }
	add("group worker", publish, func(ctx context.Context, in *inbox[int]) error {
		return stream.Group("g").Work(ctx, func(_ context.Context, job *ferry.Job[entry]) error {
			in.seen.Store(job.Data.N, nil)
			return nil
		}, ferry.StartAt(ferry.Oldest))
	})
	add("Follow", publish, func(ctx context.Context, in *inbox[int]) error {
		for e, err := range stream.Follow(ctx, ferry.Oldest) {
			if err != nil {
				return err
			}
			in.seen.Store(e.Data.N, nil)
		}
		return nil
	})

	channel := ferry.NewChannel[int](c, "channel")
	sub := got(channel.Subscribe(t.Context()))(t)
	add("subscriber", channel.Publish, func(ctx context.Context, in *inbox[int]) error {
		defer sub.Close()
		for {
			if m, err := sub.Next(ctx); err == nil {
				in.seen.Store(m.Data, nil)
			} else if !errors.Is(err, ferry.ErrGap) {
				return unlessDone(ctx, err)
			}
		}
	})

	background(t, func(ctx context.Context) error { return r.task.Work(ctx, echo) })
	r.resume(t)
	return r
}

func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// resume waits until every role has got something that was sent after the call.
// It sends again and again, since channels and Pop may lose a message.
func (r *roles) resume(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	n, began := int(r.sent.Add(1)), time.Now()
	for name, role := range r.each {
		var err error
		if redistest.Await(name, func() bool {
			err = role.send(ctx, n)
			return role.has(n)
		}) != nil {
			t.Fatalf("the %s did not resume; the last send gave: %v", name, err)
		}
	}
	equal(t, "the task's result", got(r.task.Call(ctx, n))(t), n)
	t.Logf("every role worked within %v", time.Since(began).Round(time.Millisecond))
}
