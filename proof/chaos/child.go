//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
)

// The lease is short, so that many recoveries fit in a run.
const lease = 2 * time.Second

// childVariable holds the orders of a process that the run has started.
const childVariable = "FERRY_CHAOS_CHILD"

// abandonedCode is how a worker exits after a stop that left jobs undone.
const abandonedCode = 3

type role string

const (
	worker   role = "worker"
	producer role = "producer"
)

type orders struct {
	Role        role
	Number      uint16
	URL, Ledger string
	// Rate is how many jobs a second a producer pushes.
	Rate int
}

// child runs a worker or a producer until its standard input closes.
func child(encoded string) error {
	var o orders
	if err := json.Unmarshal([]byte(encoded), &o); err != nil {
		return err
	}
	file, err := os.OpenFile(o.Ledger, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	book := ledger{file}
	go noteStalls(book)

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	c, err := ferry.Open(ctx, o.URL, ferry.Logger(slog.New(slog.NewTextHandler(os.Stderr, nil))))
	if err != nil {
		return err
	}
	defer c.Close()

	all, ctx := errgroup.WithContext(ctx)
	for i, f := range flows {
		first, h := jobID{Flow: uint8(i), Producer: o.Number}, f.open(c)
		all.Go(func() error {
			if o.Role == producer {
				return produce(ctx, book, h, first, o.Rate*f.share/100)
			}
			return h.work(ctx, handler(book, first.Flow), ferry.Concurrency(32), ferry.Lease(lease), ferry.Grace(lease/4),
				ferry.Backoff(func(int) time.Duration { return 10 * time.Millisecond }))
		})
	}
	return all.Wait()
}

// noteStalls records the times when an overloaded machine freezes the process unasked.
func noteStalls(book ledger) {
	for {
		before := time.Now()
		time.Sleep(50 * time.Millisecond)
		if gap := time.Since(before); gap > lease/4 {
			book.write(stalled, jobID{}, int(gap.Milliseconds()))
		}
	}
}

func produce(ctx context.Context, book ledger, h handle, next jobID, rate int) error {
	const perSecond = 10
	batch := make([]payload, max(1, rate/perSecond))
	for ticks := time.Tick(time.Second / perSecond); ctx.Err() == nil; <-ticks {
		first := next
		for i := range batch {
			batch[i] = next.payload()
			next.N++
		}
		book.write(pushing, first, len(batch))
		refs, err := h.push(ctx, batch)
		if failure, ok := errors.AsType[*ferry.PushError](err); ok {
			// Jobs that are stored and not replicated, like unknown ones, may or may not survive.
			unsure := failure.Stored + failure.Unknown
			first.N += uint32(unsure)
			book.write(refused, first, len(batch)-unsure)
			continue
		} else if err != nil {
			return err
		}
		book.write(accepted, first, len(refs))

		if flows[first.Flow].unique {
			again, _ := h.push(ctx, batch)
			for i, ref := range again {
				if !ref.Duplicate || ref.ID != refs[i].ID {
					book.write(twice, jobID{first.Flow, first.Producer, first.N + uint32(i)}, 1)
				}
			}
		}
	}
	return nil
}

var errPlanned = errors.New("a planned failure")

func handler(book ledger, flow uint8) ferry.Handler[payload] {
	return func(ctx context.Context, job *ferry.Job[payload]) error {
		id := jobID{flow, job.Data.Producer, job.Data.N}
		book.write(started, id, job.Attempt)
		outcome, err := act(ctx, id, job)
		book.write(outcome, id, job.Attempt)
		return err
	}
}

func act(ctx context.Context, id jobID, job *ferry.Job[payload]) (kind, error) {
	if d := id.duration(); d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
			return interrupted, ctx.Err()
		}
	}
	switch {
	case job.Data != id.payload():
		return garbled, nil
	case id.dies():
		return buried, ferry.Permanent(errPlanned)
	case id.failsOnce() && job.Attempt == 1:
		return failed, errPlanned
	}
	return succeeded, nil
}
