// Crawler visits hot routes every 3 minutes and cold ones every 10, and crawls the
// books on them. However slow the source, and however many copies of this program
// run, a book has one crawl at a time and no second one waiting.
package main

import (
	"context"
	"log"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/launch"
)

// Book is a book to crawl.
type Book struct{ ID int }

var (
	routes = map[string]time.Duration{"/bestsellers": 3 * time.Minute, "/archive": 10 * time.Minute}
	// site stands in for the source. Book 3 is on both routes.
	site = map[string][]Book{"/bestsellers": {{1}, {2}, {3}}, "/archive": {{3}, {4}}}
)

func main() {
	launch.Main(func(ctx context.Context, c *ferry.Client, out *log.Logger) error {
		return run(ctx, c, routes, func(_ context.Context, job *ferry.Job[Book]) error {
			time.Sleep(time.Second)
			out.Printf("crawled book %d", job.Data.ID)
			return nil
		})
	})
}

func run(ctx context.Context, c *ferry.Client, routes map[string]time.Duration, crawl ferry.Handler[Book]) error {
	// Unique keeps a second crawl from waiting. The key keeps one from starting
	// beside a handler that has overrun its timeout.
	id := func(b Book) string { return strconv.Itoa(b.ID) }
	books := ferry.NewQueue[Book](c, "books", ferry.UniqueBy(id), ferry.KeyBy(id))

	visits := ferry.NewQueue[string](c, "routes")
	for route, every := range routes {
		// A tick is skipped while the last one's visit is unfinished.
		if err := visits.Schedule(ctx, route, ferry.Every(every), route); err != nil {
			return err
		}
		// The first tick is a whole interval away.
		if _, err := visits.Push(ctx, route, ferry.UniqueFor(route, every)); err != nil {
			return err
		}
	}

	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error {
		return visits.Work(ctx, func(ctx context.Context, job *ferry.Job[string]) error {
			_, err := books.PushMany(ctx, site[job.Data])
			return err
		})
	})
	workers.Go(func() error { return books.Work(ctx, crawl, ferry.Timeout(time.Minute)) })
	return workers.Wait()
}
