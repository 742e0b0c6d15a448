package ferry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferryq/ferry/internal/engine"
	"github.com/ferryq/ferry/internal/store"
)

// Job is what a handler is given. A test can call a handler with a plain literal.
type Job[T any] struct {
	// ID is the same at every attempt. In a group it is the ID of the entry.
	ID   string
	Data T
	// Attempt counts from 1. Crashes, stops and snoozes do not add to it.
	Attempt int
	Key     string
	Headers map[string]string
	// Progress is what this attempt or an earlier one last saved.
	Progress Progress

	held *engine.Job
}

// Progress is what a handler saves of its work, for onlookers and for its next attempt.
type Progress struct {
	// Done and Total count in any unit that the handler likes.
	Done, Total int64
	Note        string
	// Checkpoint is whatever the next attempt needs in order to resume. With
	// Note, it may be up to 1 MiB.
	Checkpoint []byte
}

// SaveProgress blocks until Redis has p. It returns [ErrLeaseLost], and saves
// nothing, if the job is no longer this worker's.
func (j *Job[T]) SaveProgress(ctx context.Context, p Progress) error {
	if j.held != nil {
		if err := j.held.SaveProgress(ctx, store.Progress(p)); err != nil {
			return err
		}
	}
	j.Progress = p
	return nil
}

// Handler does one job. With nil the job is done. An error or a panic spends an
// attempt, and the job is retried after a backoff until it has none left and is
// dead. [Permanent], [RetryAfter], [Snooze] and [Throttle] choose otherwise.
//
// [context.Cause] says why ctx has ended.
type Handler[T any] func(ctx context.Context, job *Job[T]) error

// BatchHandler does several jobs at once. Its error is the outcome of them all,
// unless it is a [BatchErrors].
type BatchHandler[T any] func(ctx context.Context, jobs []*Job[T]) error

// BatchErrors gives each job of a batch its own outcome, by its index. A job
// that has none is done.
type BatchErrors map[int]error

func (e BatchErrors) Error() string {
	if len(e) == 0 {
		return "no job of the batch failed"
	}
	first := slices.Min(slices.Collect(maps.Keys(e)))
	return fmt.Sprintf("%d jobs of the batch failed; the first: %v", len(e), e[first])
}

// Permanent makes the job dead at once, with err as its last error. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &engine.Verdict{Verb: store.Bury, Err: err}
}

// RetryAfter spends an attempt like any error, and has the next one wait for d
// in place of the backoff.
func RetryAfter(d time.Duration, err error) error {
	if err == nil {
		err = errors.New("the handler asked for a retry")
	}
	return &engine.Verdict{Verb: store.Later, Delay: d, Err: err}
}

// Snooze runs the job again after d, with no attempt spent.
func Snooze(d time.Duration) error { return &engine.Verdict{Verb: store.Later, Delay: d} }

// Throttle is for a handler that was told to slow down. It puts the job back
// with no attempt spent, and no job with the same rate key starts for d, on any
// worker. If the job has no rate key, no job at all does.
func Throttle(d time.Duration) error { return &engine.Verdict{Verb: store.Hold, Delay: d} }
