package engine

import (
	"errors"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// sort gives new jobs their keys, in order. Only one worker at a time holds
// jobs from the inlet to sort, so the order of each key is the inlet's.
func (w *worker) sort(jobs []*Job) {
	var pause store.Backoff
	outcomes := make([]store.Outcome, 0, len(jobs))
	for len(outcomes) < len(jobs) {
		job := jobs[len(outcomes)]
		if outcome, err := w.sorted(job.batch.identity, job.Job); err == nil {
			outcomes = append(outcomes, outcome)
		} else if !pause.Wait(w.life) {
			return
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for i, job := range jobs {
		w.decide(job, outcomes[i], now)
	}
	w.sorters--
	w.nudge()
}

// sorted returns a job's outcome: the options that it is to be taken in with,
// or its death if they cannot be told. An error is one of reaching Redis.
func (w *worker) sorted(identity *store.Worker, job *store.Job) (store.Outcome, error) {
	content, err := open(w.life, identity, job.Body)
	if _, damaged := errors.AsType[*Verdict](err); err != nil && !damaged && !errors.Is(err, store.ErrNotFound) {
		return store.Outcome{}, err
	}

	var patch store.Record
	if err == nil && job.Record == nil && w.Target.Kind == store.Topic {
		if patch, err = content.Options(); patch.Delay > 0 {
			patch.At, patch.Delay = job.Pushed+patch.Delay+1, 0 // counted from the publish
		}
	}
	if err == nil && w.Derive != nil {
		if job.Record != nil {
			patch.Key, patch.Unique, patch.Rate = job.Record.Key, job.Record.Unique, job.Record.Rate
		}
		err = Protect(func() error { return w.Derive(content, &patch) })
	}
	if err != nil {
		return w.fail(job, err, &Verdict{Verb: store.Bury}), nil
	}
	patch.Sorted = w.Derive != nil
	return store.Outcome{Verb: store.Sort, Patch: &patch}, nil
}
