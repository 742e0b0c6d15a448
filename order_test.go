package ferry_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

type step struct {
	Key string
	N   int
}

type stepQueue interface {
	counted
	Push(context.Context, step, ...ferry.PushOption) (ferry.Ref, error)
	Work(context.Context, ferry.Handler[step], ...ferry.WorkOption) error
	Cancel(context.Context, string) error
}

// Some pushes wait in the inlet for a worker to derive their keys, and others
// are records from the start. Half come while no worker runs.
func TestAKeyKeepsItsOrderHoweverItsJobsArePushed(t *testing.T) {
	t.Parallel()
	rule := ferry.KeyBy(func(s step) string { return s.Key })
	for name, shapes := range map[string]func(*ferry.Client, string) (unaware, aware stepQueue){
		"queue": func(c *ferry.Client, name string) (unaware, aware stepQueue) {
			return ferry.NewQueue[step](c, name), ferry.NewQueue(c, name, rule)
		},
		"list": func(c *ferry.Client, name string) (unaware, aware stepQueue) {
			return ferry.NewList[step](c, name), ferry.NewList(c, name, rule)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			unaware, q := shapes(open(t), redistest.Prefix(t))
			var mu sync.Mutex
			got, want := map[string][]int{}, map[string][]int{}
			work := func(ctx context.Context, options ...ferry.WorkOption) error {
				return q.Work(ctx, func(_ context.Context, job *ferry.Job[step]) error {
					mu.Lock()
					defer mu.Unlock()
					got[job.Key] = append(got[job.Key], job.Data.N)
					return nil
				}, options...)
			}
			redistest.Must(t, work(t.Context(), ferry.UntilEmpty())) // stores the rule

			const jobs = 2000
			random, counts, stops := rand.New(rand.NewPCG(1, 2)), ferry.Stats{}, []func() error{}
			for n := range jobs {
				for n == jobs/2 && len(stops) < 3 {
					stops = append(stops, background(t, func(ctx context.Context) error { return work(ctx) }))
				}
				s := step{fmt.Sprint("key ", random.IntN(20)), n}
				options := [][]ferry.PushOption{nil, nil, {ferry.Key(s.Key)}, {ferry.Keep(time.Hour)}, {ferry.Priority(1), ferry.Unique(fmt.Sprint(n))}}
				ref := must([]stepQueue{unaware, q}[random.IntN(2)].Push(t.Context(), s, options[random.IntN(len(options))]...))
				if n < jobs/2 && ref.ID != "" && random.IntN(10) == 0 {
					redistest.Must(t, q.Cancel(t.Context(), ref.ID))
					counts.Cancelled++
				} else {
					want[s.Key] = append(want[s.Key], n)
					counts.Done++
				}
			}
			awaitStats(t, q, counts)
			redistest.Must(t, errors.Join(stops[0](), stops[1](), stops[2]()))
			for key := range want {
				if !slices.Equal(got[key], want[key]) {
					t.Fatalf("%s ran as\n%v, want\n%v", key, got[key], want[key])
				}
			}
		})
	}
}
