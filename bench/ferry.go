package main

import (
	"context"

	"github.com/ferryq/ferry"
)

// Ferry runs with its defaults, but for the concurrency that the load names.
var (
	ferryQueue = onFerry("Ferry", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return ferry.NewQueue[job](c, name), nil
	})
	ferryList = onFerry("Ferry list", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return ferry.NewList[job](c, name), nil
	})
	ferryTopic = onFerry("Ferry topic", func(ctx context.Context, c *ferry.Client, name string) (shape, error) {
		topic := ferry.NewTopic[job](c, name)
		group := topic.Group("bench")
		// Without a group from the start, a backlog past the replay window is trimmed.
		return topicShape{topic, group}, group.Create(ctx, ferry.Oldest)
	})
	ferryTask = onFerry("Ferry task", func(_ context.Context, c *ferry.Client, name string) (shape, error) {
		return taskShape{ferry.NewTask[job, int](c, name)}, nil
	})
)

// A shape is a queue, or anything that can be driven like one.
type shape interface {
	Push(context.Context, job, ...ferry.PushOption) (ferry.Ref, error)
	PushMany(context.Context, []job, ...ferry.PushOption) ([]ferry.Ref, error)
	Work(context.Context, ferry.Handler[job], ...ferry.WorkOption) error
}

func onFerry(name string, newShape func(ctx context.Context, c *ferry.Client, name string) (shape, error)) contender {
	return contender{name, func(ctx context.Context, url string, l load) (driver, error) {
		client, err := ferry.Open(ctx, url)
		if err != nil {
			return nil, err
		}
		d := ferryDriver{Client: client, load: l, shapes: make([]shape, l.Queues)}
		for i := range d.shapes {
			if d.shapes[i], err = newShape(ctx, client, queueName(i)); err != nil {
				client.Close()
				return nil, err
			}
		}
		return d, nil
	}}
}

type ferryDriver struct {
	*ferry.Client
	load   load
	shapes []shape
}

func (d ferryDriver) push(ctx context.Context, j job) error {
	_, err := d.shapes[j.N%len(d.shapes)].Push(ctx, j)
	return err
}

func (d ferryDriver) pushMany(ctx context.Context, jobs []job) error {
	_, err := d.shapes[jobs[0].N%len(d.shapes)].PushMany(ctx, jobs)
	return err
}

func (d ferryDriver) work(ctx context.Context, handle handler) error {
	return parallel(ctx, len(d.shapes), func(ctx context.Context, i int) error {
		return d.shapes[i].Work(ctx, func(_ context.Context, j *ferry.Job[job]) error {
			handle(j.Data)
			return nil
		}, ferry.Concurrency(d.load.handlersPerQueue()))
	})
}

// A topicShape publishes to a topic and works it as one group.
type topicShape struct {
	topic *ferry.Topic[job]
	group *ferry.Group[job]
}

func (s topicShape) Push(ctx context.Context, j job, options ...ferry.PushOption) (ferry.Ref, error) {
	return s.topic.Publish(ctx, j, options...)
}

func (s topicShape) PushMany(ctx context.Context, jobs []job, options ...ferry.PushOption) ([]ferry.Ref, error) {
	return s.topic.PublishMany(ctx, jobs, options...)
}

func (s topicShape) Work(ctx context.Context, h ferry.Handler[job], options ...ferry.WorkOption) error {
	groupOptions := make([]ferry.GroupOption, len(options))
	for i, option := range options {
		groupOptions[i] = option
	}
	return s.group.Work(ctx, h, groupOptions...)
}

// A taskShape's Push returns only with the job's result.
type taskShape struct{ *ferry.Task[job, int] }

func (s taskShape) Push(ctx context.Context, j job, options ...ferry.PushOption) (ferry.Ref, error) {
	_, err := s.Call(ctx, j, options...)
	return ferry.Ref{}, err
}

func (s taskShape) Work(ctx context.Context, h ferry.Handler[job], options ...ferry.WorkOption) error {
	return s.Task.Work(ctx, func(ctx context.Context, j *ferry.Job[job]) (int, error) {
		return j.Data.N, h(ctx, j)
	}, options...)
}
