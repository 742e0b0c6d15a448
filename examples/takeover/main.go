// Takeover replaces the consumer of a list whose producer, in Java, stays as it is:
//
//	jedis.lpush("book.tasks", "{\"bookId\":9007199254740993,\"action\":\"index\"}");
//
// The old consumer moved each value to a backup list with BRPOPLPUSH. Stop it first.
package main

import (
	"context"
	"log"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/examples/internal/launch"
)

// Task is the JSON that the producer writes.
type Task struct {
	BookID int64  `json:"bookId"`
	Action string `json:"action"`
}

func main() { launch.Main(run) }

func run(ctx context.Context, c *ferry.Client, out *log.Logger) error {
	target := admin.Target{Kind: admin.List, Name: "book.tasks"}
	stranded, err := admin.New(c).ImportList(ctx, target, "book.tasks.backup", ferry.Ready)
	if err != nil {
		return err
	}
	out.Printf("took %d values from the old backup; waiting for LPUSH book.tasks", stranded)

	// One book's tasks run in order. A value that is no task ends among the dead jobs, whole.
	tasks := ferry.NewList[Task](c, "book.tasks", ferry.KeyField[Task]("bookId"))
	return tasks.Work(ctx, func(_ context.Context, job *ferry.Job[Task]) error {
		out.Printf("book %d: %s", job.Data.BookID, job.Data.Action)
		return nil
	})
}
