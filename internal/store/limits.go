package store

import (
	"context"
	"fmt"
	"time"
)

// Limits hold across all workers and producers of a queue, a list or a group.
// A zero field is no limit.
type Limits struct {
	// Concurrency is how many jobs run at once.
	Concurrency int
	// KeyConcurrency is how many jobs of one key run at once. Zero means 1;
	// above that, a key's jobs start in order but overlap.
	KeyConcurrency int
	// Rate is how fast jobs start.
	Rate Rate
	// KeyRate is how fast the jobs of each rate key start.
	KeyRate Rate
	// MaxBacklog is how many jobs may wait, ready or delayed, before pushes are
	// refused. It does not apply to a group, or to a list's outside producers.
	MaxBacklog int
}

// Rate allows Count starts in each span of Per, evenly spaced.
type Rate struct {
	Count int
	Per   time.Duration
}

// maxCount bounds the numbers in meta: a script's JSON keeps 14 digits.
const maxCount int64 = 1e12

// SetLimits replaces all the limits of a target.
func (s *Store) SetLimits(ctx context.Context, t Target, l Limits) error {
	for _, n := range []int{l.Concurrency, l.KeyConcurrency, l.MaxBacklog, l.Rate.Count, l.KeyRate.Count} {
		if n < 0 || int64(n) > maxCount {
			return fmt.Errorf("%w: a limit is %d, and must be from 0, which is none, to %d", ErrInvalid, n, maxCount)
		}
	}
	for _, r := range []Rate{l.Rate, l.KeyRate} {
		if r != (Rate{}) && (r.Count == 0 || r.Per < time.Millisecond || r.Per > maxSpan) {
			return fmt.Errorf("%w: a rate needs a count, and a span of a millisecond or more", ErrInvalid)
		}
	}
	err := s.configure(ctx, t,
		"concurrency", itoa(l.Concurrency), "key_concurrency", itoa(l.KeyConcurrency), "max_backlog", itoa(l.MaxBacklog),
		"rate", itoa(l.Rate.Count), "period", itoa(millis(l.Rate.Per)),
		"key_rate", itoa(l.KeyRate.Count), "key_period", itoa(millis(l.KeyRate.Per)))
	if err != nil || l.KeyConcurrency <= 1 {
		return err
	}

	// Keys that have jobs waiting may now admit more.
	page := itoa(max(1, callRecords/l.KeyConcurrency))
	for cursor := "0"; ; {
		reply, err := s.command(ctx, "ZSCAN", s.keys(t).key("depths"), cursor, "COUNT", page)
		if err != nil {
			return err
		}
		var keys []string
		for i, key := range items(items(reply)[1]) {
			if i%2 == 0 {
				keys = append(keys, text(key))
			}
		}
		if _, err := s.call(ctx, configureScript, t, appendList([]string{"0"}, keys...)...); err != nil {
			return err
		}
		if cursor = text(items(reply)[0]); cursor == "0" {
			return nil
		}
	}
}

// Pause stops or resumes the starting of jobs.
func (s *Store) Pause(ctx context.Context, t Target, paused bool) error {
	return s.configure(ctx, t, "paused", flag(paused))
}

// ClearRule forgets the key rule, so the next worker to start sets it.
// Workers that run under the old one stop.
func (s *Store) ClearRule(ctx context.Context, t Target) error {
	return s.configure(ctx, t, "rule", "0")
}

// configure sets fields of meta, given as names and numbers in turn.
func (s *Store) configure(ctx context.Context, t Target, fields ...string) error {
	if _, err := s.call(ctx, configureScript, t, appendList(appendList(nil, fields...))...); err != nil {
		return err
	}
	_ = s.register(ctx, t) // whoever pushes or works registers it too
	return nil
}
