package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ferryq/ferry/internal/redistest"
)

// A measure turns a trial into one figure.
type measure struct {
	unit string
	cost bool // Less is better.
	take func(context.Context, *trial) (float64, error)
}

var (
	drainRate    = measure{"jobs/s", false, drained((*trial).rate)}
	pushRate     = measure{"jobs/s", false, pushed((*trial).pushSingly)}
	pushManyRate = measure{"jobs/s", false, pushed((*trial).pushBatches)}
	idealShare   = measure{"% of ideal", false, drained(shareOfIdeal)}
	evenness     = measure{"% of the mean", false, drained(leastShare)}
	workerMemory = measure{"MiB", true, drained(largestWorker)}
	redisCPU     = measure{"µs a job", true, takeRedisCPU}
	redisMemory  = measure{"bytes a job", true, takeRedisMemory}
	pickUp       = measure{"µs", true, latency(false)}
	roundTrip    = measure{"µs", true, latency(true)}
	recovery     = measure{"s", true, takeRecovery}
	idleCost     = measure{"requests/s", true, takeIdleCost}
	rateError    = measure{"% off", true, takeRateError}
)

// drained reads a figure from a trial that has worked off a backlog.
func drained(figure func(*trial) float64) func(context.Context, *trial) (float64, error) {
	return func(ctx context.Context, t *trial) (float64, error) {
		if err := t.pushBatches(ctx); err != nil {
			return 0, err
		}
		err := t.drain(ctx)
		return figure(t), err
	}
}

func shareOfIdeal(t *trial) float64 {
	return 100 * t.rate() * t.Handler.Seconds() / float64(t.Processes*t.Concurrency)
}

// leastShare is what the least busy process did, against the mean.
func leastShare(t *trial) float64 {
	least := t.Jobs
	for _, w := range t.workers {
		least = min(least, w.done)
	}
	return 100 * float64(least*len(t.workers)) / float64(t.Jobs)
}

func largestWorker(t *trial) (mib float64) {
	for _, w := range t.workers {
		mib = max(mib, float64(w.memory)/(1<<20))
	}
	return mib
}

func pushed(push func(*trial, context.Context) error) func(context.Context, *trial) (float64, error) {
	return func(ctx context.Context, t *trial) (float64, error) {
		if err := t.timed(ctx, func(ctx context.Context) error { return push(t, ctx) }); err != nil {
			return 0, err
		}
		return t.rate(), t.clear(ctx)
	}
}

func takeRedisCPU(ctx context.Context, t *trial) (float64, error) {
	seconds, err := t.server.growth(func() error {
		if err := t.pushSingly(ctx); err != nil {
			return err
		}
		return t.drain(ctx)
	}, "used_cpu_user", "used_cpu_sys")
	return 1e6 * seconds / float64(t.Jobs), err
}

func takeRedisMemory(ctx context.Context, t *trial) (float64, error) {
	bytes, err := t.server.growth(func() error {
		if err := t.pushSingly(ctx); err != nil {
			return err
		}
		// The buffers of the producers' connections are no cost of a job.
		return t.connect(ctx)
	}, "used_memory")
	if err != nil {
		return 0, err
	}
	return bytes / float64(t.Jobs), t.clear(ctx)
}

// latency is the median time from a push on an idle queue to its handler, or
// to the return of a push that waits for its result.
func latency(untilReturn bool) func(context.Context, *trial) (float64, error) {
	const rest = 5 * time.Millisecond // Time for the worker to go idle again.
	return func(ctx context.Context, t *trial) (float64, error) {
		handled := make(chan time.Time, t.Jobs)
		handle := func(j job) {
			handled <- time.Now()
			t.handle(j)
		}
		var samples []float64
		err := t.working(ctx, handle, func(ctx context.Context) error {
			for n := range t.Jobs {
				time.Sleep(rest)
				start := time.Now()
				if err := t.driver.push(ctx, t.job(n)); err != nil {
					return err
				}
				end := time.Now()
				select {
				case at := <-handled:
					if !untilReturn {
						end = at
					}
				case <-ctx.Done():
					return ctx.Err()
				case <-time.After(stallLimit):
					return errors.New("a job was not picked up")
				}
				samples = append(samples, 1e6*end.Sub(start).Seconds())
			}
			return t.awaitAll(ctx)
		})
		return median(samples), err
	}
}

// takeRecovery times a job from the death of its worker to its second run.
func takeRecovery(ctx context.Context, t *trial) (float64, error) {
	if err := t.pushSingly(ctx); err != nil {
		return 0, err
	}
	doomed := t.load
	doomed.Crash = true
	w, err := startWorker(t.contender, t.server.URL(), doomed)
	if err != nil {
		return 0, err
	}
	defer w.kill()
	waitCtx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	if err := w.work(waitCtx, t.ledger); w.cmd.ProcessState.Exited() {
		return 0, errors.Join(errors.New("the first worker was not killed"), err)
	}
	err = t.drain(ctx)
	return t.took.Seconds(), err
}

// takeIdleCost counts what workers send once they have run out of jobs.
func takeIdleCost(ctx context.Context, t *trial) (perSecond float64, err error) {
	if err := t.pushSingly(ctx); err != nil {
		return 0, err
	}
	err = t.working(ctx, t.handle, func(ctx context.Context) error {
		// An odd wait keeps the window's edges off the workers' round periods.
		if err := errors.Join(t.awaitAll(ctx), sleep(ctx, t.scaled(6700*time.Millisecond))); err != nil {
			return err
		}
		requests, window := t.server.proxy.Watch(redistest.Any), t.scaled(20*time.Second)
		err := sleep(ctx, window)
		perSecond = float64(requests.Hits()) / window.Seconds()
		return err
	})
	return perSecond, err
}

// limitedRate is the jobs a second that a rate-limited contender allows.
const limitedRate = 1000

// takeRateError compares the pace with the limit over the middle of a backlog
// that lasts 13 s, leaving out the opening burst.
func takeRateError(ctx context.Context, t *trial) (percent float64, err error) {
	if err := t.pushBatches(ctx); err != nil {
		return 0, err
	}
	err = t.working(ctx, t.handle, func(ctx context.Context) error {
		if err := sleep(ctx, t.scaled(time.Second)); err != nil {
			return err
		}
		before, start := t.ledger.distinct.Load(), time.Now()
		if err := sleep(ctx, t.scaled(10*time.Second)); err != nil {
			return err
		}
		pace := float64(t.ledger.distinct.Load()-before) / time.Since(start).Seconds()
		percent = 100 * math.Abs(pace/limitedRate-1)
		return t.awaitAll(ctx)
	})
	return percent, err
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
