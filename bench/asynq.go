package main

import (
	"context"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

var asynqQueue = contender{"Asynq", func(_ context.Context, url string, l load) (driver, error) {
	client, err := goRedis(url, l.Server, l.amplePool())
	if err != nil {
		return nil, err
	}
	return asynqDriver{client, asynq.NewClientFromRedisClient(client), url, l}, nil
}}

type asynqDriver struct {
	redis.UniversalClient
	producer *asynq.Client
	url      string
	load     load
}

func (d asynqDriver) push(ctx context.Context, j job) error {
	_, err := d.producer.EnqueueContext(ctx, asynq.NewTask("job", j.encode()), asynq.Queue(queueName(j.N%d.load.Queues)))
	return err
}

func (d asynqDriver) pushMany(ctx context.Context, jobs []job) error { return pushEach(ctx, d, jobs) }

func (d asynqDriver) work(ctx context.Context, handle handler) error {
	queues := map[string]int{}
	for i := range d.load.Queues {
		queues[queueName(i)] = 1
	}
	// Asynq fetches one job at a time whatever its concurrency, so only the pool
	// moves its drain rate: 8 connections beat 4, 20 and one a handler.
	client, err := goRedis(d.url, d.load.Server, 8)
	if err != nil {
		return err
	}
	defer client.Close()
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency: d.load.Concurrency,
		Queues:      queues,
		// Asynq polls an empty queue, by default once a second.
		TaskCheckInterval: time.Millisecond,
		LogLevel:          asynq.ErrorLevel,
	})
	err = server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		return decodeAnd(handle, task.Payload())
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}
