package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// This file keeps account of the jobs that a worker holds. Every method but
// reconcile and interrupt is called with mu held.

// receive takes in a batch: its jobs go to the slots, or first to a sorter.
func (w *worker) receive(identity *store.Worker, stored *store.Batch, now time.Time, redisTime int64) {
	b := &batch{Batch: stored, worker: w, identity: identity, jobs: make([]Job, len(stored.Jobs)), received: now, redisTime: redisTime}
	w.batches[b.Name] = b
	w.queue = slices.Grow(w.queue, len(b.jobs))
	var unsorted []*Job
	for i := range b.jobs {
		job := &b.jobs[i]
		job.Job, job.batch, job.index = &stored.Jobs[i], b, int32(i)
		switch {
		case stored.Settled(i):
			job.decided = true
		case b.Purpose() == store.ToSort || w.Rule != "" && !job.Known().Sorted:
			unsorted = append(unsorted, job)
		default:
			w.queue = append(w.queue, job)
		}
	}
	if unsorted != nil {
		w.sorters++
		w.tasks.Go(func() { w.sort(unsorted) })
	}
	if !w.guarding {
		w.guarding = true
		w.tasks.Go(w.guard)
	}
}

// decide gives a job its outcome, unless it has one or is lost.
func (w *worker) decide(job *Job, outcome store.Outcome, now time.Time) {
	if job.decided {
		return
	}
	if job.marked && outcome.Patch == nil {
		outcome.Patch = &store.Record{}
	}
	job.decided, job.outcome = true, outcome
	if len(w.finished) == 0 {
		w.finishedAt = now
	}
	w.finished = append(w.finished, job)
}

// supervise starts what can start, hands back what should not wait here, and
// returns when it must look again, or the zero time.
func (w *worker) supervise(now time.Time, stopping bool) time.Time {
	if len(w.queue) > 0 {
		stalled := w.busy == w.Concurrency && now.Sub(w.queue[0].batch.received) >= stallAfter
		if stalled || stopping {
			for _, job := range w.queue {
				w.decide(job, handBack, now)
			}
			w.queue = nil
			w.pace.forget()
		}
	}
	w.noteQuiet()
	w.dispatch(now)
	if len(w.queue) == 0 {
		return time.Time{}
	}
	received := w.queue[0].batch.received
	for _, at := range []time.Time{received.Add(min(w.BatchWait, stallAfter)), received.Add(max(w.BatchWait, stallAfter))} {
		if at.After(now) {
			return at
		}
	}
	return now.Add(stallAfter)
}

// failOverruns takes their jobs from handlers that have long ignored their
// timeout. A keyed job stays, or the next of its key would overlap it.
func (w *worker) failOverruns(now time.Time) {
	for s := range w.slots {
		if len(s.jobs) == 0 || s.overrun || now.Sub(s.ctx.deadline) < w.Overrun {
			continue
		}
		s.overrun = true
		jobs := s.jobs
		w.tasks.Go(func() { // the logger and the backoff function are the user's, so not under mu
			for _, job := range jobs {
				w.log.Error("a handler is stuck: it has ignored its timeout", "job", job.ID, "key", job.Known().Key)
				if job.Known().Key == "" {
					w.conclude(job, w.fail(job.Job, fmt.Errorf("%w, and its handler did not return", ErrTimeout), nil))
				}
			}
		})
	}
}

// conclude is decide for those who do not hold mu.
func (w *worker) conclude(job *Job, outcome store.Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.decide(job, outcome, time.Now())
	w.nudge()
}

// obey acts on operators' orders. Whatever outcome an ordered job is settled
// with, the script puts it in the ordered state, unless it is done.
func (w *worker) obey(orders map[string]store.State, now time.Time) {
	if len(orders) == 0 {
		return
	}
	w.queue = slices.DeleteFunc(w.queue, func(job *Job) bool {
		if orders[job.ID] != "" {
			w.decide(job, handBack, now)
		}
		return job.decided
	})
	for s := range w.slots {
		for _, job := range s.jobs {
			if order := orders[job.ID]; order != "" {
				job.marked = true
				s.ctx.end(ErrCancelled)
				if order == store.Dead {
					w.decide(job, handBack, now)
				}
			}
		}
	}
}

// interrupt cancels the handlers that run a job which matches.
func (w *worker) interrupt(cause error, match func(*Job) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for s := range w.slots {
		if slices.ContainsFunc(s.jobs, match) {
			s.ctx.end(cause)
		}
	}
}

// forget drops a batch that is no longer the worker's.
func (w *worker) forget(b *batch) {
	delete(w.batches, b.Name)
	for i := range b.jobs {
		b.jobs[i].decided = true
	}
	inBatch := func(job *Job) bool { return job.batch == b }
	w.queue, w.finished = slices.DeleteFunc(w.queue, inBatch), slices.DeleteFunc(w.finished, inBatch)
	for s := range w.slots {
		if slices.ContainsFunc(s.jobs, inBatch) {
			s.ctx.end(store.ErrLeaseLost)
		}
	}
}

// reconcile brings the worker in line with Redis after Redis has lost writes:
// it drops jobs whose fetch was lost, sends again outcomes that were lost, and
// runs again the jobs that it had already forgotten.
func (w *worker) reconcile(identity *store.Worker, redisTime int64) {
	w.log.Warn("Redis has lost recent writes; some jobs may run again")
	var pause store.Backoff
	held, err := identity.Held(w.life, identity.ID)
	for ; err != nil; held, err = identity.Held(w.life, identity.ID) {
		if !pause.Wait(w.life) {
			return
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.identity != identity {
		return
	}
	for _, b := range w.batches {
		if !slices.ContainsFunc(held, func(stored *store.Batch) bool { return stored.Name == b.Name }) {
			w.forget(b)
		}
	}
	w.finished = nil
	for _, stored := range held {
		b := w.batches[stored.Name]
		if b == nil {
			w.receive(identity, stored, time.Now(), redisTime)
			continue
		}
		b.Rewind(stored)
		for i := range b.jobs {
			switch job := &b.jobs[i]; {
			case !job.decided || b.Settled(i):
			case job.outcome.Verb == "": // settled before this worker took the batch in again
				job.decided = false
				w.queue = append(w.queue, job)
			default:
				w.finished = append(w.finished, job)
			}
		}
	}
}
