package main

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// loop is the reliable queue that people write by hand: LPUSH, BRPOPLPUSH to a
// backup list, and LREM when the job is done.
var loop = contender{"loop", func(_ context.Context, url string, l load) (driver, error) {
	return openLoop(url, l)
}}

// bareLPush is the floor for storing a batch: one LPUSH of many values.
var bareLPush = contender{"bare LPUSH", func(_ context.Context, url string, l load) (driver, error) {
	d, err := openLoop(url, l)
	return bareDriver{d}, err
}}

type loopDriver struct {
	redis.UniversalClient
	load load
	keys []string
}

func openLoop(url string, l load) (loopDriver, error) {
	client, err := goRedis(url, l.Server, l.amplePool())
	d := loopDriver{UniversalClient: client, load: l}
	for i := range l.Queues {
		d.keys = append(d.keys, "{"+queueName(i)+"}")
	}
	return d, err
}

func (d loopDriver) key(n int) string { return d.keys[n%len(d.keys)] }

func (d loopDriver) push(ctx context.Context, j job) error {
	return d.LPush(ctx, d.key(j.N), j.encode()).Err()
}

func (d loopDriver) pushMany(ctx context.Context, jobs []job) error {
	values := make([]any, len(jobs))
	for i, j := range jobs {
		values[i] = j.encode()
	}
	return d.LPush(ctx, d.key(jobs[0].N), values...).Err()
}

func (d loopDriver) work(ctx context.Context, handle handler) error {
	return parallel(ctx, d.load.Queues*d.load.handlersPerQueue(), func(ctx context.Context, i int) error {
		key := d.key(i)
		backup := key + ":backup"
		for ctx.Err() == nil {
			data, err := d.BRPopLPush(context.Background(), key, backup, time.Second).Bytes()
			if errors.Is(err, redis.Nil) {
				continue
			} else if err != nil {
				return err
			}
			if err := decodeAnd(handle, data); err != nil {
				return err
			}
			if err := d.LRem(context.Background(), backup, 1, data).Err(); err != nil {
				return err
			}
		}
		return nil
	})
}

// A bareDriver empties its list in bulk, only so that its pushes are checked.
type bareDriver struct{ loopDriver }

func (d bareDriver) work(ctx context.Context, handle handler) error {
	for {
		values, err := d.RPopCount(ctx, d.key(0), 1000).Result()
		if errors.Is(err, redis.Nil) || ctx.Err() != nil {
			<-ctx.Done()
			return nil
		} else if err != nil {
			return err
		}
		for _, value := range values {
			if err := decodeAnd(handle, []byte(value)); err != nil {
				return err
			}
		}
	}
}
