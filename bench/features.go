package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ferryq/ferry"
)

// Each of these is a queue whose jobs all use one feature.
var (
	ferryKeyed = onFerry("Ferry keyed", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return ferry.NewQueue[job](c, name, ferry.KeyBy(keyOf)), nil
	})
	ferryHotKey = onFerry("Ferry hot key", func(ctx context.Context, c *ferry.Client, name string) (shape, error) {
		queue := ferry.NewQueue[job](c, name, ferry.KeyBy(keyOf))
		_, err := queue.PushMany(ctx, slices.Repeat([]job{{N: hotJob}}, 100_000))
		return hotKeyShape{queue}, err
	})
	ferryUnique = onFerry("Ferry unique", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return ferry.NewQueue[job](c, name, ferry.UniqueBy(func(j job) string { return strconv.Itoa(j.N) })), nil
	})
	ferryDelayed = onFerry("Ferry delayed", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return optionShape{ferry.NewQueue[job](c, name), func(int) ferry.PushOption { return ferry.After(time.Millisecond) }}, nil
	})
	ferryPrioritised = onFerry("Ferry prioritised", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return optionShape{ferry.NewQueue[job](c, name), func(n int) ferry.PushOption { return ferry.Priority(1 + n/batchSize%10) }}, nil
	})
	ferryRetried = onFerry("Ferry retried", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return failOnceShape{ferry.NewQueue[job](c, name)}, nil
	})
	ferryLimited = onFerry("Ferry limited", func(ctx context.Context, c *ferry.Client, name string) (shape, error) {
		queue := ferry.NewQueue[job](c, name)
		return queue, queue.SetLimits(ctx, ferry.Limits{Rate: ferry.Rate{Count: limitedRate, Per: time.Second}})
	})
)

// hotJob is the number of the jobs that wait on the hot key. Its remainder,
// and so its key, is that of no other job.
const hotJob = -1

func keyOf(j job) string { return strconv.Itoa(j.N % 1000) }

// A hotKeyShape keeps the hot key busy for as long as it works.
type hotKeyShape struct{ shape }

func (s hotKeyShape) Work(workCtx context.Context, h ferry.Handler[job], options ...ferry.WorkOption) error {
	return s.shape.Work(workCtx, func(ctx context.Context, j *ferry.Job[job]) error {
		if j.Data.N == hotJob {
			<-workCtx.Done()
			return nil
		}
		return h(ctx, j)
	}, options...)
}

// An optionShape adds to each batch an option chosen by its first job.
type optionShape struct {
	shape
	option func(n int) ferry.PushOption
}

func (s optionShape) PushMany(ctx context.Context, jobs []job, options ...ferry.PushOption) ([]ferry.Ref, error) {
	return s.shape.PushMany(ctx, jobs, append(options, s.option(jobs[0].N))...)
}

// A failOnceShape fails each job's first attempt, and retries a millisecond later.
type failOnceShape struct{ shape }

func (s failOnceShape) Work(ctx context.Context, h ferry.Handler[job], options ...ferry.WorkOption) error {
	failure := ferry.RetryAfter(time.Millisecond, errors.New("the first attempt fails"))
	return s.shape.Work(ctx, func(ctx context.Context, j *ferry.Job[job]) error {
		if j.Attempt == 1 {
			return failure
		}
		return h(ctx, j)
	}, options...)
}
