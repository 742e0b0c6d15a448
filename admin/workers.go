package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// Worker is one call of Work, as it last described itself, which it does every few seconds.
type Worker struct {
	Target
	ID          string   `json:"id"`
	Host        string   `json:"host"`
	PID         int      `json:"pid"`
	Uptime      Duration `json:"uptime"`
	Concurrency int      `json:"concurrency"`
	// Busy counts the handlers that run, and Stuck those among them that are past their timeout.
	Busy  int `json:"busy"`
	Stuck int `json:"stuck"`
	// Alive is false once its lease has run out. The next live worker recovers its jobs.
	Alive    bool `json:"alive"`
	Stopping bool `json:"stopping"`
	// Running are its longest runs, longest first. A [Filter] by Worker finds all its jobs.
	Running []Run `json:"running"`
}

// Run is one job in a handler's hands.
type Run struct {
	ID      string   `json:"id"`
	Key     string   `json:"key,omitempty"`
	Elapsed Duration `json:"elapsed"`
	Stuck   bool     `json:"stuck"`
}

// Workers lists the workers of the given targets, or of all, those with stuck handlers first.
func (a *Admin) Workers(ctx context.Context, targets ...Target) ([]Worker, error) {
	workers, err := gather(ctx, a, targets, a.workers)
	slices.SortStableFunc(workers, func(a, b Worker) int { return cmp.Compare(b.Stuck, a.Stuck) })
	return workers, err
}

func (a *Admin) workers(ctx context.Context, t Target) ([]Worker, error) {
	found, err := a.store.Workers(ctx, t.stored())
	if len(found) == 0 {
		return nil, err
	}
	now, err := a.store.Now(ctx, t.stored())
	if errors.Is(err, ferry.ErrRefused) { // Stats tells of that, and it must not hide other targets' workers
		now, err = time.Now(), nil
	}
	workers := make([]Worker, len(found))
	for i, w := range found {
		workers[i] = Worker{
			Target: t, ID: w.ID, Host: w.Host, PID: w.PID, Uptime: durationOf(w.Uptime), Concurrency: w.Concurrency,
			Busy: w.Busy, Stuck: w.Stuck, Alive: w.Expiry.After(now), Stopping: w.Stopping, Running: []Run{},
		}
		for _, run := range w.Running {
			workers[i].Running = append(workers[i].Running, Run{run.ID, run.Key, durationOf(run.Elapsed), run.Stuck})
		}
	}
	return workers, err
}

// Key is an ordering key and the jobs that have it.
type Key struct {
	Key string `json:"key"`
	// Waiting counts the jobs behind the Head.
	Waiting int64 `json:"waiting"`
	// Head is the job whose turn it is. Its Worker is set if it runs, and its Due is its next attempt.
	Head Job `json:"head"`
	// Stuck is set if its handler runs on past the timeout.
	Stuck bool `json:"stuck"`
}

// Keys returns up to limit keys, and at most 1,000, those with the most jobs waiting first.
func (a *Admin) Keys(ctx context.Context, t Target, limit int) ([]Key, error) {
	if err := t.checkHasJobs(); err != nil {
		return nil, err
	}
	found, err := a.store.Keys(ctx, t.stored(), limit)
	if err != nil {
		return nil, err
	}
	holders, err := a.holders(ctx, t)
	if err != nil {
		return nil, err
	}
	workers, err := a.store.Workers(ctx, t.stored())
	if err != nil {
		return nil, err
	}
	stuck := map[string]bool{}
	for _, w := range workers {
		for _, run := range w.Running {
			stuck[run.ID] = run.Stuck
		}
	}

	keys := []Key{}
	for _, key := range found {
		status, err := a.store.Lookup(ctx, t.stored(), key.Holders[0])
		if errors.Is(err, ferry.ErrNotFound) {
			continue // the key is moving
		} else if err != nil {
			return nil, err
		}
		status.Worker = holders[status.ID]
		head, err := a.open(ctx, t, status)
		if err != nil {
			return nil, err
		}
		keys = append(keys, Key{key.Key, key.Waiting, head.preview(), stuck[head.ID]})
	}
	return keys, nil
}

// holders maps each active job's ID to its worker's.
func (a *Admin) holders(ctx context.Context, t Target) (map[string]string, error) {
	active, err := a.store.Active(ctx, t.stored())
	holders := make(map[string]string, len(active))
	for _, job := range active {
		holders[job.ID] = job.Worker
	}
	return holders, err
}

// FreeKey sets the jobs that hold a key aside as dead, so that the next may start,
// and returns their IDs. A handler that ignores its context may then overlap the next.
func (a *Admin) FreeKey(ctx context.Context, t Target, key string) ([]string, error) {
	if err := t.checkHasJobs(); err != nil {
		return nil, err
	}
	found, err := a.store.Key(ctx, t.stored(), key)
	if err != nil {
		return nil, err
	}
	if len(found.Holders) == 0 {
		return nil, fmt.Errorf("a job with the key %q in %s: %w", key, t, ferry.ErrNotFound)
	}
	_, err = a.store.Act(ctx, t.stored(), store.SetAside, found.Holders, nil)
	return found.Holders, err
}
