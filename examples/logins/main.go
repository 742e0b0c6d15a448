// Logins is for cron to start each minute. It drains a list that a web application
// fills at every request, and saves one login for each user and day, in batches:
//
//	LPUSH logins '{"user":"ada","at":"2030-01-02T09:00:00Z"}'
//
// It ends when the list is empty, and within 50 seconds in any case.
package main

import (
	"context"
	"log"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/launch"
)

// Login is the JSON that the application writes.
type Login struct {
	User string    `json:"user"`
	At   time.Time `json:"at"`
}

func userAndDay(l Login) string { return l.User + " " + l.At.UTC().Format(time.DateOnly) }

func main() { launch.Main(run) }

func run(ctx context.Context, c *ferry.Client, out *log.Logger) error {
	// The window is two days, so that it outlasts its day even if a drain runs late.
	logins := ferry.NewList[Login](c, "logins", ferry.UniqueByFor(userAndDay, 48*time.Hour))
	return logins.WorkBatch(ctx, 500, 100*time.Millisecond, func(_ context.Context, jobs []*ferry.Job[Login]) error {
		for _, job := range jobs { // in place of one INSERT for the batch
			out.Printf("%s logged in at %s", job.Data.User, job.Data.At.Format(time.RFC3339))
		}
		return nil
	}, ferry.Concurrency(1), ferry.UntilEmpty(), ferry.For(50*time.Second))
}
