package engine

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Why a handler's context ends, besides store.ErrLeaseLost and store.ErrUnreachable.
// The root package documents them.
var (
	ErrTimeout   = errors.New("the job ran past its timeout")
	ErrStopping  = errors.New("the worker is stopping")
	ErrCancelled = errors.New("the job was cancelled")
)

// runContext is a handler's context. A context with a deadline costs more than
// all the rest of a short job, so the real one is made when it is first asked for.
type runContext struct {
	parent   context.Context
	deadline time.Time

	mu     sync.Mutex
	cause  error
	real   context.Context
	cancel func(error)
}

func (c *runContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *runContext) Done() <-chan struct{}       { return c.get().Done() }
func (c *runContext) Err() error                  { return c.get().Err() }
func (c *runContext) Value(key any) any           { return c.get().Value(key) }

func (c *runContext) get() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.real == nil {
		ctx, cancel := context.WithCancelCause(c.parent)
		ctx, release := context.WithDeadlineCause(ctx, c.deadline, ErrTimeout)
		c.real, c.cancel = ctx, func(cause error) {
			cancel(cause)
			release()
		}
		if c.cause != nil {
			c.cancel(c.cause)
		}
	}
	return c.real
}

// end cancels the context, and reports whether the worker had done so before.
func (c *runContext) end(cause error) (earlier bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier = c.cause != nil; !earlier {
		c.cause = cause
		if c.cancel != nil {
			c.cancel(cause)
		}
	}
	return earlier
}
