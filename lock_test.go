package ferry_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

// rivals returns two clients that share their locks.
func rivals(t *testing.T) (a, b *ferry.Client) {
	prefix := redistest.Prefix(t)
	return openAt(t, redistest.URL(t), prefix), openAt(t, redistest.URL(t), prefix)
}

func wantLocked(t *testing.T, c *ferry.Client) {
	t.Helper()
	if _, err := c.TryLock(t.Context(), "report"); !errors.Is(err, ferry.ErrLocked) {
		t.Fatalf("TryLock returned %v", err)
	}
}

func TestLockHasOneOwner(t *testing.T) {
	t.Parallel()
	a, b := rivals(t)
	first := must(a.TryLock(t.Context(), "report"))
	wantLocked(t, a)
	wantLocked(t, b)
	redistest.Must(t, must(b.TryLock(t.Context(), "{another}")).Unlock(t.Context()))
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := b.Lock(brief, "report"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Lock returned %v", err)
	}

	redistest.Must(t, first.Unlock(t.Context()))
	second := must(b.TryLock(t.Context(), "report"))
	if first.Context().Err() == nil || second.Context().Err() != nil || first.Token() == second.Token() {
		t.Errorf("the owners are %s (%v) and %s (%v)", first.Token(), first.Context().Err(), second.Token(), second.Context().Err())
	}
	redistest.Must(t, first.Unlock(t.Context()))
	wantLocked(t, a)
	redistest.Must(t, second.Unlock(t.Context()))
}

func TestLockWaitersTakeTurns(t *testing.T) {
	t.Parallel()
	a, b := rivals(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var inside atomic.Int32
	var waiters sync.WaitGroup
	for _, c := range []*ferry.Client{a, b, a, b} {
		waiters.Go(func() {
			for range 20 {
				lock, err := c.Lock(ctx, "report", ferry.LockLease(time.Hour)) // so only being woken will do
				if err != nil {
					t.Error(err)
					return
				}
				if inside.Add(1) > 1 {
					t.Error("the lock has two owners")
				}
				time.Sleep(time.Millisecond)
				inside.Add(-1)
				if err := lock.Unlock(ctx); err != nil {
					t.Error(err)
				}
			}
		})
	}
	waiters.Wait()
}

func TestLockIsRenewedUntilItsOwnerDies(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	a, b := rivals(t)
	ctx, cancel := context.WithCancel(t.Context())
	first := must(a.Lock(ctx, "report", ferry.LockLease(lease)))
	cancel() // it bounded only the wait
	time.Sleep(2 * lease)
	wantLocked(t, b)

	redistest.Must(t, a.Close())
	second := must(b.Lock(t.Context(), "report"))
	if first.Context().Err() == nil {
		t.Error("the first owner's context is still live")
	}
	redistest.Must(t, second.Unlock(t.Context()))
}

func TestLockThatIsLostEndsItsContext(t *testing.T) {
	t.Parallel()
	a, b := rivals(t)
	first := must(a.Lock(t.Context(), "report", ferry.LockLease(time.Second)))
	bridge.Store(b).Skew(time.Hour)
	second := must(b.TryLock(t.Context(), "report"))
	receive(t, first.Context().Done())
	if cause, err := context.Cause(first.Context()), first.Unlock(t.Context()); !errors.Is(cause, ferry.ErrLeaseLost) || !errors.Is(err, ferry.ErrLeaseLost) {
		t.Errorf("the context ended with %v, and Unlock returned %v", cause, err)
	}
	wantLocked(t, b)
	redistest.Must(t, second.Unlock(t.Context()))
}

func TestLockNeedsANameAndALease(t *testing.T) {
	t.Parallel()
	for name, lease := range map[string]time.Duration{"": time.Second, "report": 0} {
		if _, err := open(t).TryLock(t.Context(), name, ferry.LockLease(lease)); !errors.Is(err, ferry.ErrInvalid) {
			t.Errorf("%q for %v gave %v", name, lease, err)
		}
	}
}

func TestLockWaiterEndsWithItsClient(t *testing.T) {
	t.Parallel()
	owner, waiter := rivals(t)
	lock := must(owner.Lock(t.Context(), "report", ferry.LockLease(time.Hour)))
	defer time.AfterFunc(200*time.Millisecond, func() { _ = waiter.Close() }).Stop()
	if _, err := waiter.Lock(bounded(t), "report"); !errors.Is(err, ferry.ErrClosed) {
		t.Errorf("Lock returned %v", err)
	}
	redistest.Must(t, lock.Unlock(t.Context()))
}

func TestLockEndsWithItsClient(t *testing.T) {
	t.Parallel()
	c := open(t)
	lock := must(c.Lock(t.Context(), "report", ferry.LockLease(time.Hour)))
	redistest.Must(t, c.Close())
	receive(t, lock.Context().Done())
	if cause := context.Cause(lock.Context()); !errors.Is(cause, ferry.ErrClosed) {
		t.Errorf("the context ended with %v", cause)
	}
}
