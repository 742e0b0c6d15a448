package ferry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Task is a [Queue] whose jobs return a result of type R, which any process can
// wait for. A result is encoded as payloads are by default, may be up to 16 MiB,
// and is kept for 24 hours unless the push says [Keep].
type Task[T, R any] struct {
	producer[T]
	control[T]
	results codec[R]
}

// NewTask names a task. It shares its jobs with the Queue of the same name, whose
// pushes keep a result only if they say [Keep].
func NewTask[T, R any](c *Client, name string, options ...QueueOption[T]) *Task[T, R] {
	s := queueShape(c, name, options)
	s.keep = store.Span(24 * time.Hour)
	return &Task[T, R]{newProducer(s), control[T]{s}, chooseCodec[R](nil)}
}

// Work is [Queue.Work] for a handler that returns a result.
func (t *Task[T, R]) Work(ctx context.Context, handler func(ctx context.Context, job *Job[T]) (R, error), options ...WorkOption) error {
	if handler == nil {
		return runner[T]{t.control.shape}.Work(ctx, nil, options...)
	}
	return runner[T]{t.control.shape}.Work(ctx, func(ctx context.Context, job *Job[T]) error {
		result, err := handler(ctx, job)
		if err != nil || job.held.Known().Keep == 0 {
			return err
		}
		encoded, err := t.results.encode(result)
		if len(encoded) > store.MaxPayload {
			err = fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, store.MaxPayload)
		}
		if err != nil {
			return Permanent(fmt.Errorf("cannot store the result: %w", err))
		}
		job.held.Result = string(encoded)
		return nil
	}, options...)
}

// Wait blocks until the job has ended, through its retries and any outage, and
// returns its result. For a job that is dead, cancelled or expired it returns a
// [*JobError], and for one that is not on record [ErrNotFound].
func (t *Task[T, R]) Wait(ctx context.Context, id string) (result R, err error) {
	s := t.control.shape
	status, err := s.client.store.AwaitResult(ctx, s.target, id)
	switch {
	case err != nil:
		return result, err
	case status.State != store.Done:
		return result, &JobError{ID: id, State: State(status.State), Message: status.Record.Error}
	case status.Result == "": // or the worker was a Queue's, which gives none
		return result, nil
	}
	if err := t.results.decode(store.Content{Payload: status.Result}, &result); err != nil {
		return result, fmt.Errorf("cannot decode the result of job %s: %w", id, err)
	}
	return result, nil
}

// Call pushes a job and waits for its result. If ctx ends first, the job stays.
func (t *Task[T, R]) Call(ctx context.Context, value T, options ...PushOption) (result R, err error) {
	ref, err := t.Push(ctx, value, options...)
	if err != nil && !errors.Is(err, ErrNotReplicated) {
		return result, err
	}
	return t.Wait(ctx, ref.ID)
}
