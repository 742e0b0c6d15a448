// Quickstart pushes one job, then works on its queue until Ctrl-C.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/ferryq/ferry"
)

type email struct{ To string }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c, err := ferry.Open(ctx, cmp.Or(os.Getenv("FERRY_URL"), "redis://localhost:6379"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	emails := ferry.NewQueue[email](c, "emails")
	if _, err := emails.Push(ctx, email{To: "ada@example.com"}); err != nil {
		log.Fatal(err)
	}
	err = emails.Work(ctx, func(ctx context.Context, job *ferry.Job[email]) error {
		fmt.Println("sending to", job.Data.To)
		return nil // an error or a panic is retried
	})
	if err != nil {
		log.Fatal(err)
	}
}
