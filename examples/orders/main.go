// Orders publishes to a topic that two groups read. Each group gets every order,
// and an order that fails in one is not held up in the other.
package main

import (
	"context"
	"errors"
	"log"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/launch"
)

// Order is one message of the topic.
type Order struct {
	Number   int
	Customer string
	Card     string
}

func main() { launch.Main(run) }

func run(ctx context.Context, c *ferry.Client, out *log.Logger) error {
	orders := ferry.NewTopic[Order](c, "orders")
	if _, err := orders.PublishMany(ctx, []Order{{1, "ada", "visa"}, {2, "bo", ""}, {3, "ada", "visa"}}); err != nil {
		return err
	}

	// Each group would be a service of its own, and would go without UntilEmpty.
	// Billing takes one customer's orders one at a time, in order.
	billing := orders.Group("billing", ferry.KeyBy(func(o Order) string { return o.Customer }))
	err := billing.Work(ctx, func(_ context.Context, job *ferry.Job[Order]) error {
		if job.Data.Card == "" {
			return ferry.Permanent(errors.New("no card")) // see: ferry stats orders
		}
		out.Printf("billed %s for order %d", job.Data.Customer, job.Data.Number)
		return nil
	}, ferry.UntilEmpty())
	if err != nil {
		return err
	}

	return orders.Group("receipts").Work(ctx, func(_ context.Context, job *ferry.Job[Order]) error {
		out.Printf("confirmed order %d", job.Data.Number)
		return nil
	}, ferry.UntilEmpty(), ferry.Concurrency(1))
}
