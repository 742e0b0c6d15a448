package main

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// A contender is one way to queue jobs.
type contender struct {
	name string
	open func(ctx context.Context, url string, l load) (driver, error)
}

// A driver is a contender connected to a server. Job N belongs to queue
// N % load.Queues.
type driver interface {
	push(ctx context.Context, j job) error
	// pushMany stores jobs of one queue in the fastest way on offer.
	pushMany(ctx context.Context, jobs []job) error
	// work serves every queue until the context ends.
	work(ctx context.Context, handle handler) error
	Close() error
}

type handler func(job)

func queueName(i int) string { return "jobs" + strconv.Itoa(i) }

// parallel runs n calls at once and stops them all at the first error.
func parallel(ctx context.Context, n int, call func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error { return call(ctx, i) })
	}
	return group.Wait()
}

// pushEach is pushMany for a driver that has no call for batches.
func pushEach(ctx context.Context, d driver, jobs []job) error {
	const callers = 16
	return parallel(ctx, callers, func(ctx context.Context, first int) error {
		for i := first; i < len(jobs); i += callers {
			if err := d.push(ctx, jobs[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// goRedis connects a peer.
func goRedis(url string, kind serverKind, pool int) (redis.UniversalClient, error) {
	if kind == cluster {
		option, err := redis.ParseClusterURL(url)
		if err != nil {
			return nil, err
		}
		option.PoolSize = pool
		return redis.NewClusterClient(option), nil
	}
	option, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	option.PoolSize = pool
	return redis.NewClient(option), nil
}
