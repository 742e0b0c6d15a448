package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Verdict is an error by which a handler says what is to become of its job.
// With an Err it spends an attempt.
type Verdict struct {
	Verb  store.Verb
	Delay time.Duration
	Err   error
}

func (v *Verdict) Error() string {
	if v.Err == nil {
		return fmt.Sprintf("put off for %v", v.Delay)
	}
	return v.Err.Error()
}

func (v *Verdict) Unwrap() error { return v.Err }

// Protect turns a panic in user code into an error.
func Protect(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicError(value)
		}
	}()
	return f()
}

func panicError(value any) error { return fmt.Errorf("panic: %v\n\n%s", value, debug.Stack()) }

// doubling waits 1 s, 2 s, 4 s and so on up to an hour, less up to a quarter.
func doubling(attempt int) time.Duration {
	d := min(time.Second<<min(attempt-1, 12), time.Hour)
	return d - rand.N(d/4)
}

var handBack = store.Outcome{Verb: store.Back}

// judge turns what a handler said into an outcome. interrupted is set if the
// worker cancelled the handler for a reason that is not the job's fault.
func (w *worker) judge(job *Job, interrupted bool) store.Outcome {
	if job.Err == nil {
		outcome := store.Outcome{Verb: store.Finish}
		if job.Known().Keep > 0 {
			outcome.Result = job.Result
		}
		if w.KeepDone > 0 {
			outcome.Patch = &store.Record{Keep: max(store.Span(w.KeepDone), job.Known().Keep), History: true}
		}
		return outcome
	}
	var verdict *Verdict
	_ = Protect(func() error { errors.As(job.Err, &verdict); return nil }) // a nil pointer's Unwrap may panic
	switch {
	case verdict != nil && verdict.Err == nil:
		return store.Outcome{Verb: verdict.Verb, Patch: &store.Record{Delay: max(1, store.Span(verdict.Delay))}}
	case verdict == nil && interrupted:
		return handBack
	}
	return w.fail(job.Job, job.Err, verdict)
}

// fail spends an attempt. Without a verdict, the job waits out the backoff.
func (w *worker) fail(job *store.Job, err error, verdict *Verdict) store.Outcome {
	// fmt survives an Error method that panics.
	patch := &store.Record{Attempt: 1, Error: store.ErrorText(fmt.Sprint(err))}
	if job.Record != nil {
		patch.Attempt += job.Record.Attempt
	}
	if patch.Attempt >= w.Attempts || verdict != nil && verdict.Verb == store.Bury {
		return w.giveUp(job, patch)
	}
	delay := doubling(patch.Attempt)
	if verdict != nil {
		delay = verdict.Delay
	} else if panicked := Protect(func() error { delay = w.Backoff(patch.Attempt); return nil }); panicked != nil {
		w.log.Error("the backoff function failed", "error", panicked)
	}
	patch.Delay = store.Span(delay)
	w.log.Debug("job failed and will be retried", "job", job.ID, "attempt", patch.Attempt, "after", delay, "error", patch.Error)
	return store.Outcome{Verb: store.Later, Patch: patch}
}

func (w *worker) giveUp(job *store.Job, patch *store.Record) store.Outcome {
	verb := store.Bury
	if w.DiscardFailures {
		verb = store.Discard
	}
	w.log.Warn("job is "+string(verb), "job", job.ID, "error", patch.Error)
	return store.Outcome{Verb: verb, Patch: patch}
}

// A job that was held in two crashes runs alone; this many crashes alone end it.
const loneCrashes = 3

// crashed is the outcome of a job whose worker died.
func (w *worker) crashed(job *store.Job, alone bool) store.Outcome {
	patch := &store.Record{Crashes: 1}
	if job.Record != nil {
		patch.Crashes, patch.Lone = job.Record.Crashes+1, job.Record.Lone
	}
	if alone {
		patch.Lone++
	}
	if patch.Lone >= loneCrashes {
		patch.Error = fmt.Sprintf("crash: the worker's process died %d times while it ran only this job", patch.Lone)
		return w.giveUp(job, patch)
	}
	return store.Outcome{Verb: store.Back, Patch: patch}
}
