package main

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/examples/internal/rig"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestSlowSourceCausesNoPileUp(t *testing.T) {
	r := rig.Start(t)
	const speedUp = 6000
	quick := map[string]time.Duration{}
	for route, every := range routes {
		quick[route] = every / speedUp
	}
	var running, crawled [5]atomic.Int32
	recovered := make(chan struct{})
	for range 2 {
		r.Background(func(ctx context.Context) error {
			return run(ctx, r.Client, quick, func(_ context.Context, job *ferry.Job[Book]) error {
				if running[job.Data.ID].Add(1) > 1 {
					t.Errorf("book %d has two crawls at once", job.Data.ID)
				}
				<-recovered
				crawled[job.Data.ID].Add(1)
				running[job.Data.ID].Add(-1)
				return nil
			})
		})
	}

	a := admin.New(r.Client)
	for route, every := range map[string]time.Duration{"/bestsellers": 3 * time.Minute, "/archive": 10 * time.Minute} {
		redistest.Eventually(t, "five visits to "+route, func() bool {
			schedule, err := a.Schedule(t.Context(), admin.Target{}, route)
			return err == nil && schedule.Every == admin.Duration(every/speedUp) && schedule.Fired > 5
		})
	}
	stats, err := ferry.NewQueue[Book](r.Client, "books").Stats(t.Context())
	if err != nil || stats.Ready+stats.Delayed+stats.Active != 4 {
		t.Errorf("4 books have %+v, %v", stats, err)
	}

	close(recovered)
	for id := 1; id <= 4; id++ {
		redistest.Eventually(t, "new crawls of each book", func() bool { return crawled[id].Load() > 1 })
	}
}
