package ferry

import (
	"time"

	"github.com/ferryq/ferry/internal/engine"
)

// WorkOption configures any worker.
type WorkOption func(*engine.Config)

func (o WorkOption) applyWork(c *engine.Config) { o(c) }

// GroupOption configures a worker of a [Group]: any [WorkOption], [StartAt] or [ClaimAfter].
type GroupOption interface{ applyWork(*engine.Config) }

// Concurrency is how many handlers the worker runs at once. The default is 10.
func Concurrency(n int) WorkOption { return func(c *engine.Config) { c.Concurrency = n } }

// Attempts is how often a job may fail before it is dead. The default, 20, rides
// out a night's outage with the default backoff.
func Attempts(n int) WorkOption { return func(c *engine.Config) { c.Attempts = n } }

// Backoff says how long a job waits after the given attempt has failed. By
// default it doubles from 1 second to 1 hour, with jitter.
func Backoff(wait func(attempt int) time.Duration) WorkOption {
	return func(c *engine.Config) { c.Backoff = wait }
}

// Timeout ends a handler's context after d. The default is 30 minutes.
//
// A handler that runs on keeps its slot and shows as stuck. A minute later its
// job is failed, unless it has a key: then it is held until the handler returns
// or an operator frees the key.
func Timeout(d time.Duration) WorkOption { return func(c *engine.Config) { c.Timeout = d } }

// Lease is how long a worker may be silent before it counts as crashed. It is
// renewed for you, so it does not limit how long a job runs. The default is 10
// seconds, and jobs run again within about 3 more.
func Lease(d time.Duration) WorkOption { return func(c *engine.Config) { c.Lease = d } }

// Grace is how long a stop waits for handlers before it cancels them and hands
// their jobs back. Work returns within 2 seconds more. The default, 25 seconds,
// fits in the 30 that Kubernetes allows.
func Grace(d time.Duration) WorkOption { return func(c *engine.Config) { c.Grace = d } }

// UntilEmpty stops the worker once no job is ready or active, on any worker. It
// waits for the jobs of crashed workers, and not for those that are due later or
// paused. It returns an error if it cannot reach Redis in its first 15 seconds.
func UntilEmpty() WorkOption { return func(c *engine.Config) { c.UntilEmpty = true } }

// For makes Work return within d. That includes the grace, which is cut to a
// fifth of d. It returns an error if it never reached Redis.
func For(d time.Duration) WorkOption { return func(c *engine.Config) { c.For = d } }

// DiscardFailures drops the jobs that would be dead, and counts them as
// discarded. By default dead jobs stay until someone retries or deletes them.
func DiscardFailures() WorkOption { return func(c *engine.Config) { c.DiscardFailures = true } }

// KeepDone keeps each job that the worker finishes, with its payload, for d.
// By default a done job is only counted.
func KeepDone(d time.Duration) WorkOption { return func(c *engine.Config) { c.KeepDone = d } }

// StartAt is where the group starts if it does not exist. The default for a
// [Topic] is [Oldest]. On a [Stream] a missing group is otherwise an error, so
// that a mistyped name does not replay someone else's stream.
func StartAt(position Position) GroupOption {
	return WorkOption(func(c *engine.Config) { c.Start = position.id() })
}

// ClaimAfter takes over entries that a consumer outside Ferry has left pending
// for d. By default they are left alone.
func ClaimAfter(d time.Duration) GroupOption {
	return WorkOption(func(c *engine.Config) { c.ClaimAfter = d })
}
