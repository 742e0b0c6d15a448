package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// slot is a goroutine that calls the handler for as long as there are jobs.
type slot struct {
	// The worker's mu guards these. jobs is empty between calls.
	jobs    []*Job
	ctx     *runContext
	overrun bool

	outcomes []store.Outcome // of jobs
	handled  []*Job
}

// startable is how many queued jobs one slot may start now. The caller holds mu.
func (w *worker) startable(now time.Time) int {
	n := min(len(w.queue), w.BatchSize)
	switch {
	case n == 0 || now.Sub(w.renewed) >= w.safeLease():
		return 0
	case n < w.BatchSize && !w.hurry && w.queue[0].batch.Purpose() != store.ToRunAlone && now.Sub(w.queue[0].batch.received) < w.BatchWait:
		return 0
	}
	select {
	case <-w.fetching.Done():
		return 0
	default:
		return n
	}
}

// dispatch adds one slot if there is work for it. Each slot adds the next when
// it starts, so short jobs are run by few goroutines. The caller holds mu.
func (w *worker) dispatch(now time.Time) {
	if !w.spawning && len(w.slots) < w.Concurrency && w.startable(now) > 0 {
		s := &slot{}
		w.slots[s], w.spawning = struct{}{}, true
		go w.serve(s, true)
	}
}

func (w *worker) serve(s *slot, first bool) {
	for ; w.next(s, first); first = false {
		w.run(s)
	}
}

// next hands in the slot's outcomes and gives it more jobs, or ends it.
func (w *worker) next(s *slot, first bool) bool {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spawning = w.spawning && !first

	alert := len(s.jobs) > 0 && len(w.finished) == 0
	if len(s.jobs) > 0 {
		for i, job := range s.jobs {
			w.decide(job, s.outcomes[i], now)
		}
		w.busy--
		w.pace.finish(len(s.jobs), w.busy, now)
	}

	n := w.startable(now)
	if alert || len(w.queue)-n <= w.lowWater && !first {
		w.nudge()
	}
	if n == 0 {
		delete(w.slots, s)
		w.noteQuiet()
		return false
	}
	s.jobs, w.queue = w.queue[:n:n], w.queue[n:]
	if len(w.queue) == 0 {
		w.queue = nil // its array would keep every job in memory
	}
	s.ctx, s.overrun = &runContext{parent: w.values, deadline: now.Add(w.Timeout)}, false
	w.pace.start(w.busy, now)
	w.busy++
	w.dispatch(now)
	return true
}

// run calls the handler, and sets the slot's outcomes however the call ends.
func (w *worker) run(s *slot) {
	s.outcomes, s.handled = s.outcomes[:0], s.handled[:0]
	for _, job := range s.jobs {
		outcome := w.prepare(s.ctx, job)
		if s.outcomes = append(s.outcomes, outcome); outcome.Verb == "" {
			s.handled = append(s.handled, job)
		}
	}

	returned := false
	defer func() {
		var failure error
		if !returned {
			if value := recover(); value != nil {
				failure = panicError(value)
			} else {
				failure = errors.New("the handler ended its goroutine")
				defer func() { go w.serve(s, false) }()
			}
		}
		interrupted := s.ctx.end(context.Canceled)
		for i, job := range s.jobs {
			if s.outcomes[i].Verb != "" {
				continue
			}
			if failure != nil {
				job.Err = failure
			} else if job.Err != nil && time.Now().After(s.ctx.deadline) {
				job.Err = fmt.Errorf("%w of %v: %w", ErrTimeout, w.Timeout, job.Err)
			}
			s.outcomes[i] = w.judge(job, interrupted)
			job.Content = store.Content{} // a slow neighbour keeps the batch in memory
		}
	}()
	if len(s.handled) > 0 {
		w.Handle(s.ctx, s.handled)
	}
	returned = true
}

// prepare readies a job for the handler, or returns the outcome that it has without one.
func (w *worker) prepare(ctx *runContext, job *Job) store.Outcome {
	if job.expired() {
		return store.Outcome{Verb: store.Expire}
	}
	var err error
	if job.Content, err = open(ctx, job.batch.identity, job.Body); err == nil && job.Record != nil && job.batch.HasProgress {
		job.Progress = new(store.Progress)
		*job.Progress, err = job.batch.identity.Progress(ctx, job.ID)
	}
	if err == nil {
		return store.Outcome{}
	}
	if verdict, _ := errors.AsType[*Verdict](err); verdict != nil || errors.Is(err, store.ErrNotFound) || time.Now().After(ctx.deadline) {
		return w.fail(job.Job, err, verdict)
	}
	return handBack
}
