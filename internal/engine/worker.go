package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

type worker struct {
	Config
	client  *Client
	log     *slog.Logger
	started time.Time

	values   context.Context // for handlers: Work's values, and never done
	fetching context.Context // ends when the stop begins
	stop     context.CancelCauseFunc
	life     context.Context // for calls to Redis; ends when Work returns
	tasks    sync.WaitGroup  // all but the slots, which a handler may keep for ever

	wake     chan struct{}
	hinted   atomic.Bool // Redis may have work
	summoned atomic.Bool // something has changed that a patrol would find
	unblock  atomic.Pointer[context.CancelFunc]
	joined   atomic.Bool
	watching atomic.Bool
	reaping  atomic.Bool

	mu         sync.Mutex
	identity   *store.Worker // nil while it has no lease
	renewed    time.Time     // when the last call that renewed the lease was sent
	batches    map[string]*batch
	queue      []*Job // fetched, not started
	slots      map[*slot]struct{}
	busy       int  // slots that run a handler
	spawning   bool // a slot has yet to take its first job
	finished   []*Job
	finishedAt time.Time // of the first of them
	pace       pace
	lowWater   int // the length of queue at which to fetch more
	sorters    int
	guarding   bool
	hurry      bool // start batches that are not full
	abandoned  bool
	quiet      chan struct{} // closed when, stopping, it holds and runs nothing
	quieted    sync.Once
}

// AbandonedError is what a stop left undone. Those jobs run again.
type AbandonedError struct {
	// Running are the IDs of jobs whose handlers had not returned.
	Running []string
	// Unsettled are the IDs of jobs whose outcomes Redis could not be told.
	Unsettled []string
}

func (e *AbandonedError) Error() string {
	var parts []string
	describe := func(ids []string, what string) {
		if len(ids) > 5 {
			parts = append(parts, fmt.Sprintf("%s: %s and %d more", what, strings.Join(ids[:5], ", "), len(ids)-5))
		} else if len(ids) > 0 {
			parts = append(parts, what+": "+strings.Join(ids, ", "))
		}
	}
	describe(e.Running, "handlers still running")
	describe(e.Unsettled, "outcomes that did not reach Redis")
	return "stopped with jobs abandoned, which will run again (" + strings.Join(parts, "; ") + ")"
}

// What follows the grace: handlers have a part of it to return, and Redis a part to take the jobs back.
const stopTail = 2 * time.Second

// Work runs one worker until ctx ends or its run is over.
func (c *Client) Work(ctx context.Context, config Config) error {
	if err := config.check(); err != nil {
		return err
	}
	w := &worker{
		Config: config, client: c, started: time.Now(),
		log:    c.Store.Log.With(string(config.Target.Kind), config.Target.Name),
		values: context.WithoutCancel(ctx),
		wake:   make(chan struct{}, 1), quiet: make(chan struct{}),
		batches: map[string]*batch{}, slots: map[*slot]struct{}{},
	}
	if config.Target.Group != "" {
		w.log = w.log.With("group", config.Target.Group)
	}
	w.fetching, w.stop = context.WithCancelCause(ctx)
	defer w.stop(nil)
	life, kill := context.WithCancel(c.Store.Closed())
	defer kill()
	w.life = life

	grace, tail := w.Grace, stopTail
	if w.For > 0 {
		grace, tail = min(grace, w.For/5), min(tail, w.For/10)
		defer time.AfterFunc(w.For-grace-tail, func() { w.stop(nil) }).Stop()
	}

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := w.loop(); err != nil {
			w.stop(fatal{err})
		}
		kill()
		w.tasks.Wait()
	}()
	defer context.AfterFunc(c.Store.Closed(), func() { w.stop(fatal{store.ErrClosed}) })()
	<-w.fetching.Done()
	w.windDown(grace, tail, ended)
	kill()
	waitFor(tail/10, ended, nil)
	return w.report(ctx)
}

// fatal marks the cause of a stop that Work must return.
type fatal struct{ error }

func (w *worker) windDown(grace, tail time.Duration, ended <-chan struct{}) {
	w.mu.Lock()
	w.noteQuiet()
	w.mu.Unlock()
	w.nudge()
	closed := w.client.Store.Closed().Done()
	if !waitFor(grace, w.quiet, closed) || w.client.Store.Closed().Err() != nil {
		w.interrupt(ErrStopping, func(*Job) bool { return true })
		if !waitFor(tail*4/10, w.quiet, nil) {
			w.abandon()
		}
	}
	waitFor(tail*4/10, ended, nil)
}

// noteQuiet tells a stop that it need wait no longer. The caller holds mu.
func (w *worker) noteQuiet() {
	settled := len(w.batches) == 0 || w.client.Store.Closed().Err() != nil // or they never will be
	if w.busy == 0 && settled && w.fetching.Err() != nil {
		w.quieted.Do(func() { close(w.quiet) })
	}
}

// waitFor reports whether either channel was ready within d.
func waitFor(d time.Duration, a, b <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-a:
	case <-b:
	case <-timer.C:
		return false
	}
	return true
}

// abandon hands back the jobs of handlers that still run. A keyed one is left
// to the lease, which gives its handler that much longer to end.
func (w *worker) abandon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abandoned = true
	for s := range w.slots {
		for _, job := range s.jobs {
			if job.Known().Key == "" {
				w.decide(job, handBack, time.Now())
			}
		}
	}
	w.nudge()
}

func (w *worker) report(ctx context.Context) error {
	if cause, ok := errors.AsType[fatal](context.Cause(w.fetching)); ok {
		return fmt.Errorf("work on %s: %w", w.Target, cause.error)
	}
	if bounded := w.UntilEmpty || w.For > 0; bounded && !w.joined.Load() {
		cause := w.client.Store.Health().Err
		if cause == nil {
			cause = errors.Join(fmt.Errorf("%w at %s", store.ErrUnreachable, w.client.Store.Address()), ctx.Err())
		}
		return fmt.Errorf("work on %s never began: %w", w.Target, cause)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	var left AbandonedError
	running := map[*Job]bool{}
	for s := range w.slots {
		for _, job := range s.jobs {
			left.Running, running[job] = append(left.Running, job.ID), true
		}
	}
	for _, b := range w.batches {
		for i := range b.jobs {
			if job := &b.jobs[i]; !b.Settled(i) && !running[job] {
				left.Unsettled = append(left.Unsettled, job.ID)
			}
		}
	}
	if left.Running == nil && left.Unsettled == nil {
		return nil
	}
	slices.Sort(left.Running)
	slices.Sort(left.Unsettled)
	return &left
}

// nudge makes the loop look at the worker's state again.
func (w *worker) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// hint makes the loop call Redis.
func (w *worker) hint() {
	w.hinted.Store(true)
	w.nudge()
}

// summon makes the loop patrol, even if it is blocked on Redis.
func (w *worker) summon() {
	w.summoned.Store(true)
	if cancel := w.unblock.Load(); cancel != nil {
		(*cancel)()
	}
	w.nudge()
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})

// describe tells operators what the worker does. The caller holds mu.
func (w *worker) describe(now time.Time) *store.WorkerInfo {
	const shown = 20
	info := &store.WorkerInfo{
		Host: hostname(), PID: os.Getpid(), Concurrency: w.Concurrency, Busy: w.busy,
		Uptime: now.Sub(w.started).Milliseconds(), Lease: w.Lease.Milliseconds(), Stopping: w.fetching.Err() != nil,
	}
	for s := range w.slots {
		if len(s.jobs) == 0 {
			continue
		}
		past := now.Sub(s.ctx.deadline)
		if past > 0 {
			info.Stuck++
		}
		info.Running = append(info.Running, store.Running{
			ID: s.jobs[0].ID, Key: s.jobs[0].Known().Key, Elapsed: (w.Timeout + past).Milliseconds(), Stuck: past > 0,
		})
	}
	slices.SortFunc(info.Running, func(a, b store.Running) int { return int(b.Elapsed - a.Elapsed) })
	info.Running = info.Running[:min(len(info.Running), shown)]
	return info
}
