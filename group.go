package ferry

import (
	"context"
	"time"

	"github.com/ferryq/ferry/internal/engine"
	"github.com/ferryq/ferry/internal/store"
)

// Group is a Redis consumer group of a [Topic] or a [Stream]. It gets every
// entry at least once, as a job with all that a [Queue] gives, and shares them
// among its workers. It resumes where it was after a restart.
//
// An entry is pending in Redis until its handler returns. If the job must wait,
// for a retry or its key, Ferry keeps a copy and acknowledges the entry.
type Group[T any] struct{ control[T] }

// Work is [Queue.Work] for the group.
func (g *Group[T]) Work(ctx context.Context, handler Handler[T], options ...GroupOption) error {
	return g.shape.work(ctx, g.shape.single(handler), g.configure(options))
}

// WorkBatch is [Queue.WorkBatch] for the group.
func (g *Group[T]) WorkBatch(ctx context.Context, size int, wait time.Duration, handler BatchHandler[T], options ...GroupOption) error {
	return g.shape.workBatch(ctx, size, wait, handler, g.configure(options))
}

func (g *Group[T]) configure(options []GroupOption) engine.Config {
	config := configure(options)
	if config.Start == "" && g.shape.target.Kind == store.Topic {
		config.Start = store.Oldest
	}
	return config
}

// Create makes the group now, at a position, unless it exists. From then on
// nothing that it has yet to finish is trimmed, even if no worker runs.
func (g *Group[T]) Create(ctx context.Context, start Position) error {
	return g.place(ctx, start, false)
}

// Seek moves the group to a position, to replay entries or to pass over them.
// Jobs that it already has stay.
func (g *Group[T]) Seek(ctx context.Context, to Position) error { return g.place(ctx, to, true) }

func (g *Group[T]) place(ctx context.Context, at Position, move bool) error {
	return g.shape.client.store.PlaceGroup(ctx, g.shape.target, at.id(), move)
}

// Delete removes the group with its jobs, dead ones included. It returns
// [ErrRefused] while the group has workers.
func (g *Group[T]) Delete(ctx context.Context) error {
	return g.shape.client.store.Destroy(ctx, g.shape.target)
}
