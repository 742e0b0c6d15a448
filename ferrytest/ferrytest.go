// Package ferrytest is for testing code that uses Ferry, with no Redis installed.
// It runs Ferry's real scripts on miniredis, inside the test's process.
package ferrytest

import (
	"context"
	"iter"
	"log/slog"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/memredis"
)

// New returns a client on an empty server of its own, so tests may run in parallel.
// Both end with the test. The client logs to the test, failed attempts included.
func New(t testing.TB, options ...ferry.ClientOption) *ferry.Client {
	t.Helper()
	url, stop, err := memredis.Start()
	if err != nil {
		t.Fatalf("ferrytest: start a server: %v", err)
	}
	t.Cleanup(stop)
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug}))
	c, err := ferry.Open(t.Context(), url, append([]ferry.ClientOption{ferry.Logger(logger)}, options...)...)
	if err != nil {
		t.Fatalf("ferrytest: open a client: %v", err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Source is a [ferry.Queue], a [ferry.Task], a [ferry.List] or a [ferry.Group].
type Source[T any] interface {
	Jobs(context.Context, ferry.State) iter.Seq2[ferry.Status[T], error]
}

// Jobs returns the jobs in the given states, with their options and errors. With
// no state it returns those that wait: the ready ones, and then the delayed.
func Jobs[T any](t testing.TB, source Source[T], states ...ferry.State) []ferry.Status[T] {
	t.Helper()
	if len(states) == 0 {
		states = []ferry.State{ferry.Ready, ferry.Delayed}
	}
	var jobs []ferry.Status[T]
	for _, state := range states {
		for job, err := range source.Jobs(t.Context(), state) {
			if err != nil {
				t.Fatalf("ferrytest: list the %s jobs: %v", state, err)
			}
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// Pushed returns the values of the jobs that wait, in the order of [Jobs].
func Pushed[T any](t testing.TB, source Source[T]) []T {
	t.Helper()
	var values []T
	for _, job := range Jobs(t, source) {
		values = append(values, job.Data)
	}
	return values
}

// Drain calls work, the Work method of a queue, a task, a list or a group, until no
// job is ready. Jobs run one at a time unless an option says otherwise. One that
// fails waits for its retry, as in production; [Advance] brings that on.
func Drain[Handler any, Option ferry.GroupOption](t testing.TB, work func(context.Context, Handler, ...Option) error, handler Handler, options ...Option) {
	t.Helper()
	defaults := []Option{any(ferry.Concurrency(1)).(Option), any(ferry.UntilEmpty()).(Option)}
	if err := work(t.Context(), handler, append(defaults, options...)...); err != nil {
		t.Fatalf("ferrytest: drain: %v", err)
	}
}

// Advance moves the client's clock for delays, retries, schedules, rates, expiry and
// unique windows on by d. Leases follow it too, so call it while no worker runs.
// Handlers' timeouts keep to real time.
func Advance(c *ferry.Client, d time.Duration) {
	// A delay is rounded up so that no job starts early, and one of exactly d must be due.
	const rounding = 2 * time.Millisecond
	bridge.Store(c).Skew(d + rounding)
}
