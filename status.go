package ferry

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// State is where a job is in its life.
type State string

// The states. A job in one of the last five is seen only while it is kept; see [Keep] and [KeepDone].
const (
	Ready     State = "ready"     // waits for a worker, its key or a limit
	Delayed   State = "delayed"   // waits for its time, or to be retried
	Active    State = "active"    // in a worker's hands
	Dead      State = "dead"      // failed for good, and kept for an operator
	Done      State = "done"      // its handler returned nil
	Cancelled State = "cancelled" // by Cancel or an operator
	Expired   State = "expired"   // did not start within its Expire
	Discarded State = "discarded" // failed for good under DiscardFailures
	Skipped   State = "skipped"   // a worker found it to be a duplicate
)

// Status is a job as Redis has it.
type Status[T any] struct {
	ID    string
	State State
	// Data is the zero value if the payload cannot be decoded, or was not kept.
	Data     T
	Headers  map[string]string
	Key      string
	Priority int
	// Attempts counts those that have failed, and LastError tells of the last.
	Attempts  int
	LastError string
	// Progress is set by Get.
	Progress Progress
	Pushed   time.Time
	// Due is when a delayed job becomes ready.
	Due time.Time
}

// control has the methods that queues, tasks, lists and groups share for looking at jobs and steering them.
type control[T any] struct{ shape *shape[T] }

// Get finds a job by its ID, without a scan of the backlog. It returns
// [ErrNotFound] for one that has ended and is not kept.
func (c control[T]) Get(ctx context.Context, id string) (Status[T], error) {
	status, err := c.shape.client.store.Lookup(ctx, c.shape.target, id)
	if err != nil {
		return Status[T]{}, err
	}
	return c.status(ctx, status)
}

// Jobs lists the jobs in a state, a page at a time. Jobs that change state
// meanwhile may be left out.
func (c control[T]) Jobs(ctx context.Context, state State) iter.Seq2[Status[T], error] {
	return func(yield func(Status[T], error) bool) {
		for at := new(store.Cursor); at != nil; {
			page, next, err := c.shape.client.store.Scan(ctx, c.shape.target, store.State(state), *at, 256)
			if err != nil {
				yield(Status[T]{}, err)
				return
			}
			for _, job := range page {
				if State(job.State) != state {
					continue
				}
				if status, err := c.status(ctx, job); !yield(status, err) || err != nil {
					return
				}
			}
			at = next
		}
	}
}

func (c control[T]) status(ctx context.Context, job store.Status) (Status[T], error) {
	status := Status[T]{
		ID: job.ID, State: State(job.State), Key: job.Record.Key, Priority: job.Record.Priority,
		Attempts: job.Record.Attempt, LastError: job.Record.Error, Progress: Progress(job.Progress),
		Pushed: store.Time(job.Record.Pushed), Due: job.Due,
	}
	body, err := c.shape.client.store.Load(ctx, c.shape.target, job.Body)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return status, err
	}
	if content, err := body.Open(c.shape.target.Kind); err == nil {
		var data T
		if status.Headers = content.Headers; c.shape.decode(content, &data) == nil {
			status.Data = data
		}
	}
	return status, nil
}

// Cancel ends a job from any process. One that waits never runs. One that runs
// has its context cancelled, and is not retried. It returns [ErrNotFound] if
// there is no such unfinished job; a group has none for an entry it has yet to read.
func (c control[T]) Cancel(ctx context.Context, id string) error {
	effects, err := c.shape.client.store.Act(ctx, c.shape.target, store.Cancel, []string{id}, nil)
	if err == nil && !effects[0].Applied {
		return fmt.Errorf("unfinished job %q of %s: %w", id, c.shape.target, ErrNotFound)
	}
	return err
}

// Pause stops all workers from taking jobs, until Resume. Jobs that they hold run on, and pushes go on.
func (c control[T]) Pause(ctx context.Context) error {
	return c.shape.client.store.Pause(ctx, c.shape.target, true)
}

// Resume undoes Pause.
func (c control[T]) Resume(ctx context.Context) error {
	return c.shape.client.store.Pause(ctx, c.shape.target, false)
}

// Limits hold across all workers. They are stored in Redis, and can change while
// workers run. A zero field is no limit. A job that a limit holds back takes no
// slot and spends no attempt.
type Limits struct {
	// Concurrency is how many jobs run at once.
	Concurrency int
	// KeyConcurrency is how many jobs of one [Key] run at once. Zero means 1.
	KeyConcurrency int
	// Rate is how fast jobs start.
	Rate Rate
	// KeyRate is how fast the jobs of each [RateKey] start.
	KeyRate Rate
	// MaxBacklog is how many jobs may wait, ready or delayed, before a push fails
	// with [ErrBacklog]. It does not bind a topic's publishers or a list's outside producers.
	MaxBacklog int
}

// Rate allows Count starts in each span of Per, evenly spaced: 60 a minute is one a second.
type Rate struct {
	Count int
	Per   time.Duration
}

// SetLimits replaces all the limits.
func (c control[T]) SetLimits(ctx context.Context, l Limits) error {
	return c.shape.client.store.SetLimits(ctx, c.shape.target, store.Limits{
		Concurrency: l.Concurrency, KeyConcurrency: l.KeyConcurrency, MaxBacklog: l.MaxBacklog,
		Rate: store.Rate(l.Rate), KeyRate: store.Rate(l.KeyRate),
	})
}

// Stats counts jobs. The admin package has more.
type Stats struct {
	Ready, Delayed, Active, Dead int64
	// ReadyUnknown is set when a Stream's unread entries cannot be counted; Ready is then a lower bound.
	ReadyUnknown bool
	// These count from the start. Failed counts attempts, and Skipped duplicates.
	// Lost counts a Topic's entries that something else removed before the group read them.
	Done, Failed, Cancelled, Expired, Discarded, Skipped, Lost int64
	Workers                                                    int64
	Paused                                                     bool
}

// Stats returns the counts at one moment.
func (c control[T]) Stats(ctx context.Context) (Stats, error) {
	s, err := c.shape.client.store.Stats(ctx, c.shape.target)
	return Stats{
		Ready: s.Ready, Delayed: s.Delayed, Active: s.Active, Dead: s.Dead, ReadyUnknown: s.ReadyUnknown,
		Done: s.Done, Failed: s.Failed, Cancelled: s.Cancelled, Expired: s.Expired, Discarded: s.Discarded,
		Skipped: s.Skipped, Lost: s.Lost, Workers: s.Workers, Paused: s.Paused,
	}, err
}
