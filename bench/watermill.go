package main

import (
	"context"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"
)

var watermillStream = contender{"Watermill", func(_ context.Context, url string, l load) (driver, error) {
	client, err := goRedis(url, l.Server, l.amplePool())
	if err != nil {
		return nil, err
	}
	publisher, err := redisstream.NewPublisher(redisstream.PublisherConfig{Client: client}, nil)
	return watermillDriver{publisher, client, l}, err
}}

type watermillDriver struct {
	*redisstream.Publisher
	client redis.UniversalClient
	load   load
}

func (d watermillDriver) push(_ context.Context, j job) error {
	return d.Publish(queueName(0), message.NewMessage(watermill.NewUUID(), j.encode()))
}

func (d watermillDriver) pushMany(ctx context.Context, jobs []job) error {
	return pushEach(ctx, d, jobs)
}

// work runs a subscriber for each handler, since one subscriber delivers one
// message at a time.
func (d watermillDriver) work(ctx context.Context, handle handler) error {
	return parallel(ctx, d.load.Concurrency, func(ctx context.Context, _ int) error {
		subscriber, err := redisstream.NewSubscriber(redisstream.SubscriberConfig{
			Client:                        d.client,
			ConsumerGroup:                 "bench",
			DisableIndefiniteInitialBlock: true,
		}, nil)
		if err != nil {
			return err
		}
		messages, err := subscriber.Subscribe(ctx, queueName(0))
		if ctx.Err() != nil {
			return nil // The others finished before this one began.
		} else if err != nil {
			return err
		}
		for m := range messages {
			if err := decodeAnd(handle, m.Payload); err != nil {
				return err
			}
			m.Ack()
		}
		return nil
	})
}
