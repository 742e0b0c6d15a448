// Package demo runs a small shop's background work on a throwaway server, tells
// what happens, and checks at the end that no job has gone missing.
package demo

import (
	"context"
	"io"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
)

// Config says how the demo runs.
type Config struct {
	// For is how long it runs. With zero, it runs until its context ends.
	For time.Duration
	// Out gets the story. Terminal allows colours, and a line that updates in place.
	Out      io.Writer
	Terminal bool
	// Dashboard serves until ctx ends, and calls ready with its address.
	Dashboard func(ctx context.Context, client *ferry.Client, ready func(url string)) error
}

// Run returns an error if anything fails, or if a job is not accounted for.
func Run(ctx context.Context, config Config) error {
	story := newStory(config.Out, config.Terminal)
	server, err := startServer(ctx)
	if err != nil {
		return err
	}
	defer server.close()
	client, err := ferry.Open(ctx, server.url, ferry.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	defer client.Close()

	// Producers stop first, then workers and the dashboard.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	tasks, serving := errgroup.WithContext(serving)
	producing, stopProducing := context.WithCancel(serving)
	defer stopProducing()
	defer context.AfterFunc(ctx, stopProducing)()
	drain := time.Second
	if config.For > 0 {
		drain = min(drain, config.For/4)
		end := time.AfterFunc(config.For-drain-time.Since(story.began), stopProducing)
		defer end.Stop()
	}

	address := make(chan string, 1)
	tasks.Go(func() error { return config.Dashboard(serving, client, func(url string) { address <- url }) })
	select {
	case dashboard := <-address:
		story.begin(server, dashboard, config.For)
	case <-serving.Done():
		return tasks.Wait()
	}

	s := newShop(client, server.url, story)
	s.open(producing, serving, tasks)
	for sleep(producing, time.Second) {
		story.status(s.ledger.summary())
	}
	for deadline := time.Now().Add(drain / 2); time.Now().Before(deadline) && s.ledger.busy(); {
		time.Sleep(10 * time.Millisecond)
	}
	stopServing()
	if err := tasks.Wait(); err != nil {
		return err
	}
	accounts, err := s.audit(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	return story.end(accounts, s.ledger.verdict(accounts))
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
