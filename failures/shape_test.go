//go:build unix

package failures

import (
	"context"
	"iter"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/store"
)

// shape is a queue, a list or a group, seen alike.
type shape struct {
	control
	client *ferry.Client
	store  *store.Store
	target store.Target
	group  *ferry.Group[task]

	pushMany  func(context.Context, []task, ...ferry.PushOption) ([]ferry.Ref, error)
	work      func(context.Context, ferry.Handler[task], ...ferry.WorkOption) error
	workBatch func(context.Context, int, time.Duration, ferry.BatchHandler[task], ...ferry.WorkOption) error
	schedule  func(context.Context, string, ferry.Timing, task, ...ferry.ScheduleOption) error
}

type control interface {
	Cancel(ctx context.Context, id string) error
	Jobs(context.Context, ferry.State) iter.Seq2[ferry.Status[task], error]
}

// Every shape has this name, and every group that one.
const name, groupName = "jobs", "g"

func newShape(c *ferry.Client, kind store.Kind, rules []ferry.Rule[task], codec []ferry.CodecOption[task]) *shape {
	s := &shape{client: c, store: bridge.Store(c), target: store.Target{Kind: kind, Name: name}}
	switch kind {
	case store.Queue:
		q := ferry.NewQueue(c, name, append(as[ferry.QueueOption[task]](rules), as[ferry.QueueOption[task]](codec)...)...)
		s.control, s.pushMany, s.work, s.workBatch, s.schedule = q, q.PushMany, q.Work, q.WorkBatch, q.Schedule
		return s
	case store.List:
		l := ferry.NewList(c, name, append(as[ferry.ListOption[task]](rules), as[ferry.ListOption[task]](codec)...)...)
		s.control, s.pushMany, s.work, s.workBatch, s.schedule = l, l.PushMany, l.Work, l.WorkBatch, l.Schedule
		return s
	case store.Topic:
		topic := ferry.NewTopic(c, name, codec...)
		s.group, s.pushMany = topic.Group(groupName, rules...), topic.PublishMany
	case store.Stream:
		stream := ferry.NewStream[task](c, name)
		s.group = stream.Group(groupName, rules...)
		s.pushMany = func(ctx context.Context, tasks []task, _ ...ferry.PushOption) ([]ferry.Ref, error) {
			return stream.PublishMany(ctx, tasks)
		}
	}
	s.control, s.target.Group = s.group, groupName
	s.work = func(ctx context.Context, h ferry.Handler[task], options ...ferry.WorkOption) error {
		return s.group.Work(ctx, h, as[ferry.GroupOption](options)...)
	}
	s.workBatch = func(ctx context.Context, size int, wait time.Duration, h ferry.BatchHandler[task], options ...ferry.WorkOption) error {
		return s.group.WorkBatch(ctx, size, wait, h, as[ferry.GroupOption](options)...)
	}
	return s
}

// source is the key of the list or the stream.
func (s *shape) source() string {
	if s.target.Kind == store.Topic {
		return "ferry:{topic:" + name + "}:entries"
	}
	return name
}

func as[Interface, T any](values []T) (all []Interface) {
	for _, value := range values {
		all = append(all, any(value).(Interface))
	}
	return all
}
