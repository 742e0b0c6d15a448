// Email sends a newsletter through a provider that allows 50 messages a second.
// The limit is kept in Redis, so it holds however many copies of this program run.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/launch"
)

const recipients = 60

func main() { launch.Main(run) }

func run(ctx context.Context, c *ferry.Client, out *log.Logger) error {
	emails := ferry.NewQueue[string](c, "newsletter")
	if err := emails.SetLimits(ctx, ferry.Limits{Rate: ferry.Rate{Count: 50, Per: time.Second}}); err != nil {
		return err
	}
	addresses := make([]string, recipients)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("reader%d@example.com", i+1)
	}
	if _, err := emails.PushMany(ctx, addresses); err != nil {
		return err
	}

	mail := &provider{out: out}
	return emails.Work(ctx, func(_ context.Context, job *ferry.Job[string]) error {
		err := mail.send(job.Data)
		if errors.Is(err, errTooMany) {
			return ferry.Throttle(500 * time.Millisecond) // every worker waits, and no attempt is spent
		}
		return err
	}, ferry.UntilEmpty())
}

var errTooMany = errors.New("429 Too Many Requests")

// provider stands in for the real one, and refuses one message to show what happens then.
type provider struct {
	out   *log.Logger
	calls atomic.Int32
}

func (p *provider) send(address string) error {
	if p.calls.Add(1) == recipients/2 {
		p.out.Print(errTooMany)
		return errTooMany
	}
	p.out.Printf("sent to %s", address)
	return nil
}
