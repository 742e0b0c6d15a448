package store

import (
	"sync"
	"time"
)

// PushError says what became of jobs that were not all accepted.
type PushError struct {
	// Outcome is ErrNotStored, ErrUnknown or ErrNotReplicated.
	Outcome error
	// Stored counts the jobs, from the first, that are stored. Unknown counts
	// those after them that may be. The rest are not.
	Stored, Unknown int
	// Cause says why.
	Cause error
}

func (e *PushError) Error() string { return e.Outcome.Error() + ": " + e.Cause.Error() }

// Unwrap lets errors.Is find both the outcome and the cause.
func (e *PushError) Unwrap() []error { return []error{e.Outcome, e.Cause} }

// request is one caller's items, no more than fill a call.
type request struct {
	items []Item
	load  load
	made  time.Time
	gone  bool // the caller no longer waits; guarded by the producer's mu

	done chan struct{}
	refs []Ref
	err  *PushError
}

// A push is so quick that making its request would be a large part of it.
var spareRequests = sync.Pool{New: func() any { return &request{done: make(chan struct{}, 1)} }}

// fill takes as many of items as fill a call, and returns the rest.
func (r *request) fill(kind Kind, items []Item) []Item {
	n := 0
	for ; n < len(items) && !r.load.full(); n++ {
		r.load.add(kind, &items[n])
	}
	r.items = items[:n]
	return items[n:]
}

// finish hands the request back to its caller, after which nobody else may touch it.
func (r *request) finish(refs []Ref, outcome, cause error) {
	r.refs = refs
	if cause != nil {
		r.err = &PushError{Outcome: outcome, Cause: cause}
	}
	r.done <- struct{}{}
}

// collect is for the caller, once it has heard that the request is done.
func (r *request) collect() ([]Ref, *PushError) {
	refs, err := r.refs, r.err
	*r = request{done: r.done}
	spareRequests.Put(r)
	return refs, err
}
