// Package engine runs handlers on the jobs of a queue, a list or a group.
//
// Each worker has one loop (loop.go) that makes all its exchanges with Redis,
// one at a time. Everything else runs only while it has something to do: the
// slots that call the handler, the guard of the lease, the sorter, the reaper
// and the watcher of a user's key.
package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// A worker that has just had a job waits for the next on a connection of its
// own, which saves a round trip. A client lends this many at most.
const blockingConnections = 16

// Client is what the workers of one client share.
type Client struct {
	Store *store.Store

	gate     gate
	blocking chan struct{}
}

// NewClient returns a Client on s.
func NewClient(s *store.Store) *Client {
	return &Client{Store: s, blocking: make(chan struct{}, blockingConnections)}
}

// Config describes one worker. Start from Defaults.
type Config struct {
	Target store.Target
	store.Terms

	// Handle runs up to BatchSize jobs, and sets the Err and Result of each.
	Handle func(ctx context.Context, jobs []*Job)
	// Derive fills in the keys that the Rule gives to a job and that it lacks.
	Derive func(content store.Content, record *store.Record) error

	Concurrency, Attempts, BatchSize int
	Timeout, Grace, BatchWait        time.Duration
	// Overrun is how long past its timeout a handler may keep a job that has no key.
	Overrun time.Duration
	Backoff func(attempt int) time.Duration

	UntilEmpty bool
	For        time.Duration

	DiscardFailures bool
	KeepDone        time.Duration
}

// Defaults returns the settings that apply when no option is given.
func Defaults() Config {
	return Config{
		Terms:       store.Terms{Lease: 10 * time.Second},
		Concurrency: 10, Attempts: 20, BatchSize: 1,
		Timeout: 30 * time.Minute, Grace: 25 * time.Second, Overrun: time.Minute,
		Backoff: doubling,
	}
}

func (c *Config) check() error {
	const year = 365 * 24 * time.Hour
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{c.Concurrency < 1, "the concurrency must be 1 or more"},
		{c.Attempts < 1, "the attempts must be 1 or more"},
		{c.BatchSize < 1, "the batch size must be 1 or more"},
		{c.Timeout <= 0, "the timeout must be above 0"},
		{c.Lease < 100*time.Millisecond, "the lease must be 100ms or more"},
		{min(c.Grace, c.BatchWait, c.For, c.KeepDone, c.ClaimAfter) < 0, "a duration is negative"},
		{max(c.Timeout, c.Lease, c.Grace, c.BatchWait, c.KeepDone) > 50*year, "a duration is above 50 years"},
		{c.Handle == nil, "the handler is nil"},
		{c.Backoff == nil, "the backoff function is nil"},
	} {
		if rule.broken {
			return fmt.Errorf("%w: %s", store.ErrInvalid, rule.text)
		}
	}
	if c.Start != "" {
		return errors.Join(c.Target.Check(), store.CheckPosition(c.Start))
	}
	return c.Target.Check()
}
