// Soak runs a light, steady, mixed load in one process against a server of its
// own, and fails unless goroutines, connections and the memory of the process
// and of Redis stay flat.
//
//	go run ./proof/soak [-for 20m] [-rate 500]
//
// The first quarter of the run is left for things to fill up. It then compares
// the medians of the second and the last quarter.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func main() {
	length := flag.Duration("for", 20*time.Minute, "how long to run")
	rate := flag.Int("rate", 500, "jobs to push a second")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *length, *rate)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, length time.Duration, rate int) error {
	if length < time.Minute || rate < 1 {
		return errors.New("-for must be 1m or more, and -rate 1 or more")
	}
	samples, jobs, err := soak(ctx, length, rate)
	if err != nil {
		return err
	}
	fmt.Printf("%d jobs in %v\n", jobs, length)
	return judge(os.Stdout, samples)
}

// soak returns its samples, and how many jobs it ran.
func soak(ctx context.Context, length time.Duration, rate int) ([]sample, int64, error) {
	server, err := redistest.NewServer()
	if err != nil {
		return nil, 0, err
	}
	defer server.Close()
	c, err := ferry.Open(ctx, server.URL(), ferry.Logger(slog.New(slog.NewTextHandler(os.Stderr, nil))))
	if err != nil {
		return nil, 0, err
	}
	defer c.Close()

	ctx, end := context.WithCancel(ctx)
	defer end()
	all, ctx := errgroup.WithContext(ctx)
	l := &load{client: c, tasks: all, rate: rate}
	if err := l.start(ctx); err != nil {
		return nil, 0, err
	}
	var samples []sample
	all.Go(func() (err error) {
		defer end()
		samples, err = measure(ctx, server, length)
		return err
	})
	err = all.Wait()
	if pushed, done := l.pushed.Load(), l.done.Load(); err == nil && (done == 0 || pushed-done > int64(5*rate)) {
		err = fmt.Errorf("the workers fell behind: %d of %d jobs are done", done, pushed)
	}
	return samples, l.done.Load(), err
}
