package ferry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferryq/ferry/internal/engine"
	"github.com/ferryq/ferry/internal/store"
)

// runner has the methods that queues and lists share for running jobs.
type runner[T any] struct{ shape *shape[T] }

// Work runs handler on the jobs, and blocks until ctx ends and the handlers that
// run have returned. It rides out any outage of Redis, recovers the jobs of
// crashed workers, and fires schedules.
//
// It returns nil after a clean stop, an [*AbandonedError] after one that left
// jobs undone, and at start-up whatever waiting cannot fix.
func (r runner[T]) Work(ctx context.Context, handler Handler[T], options ...WorkOption) error {
	return r.shape.work(ctx, r.shape.single(handler), configure(options))
}

// WorkBatch is Work for a handler that takes up to size jobs at once. A batch
// starts when it is full, or when its first job has waited for wait.
// Concurrency counts batches, and cancelling one job interrupts its whole batch.
func (r runner[T]) WorkBatch(ctx context.Context, size int, wait time.Duration, handler BatchHandler[T], options ...WorkOption) error {
	return r.shape.workBatch(ctx, size, wait, handler, configure(options))
}

func configure[O GroupOption](options []O) engine.Config {
	config := engine.Defaults()
	for _, option := range options {
		option.applyWork(&config)
	}
	return config
}

func (s *shape[T]) work(ctx context.Context, handle func(context.Context, []*engine.Job), config engine.Config) error {
	if s.rule.err != nil {
		return s.rule.err
	}
	config.Target, config.Handle = s.target, handle
	if config.Rule = s.rule.name(); config.Rule != "" {
		config.Derive = func(content store.Content, record *store.Record) error {
			var value T
			if s.rule.needsValue() {
				if err := s.decode(content, &value); err != nil {
					return err
				}
			}
			return s.rule.derive(s.target.Kind, content, value, record)
		}
	}
	err := s.client.engine.Work(ctx, config)
	if abandoned, ok := errors.AsType[*engine.AbandonedError](err); ok {
		return (*AbandonedError)(abandoned)
	}
	return err
}

func (s *shape[T]) decode(content store.Content, into *T) error {
	if err := engine.Protect(func() error { return s.codec.decode(content, into) }); err != nil {
		return fmt.Errorf("cannot decode the payload: %w", err)
	}
	return nil
}

// open returns what the handler is given, or nil if the job is dead without it.
func (s *shape[T]) open(held *engine.Job) *Job[T] {
	known := held.Known()
	job := &Job[T]{ID: held.ID, Attempt: known.Attempt + 1, Key: known.Key, Headers: held.Content.Headers, held: held}
	if held.Progress != nil {
		job.Progress = Progress(*held.Progress)
	}
	if held.Err = Permanent(s.decode(held.Content, &job.Data)); held.Err != nil {
		return nil
	}
	return job
}

func (s *shape[T]) single(handler Handler[T]) func(context.Context, []*engine.Job) {
	if handler == nil {
		return nil
	}
	return func(ctx context.Context, held []*engine.Job) {
		job := s.open(held[0])
		switch {
		case job == nil:
		case len(s.client.middleware) == 0:
			held[0].Err = handler(ctx, job)
		default:
			held[0].Err = s.client.around(ctx, s.call(job), func(ctx context.Context) error { return handler(ctx, job) })
		}
	}
}

func (s *shape[T]) workBatch(ctx context.Context, size int, wait time.Duration, handler BatchHandler[T], config engine.Config) error {
	config.BatchSize, config.BatchWait = size, wait
	if handler == nil {
		return s.work(ctx, nil, config)
	}
	return s.work(ctx, func(ctx context.Context, all []*engine.Job) {
		jobs, held := make([]*Job[T], 0, len(all)), make([]*engine.Job, 0, len(all))
		for _, one := range all {
			if job := s.open(one); job != nil {
				jobs, held = append(jobs, job), append(held, one)
			}
		}
		if len(jobs) == 0 {
			return
		}
		err := s.client.around(ctx, s.call(jobs...), func(ctx context.Context) error { return handler(ctx, jobs) })
		each, apart := errors.AsType[BatchErrors](err)
		for i := range each {
			if i < 0 || i >= len(held) { // a failure that names no job must not pass for success
				err, apart = fmt.Errorf("BatchErrors has the index %d in a batch of %d: %w", i, len(held), each[i]), false
			}
		}
		for i, job := range held {
			if job.Err = err; apart {
				job.Err = each[i]
			}
		}
	}, config)
}

func (s *shape[T]) call(jobs ...*Job[T]) *Call {
	call := newCall(s.target, len(jobs))
	for i, job := range jobs {
		call.Jobs[i] = CallJob{ID: job.ID, Attempt: job.Attempt, Headers: job.Headers, Age: job.held.Age()}
	}
	return call
}
