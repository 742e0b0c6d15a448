package store

import (
	"context"
	"time"
)

// Lock is one claim on a named lock.
type Lock struct {
	// Token tells this claim from every other.
	Token string

	store *Store
	key   string
	lease time.Duration
}

// NewLock names a claim. It does not take the lock.
func (s *Store) NewLock(name string, lease time.Duration) *Lock {
	return &Lock{Token: s.newID(), store: s, key: s.lockKey(name), lease: lease}
}

// Hint names the signal that the lock was freed.
func (l *Lock) Hint() string { return l.key }

func (l *Lock) run(ctx context.Context, action string) (int64, error) {
	s := l.store
	return asInt(s.eval(ctx, invocation{lockScript, []string{l.key},
		[]string{itoa(s.skew.Load()), action, l.Token, itoa(millis(l.lease)), s.signalChannel()}}))
}

// Take returns when the lease of the lock began, or else how long the other owner's has left.
func (l *Lock) Take(ctx context.Context) (since time.Time, left time.Duration, err error) {
	ms, err := patiently(ctx, l.store, func() (int64, error) {
		since = time.Now()
		return l.run(ctx, "take")
	})
	return since, time.Duration(ms) * time.Millisecond, err
}

// Renew makes one attempt to extend the lease. It returns ErrLeaseLost if another has had the lock.
func (l *Lock) Renew(ctx context.Context) error {
	n, err := l.run(ctx, "renew")
	if n != 0 {
		return ErrLeaseLost
	}
	return err
}

// Free gives the lock up, if this claim has it.
func (l *Lock) Free(ctx context.Context) error {
	_, err := patiently(ctx, l.store, func() (int64, error) { return l.run(ctx, "free") })
	return err
}
