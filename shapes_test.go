package ferry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

type order struct {
	N    int    `json:"n"`
	User string `json:"user"`
	Note string `json:"note,omitempty"`
}

type controlled interface {
	counted
	Get(context.Context, string) (ferry.Status[order], error)
	Cancel(context.Context, string) error
}

// anyShape is a queue, a list or a group, seen alike.
type anyShape struct {
	controlled
	push func(context.Context, []order) ([]ferry.Ref, error)
	work func(context.Context, ferry.Handler[order], ...ferry.WorkOption) error
}

// eachShape runs a test on every shape that has workers. Only the workers know the rules.
func eachShape(t *testing.T, test func(*testing.T, anyShape), rules ...ferry.Rule[order]) {
	t.Parallel()
	group := func(g *ferry.Group[order], push func(context.Context, []order) ([]ferry.Ref, error)) anyShape {
		return anyShape{g, push, func(ctx context.Context, h ferry.Handler[order], options ...ferry.WorkOption) error {
			all := []ferry.GroupOption{ferry.StartAt(ferry.Oldest)}
			for _, option := range options {
				all = append(all, option)
			}
			return g.Work(ctx, h, all...)
		}}
	}
	var queueOptions []ferry.QueueOption[order]
	var listOptions []ferry.ListOption[order]
	for _, rule := range rules {
		queueOptions, listOptions = append(queueOptions, rule), append(listOptions, rule)
	}
	for kind, build := range map[string]func(c *ferry.Client, name string) anyShape{
		"queue": func(c *ferry.Client, name string) anyShape {
			q := ferry.NewQueue(c, name, queueOptions...)
			return anyShape{q, func(ctx context.Context, v []order) ([]ferry.Ref, error) {
				return ferry.NewQueue[order](c, name).PushMany(ctx, v)
			}, q.Work}
		},
		"list": func(c *ferry.Client, name string) anyShape {
			l := ferry.NewList(c, name, listOptions...)
			return anyShape{l, func(ctx context.Context, v []order) ([]ferry.Ref, error) {
				return ferry.NewList[order](c, name).PushMany(ctx, v)
			}, l.Work}
		},
		"topic": func(c *ferry.Client, name string) anyShape {
			topic := ferry.NewTopic[order](c, name)
			return group(topic.Group("g", rules...), func(ctx context.Context, v []order) ([]ferry.Ref, error) { return topic.PublishMany(ctx, v) })
		},
		"stream": func(c *ferry.Client, name string) anyShape {
			stream := ferry.NewStream[order](c, name)
			return group(stream.Group("g", rules...), stream.PublishMany)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, build(open(t), redistest.Prefix(t)))
		})
	}
}

// orders returns n of them for seven users, some with payloads too large to lie inline.
func orders(n int) []order {
	all := make([]order, n)
	for i := range all {
		all[i] = order{N: i, User: fmt.Sprint("u", i%7)}
		if i%97 == 5 {
			all[i].Note = strings.Repeat("x", 9000)
		}
	}
	return all
}

func TestEveryShapeRunsJobsInOrder(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		want := orders(3000)
		refs := must(s.push(t.Context(), want))
		var got []order
		redistest.Must(t, s.work(t.Context(), func(_ context.Context, job *ferry.Job[order]) error {
			if id := refs[job.Data.N].ID; id != "" && id != job.ID {
				t.Errorf("job %d was pushed as %s and ran as %s", job.Data.N, id, job.ID)
			}
			got = append(got, job.Data)
			return nil
		}, ferry.Concurrency(1), ferry.UntilEmpty()))
		if !slices.Equal(got, want) {
			t.Errorf("%d jobs ran, and not the %d that were pushed in their order", len(got), len(want))
		}
		awaitStats(t, s, ferry.Stats{Done: 3000})
	})
}

func TestEveryShapeRetriesAndBuries(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		background(t, func(ctx context.Context) error {
			return s.work(ctx, func(_ context.Context, job *ferry.Job[order]) error {
				if job.Attempt <= job.Data.N%4 {
					return errors.New("not yet")
				}
				return nil
			}, ferry.Attempts(3), ferry.Backoff(func(int) time.Duration { return time.Millisecond }))
		})
		must(s.push(t.Context(), orders(1000)))
		awaitStats(t, s, ferry.Stats{Done: 750, Dead: 250, Failed: 250 * (1 + 2 + 3)})
	})
}

func TestEveryShapeKeepsDerivedKeysInOrder(t *testing.T) {
	eachShape(t, func(t *testing.T, s anyShape) {
		var mu sync.Mutex
		running, next := map[string]bool{}, map[string]int{}
		handler := func(_ context.Context, job *ferry.Job[order]) error {
			mu.Lock()
			if running[job.Key] || job.Data.N/7 != next[job.Key] {
				t.Errorf("job %d of %s overlaps another or is not the next, %d", job.Data.N/7, job.Key, next[job.Key])
			}
			running[job.Key] = true
			mu.Unlock()

			mu.Lock()
			defer mu.Unlock()
			running[job.Key] = false
			if job.Data.N%10 == 0 && job.Attempt == 1 {
				return ferry.RetryAfter(time.Millisecond, errors.New("once"))
			}
			next[job.Key]++
			return nil
		}
		for range 3 {
			background(t, func(ctx context.Context) error { return s.work(ctx, handler) })
		}
		for page := range slices.Chunk(orders(1400), 100) {
			must(s.push(t.Context(), page))
		}
		awaitStats(t, s, ferry.Stats{Done: 1400, Failed: 140})
	}, ferry.KeyField[order]("user"))
}
