package admin

import (
	"context"
	"errors"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Maintain fires every schedule as it falls due, and trims topics and streams to
// their windows, until ctx ends or the client is closed. Workers do both for their
// own targets, so it is for those that have none. Any number may run at once.
// It logs failures and carries on.
func (a *Admin) Maintain(ctx context.Context) {
	const lookEvery, trimEvery = time.Second, 30 * time.Second
	defer a.store.LogOutages()()
	for trimAt, quietUntil := time.Now(), time.Now(); ; {
		wait, err := a.fireDue(ctx, lookEvery)
		if time.Now().After(trimAt) {
			err, trimAt = errors.Join(err, a.trimLogs(ctx)), time.Now().Add(trimEvery)
		}
		if err != nil && ctx.Err() == nil && !store.Passing(err) && time.Now().After(quietUntil) {
			a.store.Log.Warn("cannot fire a schedule or trim a log", "error", err)
			quietUntil = time.Now().Add(trimEvery)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		case <-a.store.Closed().Done():
			return
		}
	}
}

// fireDue returns how long it is, up to longest, until the next tick.
func (a *Admin) fireDue(ctx context.Context, longest time.Duration) (time.Duration, error) {
	targets, err := a.store.Scheduled(ctx)
	wake, failures := time.Now().Add(longest), []error{err}
	for _, t := range targets {
		wait, err := a.fire(ctx, t)
		if failures = append(failures, err); err == nil && wait < time.Until(wake) {
			wake = time.Now().Add(wait)
		}
	}
	return time.Until(wake), errors.Join(failures...)
}

// fire returns how long the target can be left alone.
func (a *Admin) fire(ctx context.Context, t store.Target) (time.Duration, error) {
	next, err := a.store.NextTick(ctx, t)
	if next.IsZero() {
		return time.Hour, err
	}
	now, err := a.store.Now(ctx, t)
	if err != nil || next.After(now) {
		return next.Sub(now), err
	}
	return time.Millisecond, a.store.FireSchedules(ctx, t, now)
}

func (a *Admin) trimLogs(ctx context.Context) error {
	targets, err := a.Targets(ctx)
	failures := []error{err}
	for _, t := range targets {
		if !t.HasJobs() {
			_, err := a.store.Trim(ctx, t.stored(), false)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// Health says whether Redis answers.
type Health struct {
	OK bool `json:"ok"`
	// Error says why not.
	Error string `json:"error,omitempty"`
	// LastSuccess is when a call of this client last succeeded.
	LastSuccess time.Time `json:"last_success,omitzero"`
}

// Health is good if the client's latest call succeeded, within the last 10 seconds.
// Failing that it asks Redis, for up to 2 seconds, so an idle client is not unhealthy.
func (a *Admin) Health(ctx context.Context) Health {
	var err error
	if known := a.store.Health(); known.Err != nil || time.Since(known.LastSuccess) > 10*time.Second {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if err = a.store.Ping(ctx); errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("no answer from Redis within 2 seconds")
		}
	}
	health := Health{OK: err == nil, LastSuccess: a.store.Health().LastSuccess.UTC()}
	if err != nil {
		health.Error = err.Error()
	}
	return health
}
