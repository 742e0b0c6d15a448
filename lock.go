package ferry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Lock is held by one owner at a time, across all processes, for work outside a
// handler. It is renewed for you until Unlock. If its owner dies, it is free
// when its lease ends.
type Lock struct {
	claim  *store.Lock
	ctx    context.Context
	cancel context.CancelCauseFunc
	kept   chan struct{} // closed when renewals have stopped
}

// LockOption configures a [Lock].
type LockOption func(lease *time.Duration)

// LockLease is how long the owner may be silent before the lock is free. The default is 10 seconds.
func LockLease(d time.Duration) LockOption { return func(lease *time.Duration) { *lease = d } }

// Lock blocks until it has the named lock or ctx ends. Waiters are not served in any order.
func (c *Client) Lock(ctx context.Context, name string, options ...LockOption) (*Lock, error) {
	return c.lock(ctx, name, true, options)
}

// TryLock is [Client.Lock], but returns [ErrLocked] in place of waiting.
func (c *Client) TryLock(ctx context.Context, name string, options ...LockOption) (*Lock, error) {
	return c.lock(ctx, name, false, options)
}

func (c *Client) lock(ctx context.Context, name string, wait bool, options []LockOption) (*Lock, error) {
	lease := 10 * time.Second
	for _, option := range options {
		option(&lease)
	}
	if name == "" || lease < 100*time.Millisecond {
		return nil, fmt.Errorf("%w: a lock needs a name, and a lease of 100ms or more", ErrInvalid)
	}
	claim := c.store.NewLock(name, lease)
	var freed <-chan string
	if wait {
		var stop func()
		freed, stop = c.store.Signals.Chan(claim.Hint())
		defer stop()
	}
	for {
		since, left, err := claim.Take(ctx)
		switch {
		case err != nil:
			return nil, err
		case left == 0:
			l := &Lock{claim: claim, kept: make(chan struct{})}
			l.ctx, l.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
			go l.keep(c.store.Closed(), lease, since)
			return l, nil
		case !wait:
			return nil, fmt.Errorf("%q: %w", name, ErrLocked)
		}
		select {
		case <-freed:
		case <-time.After(left):
		case <-c.store.Closed().Done():
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// keep renews the lock, and ends its context before the lease can end.
func (l *Lock) keep(client context.Context, lease time.Duration, since time.Time) {
	defer close(l.kept)
	safe := lease * 9 / 10
	fuse := time.AfterFunc(safe-time.Since(since), func() { l.cancel(fmt.Errorf("%w: %w", ErrLeaseLost, ErrUnreachable)) })
	defer fuse.Stop()
	defer context.AfterFunc(client, func() { l.cancel(ErrClosed) })()
	for pause := lease / 3; ; {
		select {
		case <-time.After(pause):
		case <-l.ctx.Done():
			return
		}
		sent := time.Now()
		switch err := l.claim.Renew(l.ctx); {
		case err == nil:
			fuse.Reset(safe - time.Since(sent))
			pause = lease / 3
		case errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrClosed):
			l.cancel(err)
		default:
			pause = lease / 20
		}
	}
}

// Context ends when the lock is unlocked or its client closed, or before it can
// be lost; its cause is then [ErrLeaseLost]. Do the guarded work under it.
func (l *Lock) Context() context.Context { return l.ctx }

// Token tells this holding of the lock from every other. Tokens have no order, so they cannot fence.
func (l *Lock) Token() string { return l.claim.Token }

// Unlock frees the lock, if it is still this owner's. It returns [ErrLeaseLost]
// if the lock was lost before.
func (l *Lock) Unlock(ctx context.Context) error {
	l.cancel(nil)
	<-l.kept
	err := l.claim.Free(ctx)
	if cause := context.Cause(l.ctx); errors.Is(cause, ErrLeaseLost) {
		return cause
	}
	return err
}
