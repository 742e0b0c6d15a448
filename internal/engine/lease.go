package engine

import (
	"errors"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// safeLease is how long after a renewal the worker counts on its lease.
func (w *worker) safeLease() time.Duration { return w.Lease * 9 / 10 }

// noteRenewal takes the time at which the renewing call was sent. The caller holds mu.
func (w *worker) noteRenewal(sent time.Time) {
	if sent.After(w.renewed) {
		w.renewed = sent
	}
}

// guard renews the lease while the worker holds jobs and makes no exchanges, or
// its exchanges fail.
func (w *worker) guard() {
	for w.life.Err() == nil {
		w.mu.Lock()
		identity, age := w.identity, time.Since(w.renewed)
		w.guarding = len(w.batches) > 0
		holding := w.guarding
		w.mu.Unlock()
		if !holding {
			return
		}
		if wait := w.Lease/3 - age; wait > 0 {
			waitFor(wait, w.life.Done(), nil)
			continue
		}

		sent := time.Now()
		fuse := time.AfterFunc(w.safeLease()-age, w.protectKeys)
		switch err := identity.Renew(w.life); {
		case err == nil:
			w.mu.Lock()
			if w.identity == identity {
				w.noteRenewal(sent)
				w.dispatch(time.Now())
			}
			w.mu.Unlock()
		case errors.Is(err, store.ErrLeaseLost):
			w.lose(identity)
		default:
			// Quick, so as to be back before anyone takes the jobs when Redis returns.
			waitFor(min(w.Lease/20, 250*time.Millisecond), w.life.Done(), nil)
		}
		fuse.Stop()
	}
}

// protectKeys cancels keyed jobs before the lease can end, so that no other
// worker starts the next of a key beside them. Others run on.
func (w *worker) protectKeys() {
	w.interrupt(store.ErrUnreachable, func(job *Job) bool {
		return job.Known().Key != "" && time.Since(w.renewed) >= w.safeLease()
	})
}

// lose gives up everything held under an identity whose lease is gone.
func (w *worker) lose(identity *store.Worker) {
	w.mu.Lock()
	current, held := w.identity == identity, len(w.batches) > 0
	if current {
		w.identity = nil
		for _, b := range w.batches {
			w.forget(b)
		}
		w.noteQuiet()
	}
	w.mu.Unlock()
	if current {
		w.nudge()
		w.log.Warn("this worker's lease is gone, by a long pause or because Redis lost its data; joining again", "had_jobs", held)
	}
}
