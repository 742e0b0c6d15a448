//go:build unix

package main

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// A flow is one kind of traffic.
type flow struct {
	target store.Target
	// share is its percentage of all jobs.
	share         int
	keyed, unique bool
	delay         time.Duration
}

var flows = []flow{
	{target: store.Target{Kind: store.Queue, Name: "plain"}, share: 50},
	{target: store.Target{Kind: store.Queue, Name: "keyed"}, share: 6, keyed: true},
	{target: store.Target{Kind: store.Queue, Name: "unique"}, share: 3, unique: true},
	{target: store.Target{Kind: store.Queue, Name: "delayed"}, share: 5, delay: 300 * time.Millisecond},
	{target: store.Target{Kind: store.List, Name: "list"}, share: 15},
	{target: store.Target{Kind: store.List, Name: "keyed{list"}, share: 3, keyed: true},
	{target: store.Target{Kind: store.Topic, Name: "topic", Group: "g"}, share: 15},
	{target: store.Target{Kind: store.Stream, Name: "keyed-stream", Group: "g"}, share: 3, keyed: true},
}

// slotKey is in the flow's Cluster slot.
func (f flow) slotKey() string {
	if f.target.Kind == store.List || f.target.Kind == store.Stream {
		return f.target.Name
	}
	return fmt.Sprintf("{%s:%s}", f.target.Kind, f.target.Name)
}

// jobID is how the ledger knows a job. Each producer pushes a flow's jobs in the order of N.
type jobID struct {
	Flow     uint8
	Producer uint16
	N        uint32
}

func (id jobID) String() string {
	return fmt.Sprintf("%s/%d/%d", flows[id.Flow].target.Name, id.Producer, id.N)
}

// key is the first job with the same key.
func (id jobID) key() jobID { return jobID{id.Flow, id.Producer, id.N % 32} }

// What a job's handler does follows from its number. The moduli are prime, so every key gets its turn.
func (id jobID) failsOnce() bool { return id.N%101 == 7 }
func (id jobID) dies() bool      { return id.N%1009 == 11 }

func (id jobID) duration() time.Duration {
	switch keyed := flows[id.Flow].keyed; {
	case keyed && id.N%4001 == 1000, id.N%40009 == 5000:
		return 2 * lease // long enough for another worker to take the job
	case keyed && id.N%7 == 0, id.N%53 == 0:
		return 20 * time.Millisecond
	}
	return 0
}

// payload is a job's value.
type payload struct {
	Producer uint16 `json:"producer"`
	N        uint32 `json:"n"`
	Key      string `json:"key"`
	Filler   string `json:"filler"`
}

func (id jobID) payload() payload {
	copies := 2
	if id.N%499 == 3 {
		copies = 1000 // too large to lie inline
	}
	return payload{id.Producer, id.N, id.key().String(), strings.Repeat(id.String(), copies)}
}

// handle is a flow's shape, whichever it is.
type handle struct {
	view
	push pusher
	work func(context.Context, ferry.Handler[payload], ...ferry.WorkOption) error
}

type pusher func(context.Context, []payload) ([]ferry.Ref, error)

type view interface {
	Stats(context.Context) (ferry.Stats, error)
	Jobs(context.Context, ferry.State) iter.Seq2[ferry.Status[payload], error]
}

// open leaves the keys of a list or a group to its workers, and those of every other push to a queue.
func (f flow) open(c *ferry.Client) handle {
	name, byField := f.target.Name, ferry.KeyField[payload]("key")
	var rules []ferry.Rule[payload]
	var listOptions []ferry.ListOption[payload]
	var queueOptions []ferry.QueueOption[payload]
	if f.keyed {
		rules, listOptions, queueOptions = append(rules, byField), append(listOptions, byField), append(queueOptions, byField)
	} else if f.unique {
		queueOptions = append(queueOptions, ferry.UniqueByFor(func(p payload) string { return fmt.Sprint(p.Producer, "/", p.N) }, time.Hour))
	}

	switch f.target.Kind {
	case store.Queue:
		q := ferry.NewQueue(c, name, queueOptions...)
		if f.keyed {
			return handle{q, inTurn(with(q.PushMany), with(ferry.NewQueue[payload](c, name).PushMany)), q.Work}
		}
		return handle{q, with(q.PushMany, ferry.After(f.delay)), q.Work}
	case store.List:
		l := ferry.NewList(c, name, listOptions...)
		return handle{l, with(l.PushMany), l.Work}
	case store.Topic:
		topic := ferry.NewTopic[payload](c, name)
		return groupHandle(topic.Group(f.target.Group, rules...), with(topic.PublishMany))
	}
	stream := ferry.NewStream[payload](c, name)
	return groupHandle(stream.Group(f.target.Group, rules...), stream.PublishMany)
}

func with(push func(context.Context, []payload, ...ferry.PushOption) ([]ferry.Ref, error), options ...ferry.PushOption) pusher {
	return func(ctx context.Context, values []payload) ([]ferry.Ref, error) { return push(ctx, values, options...) }
}

func inTurn(this, next pusher) pusher {
	return func(ctx context.Context, values []payload) ([]ferry.Ref, error) {
		this, next = next, this
		return this(ctx, values)
	}
}

func groupHandle(g *ferry.Group[payload], push pusher) handle {
	return handle{g, push, func(ctx context.Context, handler ferry.Handler[payload], options ...ferry.WorkOption) error {
		all := make([]ferry.GroupOption, len(options))
		for i, option := range options {
			all[i] = option
		}
		return g.Work(ctx, handler, all...)
	}}
}
