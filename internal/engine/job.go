package engine

import (
	"context"
	"errors"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Job is one job in a worker's hands.
type Job struct {
	*store.Job
	// Content and Progress are set before Handle is called.
	Content  store.Content
	Progress *store.Progress
	// Handle sets these.
	Err    error
	Result string

	batch *batch
	index int32

	// The worker's mu guards these.
	decided bool
	marked  bool // it has progress or an operator's order, which settling must look for
	outcome store.Outcome
}

// batch is a store.Batch that a worker holds.
type batch struct {
	*store.Batch
	worker   *worker
	identity *store.Worker
	jobs     []Job
	// received is when it came, and redisTime what Redis's clock said then.
	received  time.Time
	redisTime int64
}

var noRecord store.Record

// Known returns what is on record of the job. It must not be changed.
func (j *Job) Known() *store.Record {
	if j.Record == nil {
		return &noRecord
	}
	return j.Record
}

// Age is how long ago the job was pushed.
func (j *Job) Age() time.Duration {
	return time.Duration(j.batch.redisTime-j.Pushed)*time.Millisecond + time.Since(j.batch.received)
}

func (j *Job) expired() bool {
	expires := j.Known().Expires
	return expires > 0 && j.Age() >= time.Duration(expires-j.Pushed)*time.Millisecond
}

// SaveProgress stores the job's progress, unless the worker has lost the job.
func (j *Job) SaveProgress(ctx context.Context, p store.Progress) error {
	w := j.batch.worker
	w.mu.Lock()
	decided := j.decided
	j.marked = true
	w.mu.Unlock()
	if decided {
		return store.ErrLeaseLost
	}
	return j.batch.identity.SaveProgress(ctx, j.batch.Batch, int(j.index), p)
}

// open returns the content of a job, which may take a call to Redis.
func open(ctx context.Context, identity *store.Worker, body store.Body) (store.Content, error) {
	content, err := identity.Open(ctx, body)
	if errors.Is(err, store.ErrDamaged) {
		err = &Verdict{Verb: store.Bury, Err: err}
	}
	return content, err
}
