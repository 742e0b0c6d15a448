package main

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"
)

// batchSize is the most jobs that one call pushes.
const batchSize = 1000

// stallLimit is how long a trial waits with no job done before it fails.
const stallLimit = time.Minute

// A trial is one run of one contender, on a server of its own. Its methods are
// the steps that measures are made of.
type trial struct {
	load
	contender contender
	scale     float64
	server    server
	driver    driver
	sample    job
	ledger    *ledger
	workers   []*worker
	took      time.Duration // How long the timed part lasted.
}

// connect opens the contender's driver, and closes the one before it.
func (t *trial) connect(ctx context.Context) error {
	fresh, err := t.contender.open(ctx, t.server.URL(), t.load)
	if err != nil {
		return err
	}
	if t.driver != nil {
		err = t.driver.Close()
	}
	t.driver = fresh
	return err
}

// timed runs the part of a trial that counts.
func (t *trial) timed(ctx context.Context, step func(context.Context) error) (err error) {
	runtime.GC()
	start := time.Now()
	pprof.Do(ctx, pprof.Labels("phase", "timed"), func(ctx context.Context) { err = step(ctx) })
	t.took = time.Since(start)
	return err
}

func (t *trial) rate() float64 { return float64(t.Jobs) / t.took.Seconds() }

func (t *trial) scaled(d time.Duration) time.Duration { return time.Duration(float64(d) * t.scale) }

func (t *trial) job(n int) job {
	j := t.sample
	j.N = n
	return j
}

// pushSingly pushes every job with a call of its own.
func (t *trial) pushSingly(ctx context.Context) error {
	var next atomic.Int64
	return parallel(ctx, t.Producers, func(ctx context.Context, _ int) error {
		for n := int(next.Add(1)) - 1; n < t.Jobs; n = int(next.Add(1)) - 1 {
			if err := t.driver.push(ctx, t.job(n)); err != nil {
				return err
			}
		}
		return nil
	})
}

// pushBatches pushes every job from one goroutine, many a call.
func (t *trial) pushBatches(ctx context.Context) error {
	batch := make([]job, 0, min(batchSize, max(1, 16<<20/t.Size)))
	for queue := range t.Queues {
		for n := queue; n < t.Jobs; n += t.Queues {
			batch = append(batch, t.job(n))
			if len(batch) < cap(batch) && n+t.Queues < t.Jobs {
				continue
			}
			if err := t.driver.pushMany(ctx, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return nil
}

func (t *trial) handle(j job) {
	t.perform(j)
	t.ledger.record(j.N)
}

// working runs a step while workers run, then stops them. The step's context
// ends if they fail.
func (t *trial) working(ctx context.Context, handle handler, step func(context.Context) error) error {
	stepCtx, abort := context.WithCancel(ctx)
	workCtx, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		var err error
		if len(t.workers) == 0 {
			err = t.driver.work(workCtx, handle)
		} else {
			err = parallel(workCtx, len(t.workers), func(ctx context.Context, i int) error {
				return t.workers[i].work(ctx, t.ledger)
			})
		}
		abort()
		stopped <- err
	}()
	err := step(stepCtx)
	stop()
	return errors.Join(<-stopped, err)
}

// drain works off the backlog. It times the workers from their start to the
// end of the last handler, and leaves out their shutdown.
func (t *trial) drain(ctx context.Context) error {
	var took time.Duration
	err := t.timed(ctx, func(ctx context.Context) error {
		start := time.Now()
		return t.working(ctx, t.handle, func(ctx context.Context) error {
			defer func() { took = time.Since(start) }()
			return t.awaitAll(ctx)
		})
	})
	t.took = took
	return err
}

// clear works off the backlog untimed, so that the ledger can vouch for it.
func (t *trial) clear(ctx context.Context) error { return t.working(ctx, t.handle, t.awaitAll) }

func (t *trial) awaitAll(ctx context.Context) error {
	for {
		before := t.ledger.distinct.Load()
		select {
		case <-t.ledger.complete:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(stallLimit):
			if t.ledger.distinct.Load() == before {
				return errors.Join(errors.New("the workers stalled"), t.ledger.check())
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
