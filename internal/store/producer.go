package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// producer sends one target's pushes, one call at a time. Whatever gathers
// while a call is in flight shares the next, so a lone push waits for nothing.
type producer struct {
	store *Store
	keys  *keys
	id    string

	mu      sync.Mutex
	queue   []*request
	running bool
	failure error // why the latest attempt failed

	// Only the running goroutine uses these.
	calls      int64
	registered bool
	replicas   replicas
}

// request is one caller's items, no more than fill a call.
type request struct {
	items    []Item
	load     load
	deadline time.Time
	gone     bool // the caller no longer waits; guarded by the producer's mu

	done chan struct{}
	refs []Ref
	err  *PushError
}

func (r *request) finish(refs []Ref, outcome, cause error) {
	r.refs = refs
	if cause != nil {
		r.err = &PushError{Outcome: outcome, Cause: cause}
	}
	close(r.done)
}

// Producer returns the function that pushes to a target. It stores items in
// order and returns a Ref for each that it stored. Its error is a *PushError.
func (s *Store) Producer(t Target) func(context.Context, []Item) ([]Ref, error) {
	if err := t.Check(); err != nil {
		return func(context.Context, []Item) ([]Ref, error) {
			return nil, &PushError{Outcome: ErrNotStored, Cause: err}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.producers[t] == nil {
		s.producers[t] = &producer{store: s, keys: s.keys(t), id: s.newID()}
	}
	return s.producers[t].push
}

func (p *producer) push(ctx context.Context, items []Item) ([]Ref, error) {
	var refs []Ref
	for len(items) > 0 {
		r := &request{done: make(chan struct{}), deadline: time.Now().Add(Patience)}
		n := 0
		for ; n < len(items) && !r.load.full(); n++ {
			r.load.add(p.keys.Kind, &items[n])
		}
		r.items, items = items[:n], items[n:]

		stored, err := p.submit(ctx, r)
		if refs == nil {
			refs = slices.Grow(stored, len(items))
		} else {
			refs = append(refs, stored...)
		}
		if err != nil {
			if err.Stored = len(refs); errors.Is(err.Outcome, ErrUnknown) {
				err.Unknown = n
			}
			return refs, err
		}
	}
	return refs, nil
}

func (p *producer) submit(ctx context.Context, r *request) ([]Ref, *PushError) {
	if ctx.Err() != nil {
		return nil, &PushError{Outcome: ErrNotStored, Cause: ctx.Err()}
	}
	p.mu.Lock()
	if !p.running && !p.store.spawn(p.run) {
		p.mu.Unlock()
		return nil, &PushError{Outcome: ErrNotStored, Cause: ErrClosed}
	}
	p.queue, p.running = append(p.queue, r), true
	p.mu.Unlock()

	select {
	case <-r.done:
		return r.refs, r.err
	case <-ctx.Done():
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-r.done:
		return r.refs, r.err
	default:
	}
	err := &PushError{Outcome: ErrUnknown, Cause: ctx.Err()}
	if p.failure != nil {
		err.Cause = fmt.Errorf("%w after: %w", ctx.Err(), p.failure)
	}
	if i := slices.Index(p.queue, r); i >= 0 {
		p.queue, err.Outcome = slices.Delete(p.queue, i, i+1), ErrNotStored
	}
	r.gone = true
	return nil, err
}

func (p *producer) run() {
	var pause Backoff
	for p.waiting() {
		// Callers stay in the queue, and so know that they are not stored, for as long as can be.
		err := p.prepare()
		var requests []*request
		if err == nil {
			requests = p.take()
			err = p.deliver(requests)
		}
		if err == nil {
			pause = Backoff{}
			continue
		}
		p.putBack(requests, err)
		if !Lasting(err) {
			pause.Wait(p.store.life)
		}
	}
}

// waiting reports whether there are requests, and ends the run if not.
func (p *producer) waiting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running = len(p.queue) > 0; !p.running {
		p.failure = nil
	}
	return p.running
}

// prepare registers the target before its first job, so no job is ever unlisted.
// After a failure it does so again, to see whether the server is back.
func (p *producer) prepare() error {
	if p.registered {
		return nil
	}
	err := p.store.register(p.store.life, p.keys.Target)
	if p.registered = err == nil; errors.Is(err, ErrFull) {
		return nil // the push itself may find room
	}
	return err
}

func (p *producer) take() []*request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var sum load
	n := 0
	for ; n < len(p.queue); n++ {
		sum = load{sum.bytes + p.queue[n].load.bytes, sum.weight + p.queue[n].load.weight}
		if n > 0 && sum.full() {
			break
		}
	}
	requests := p.queue[:n:n]
	p.queue = append(make([]*request, 0, len(p.queue)), p.queue[n:]...)
	return requests
}

// putBack returns requests that are surely not stored to the head of the queue,
// and fails those that cannot wait any longer.
func (p *producer) putBack(requests []*request, err error) {
	p.registered = false
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = err
	now := time.Now()
	p.queue = slices.DeleteFunc(append(requests, p.queue...), func(r *request) bool {
		over := r.gone || Lasting(err) || now.After(r.deadline)
		if over {
			r.finish(nil, ErrNotStored, err)
		}
		return over
	})
}

// deliver makes one call of the requests, and sends it again for as long as
// its fate is in doubt. It returns an error only if the call surely changed
// nothing; otherwise it has answered the requests.
func (p *producer) deliver(requests []*request) error {
	if len(requests) == 0 {
		return nil
	}
	p.calls++
	salt := newSalt()
	var pause Backoff
	var known *receipt // stored, but its replication is not confirmed
	for inDoubt := false; ; {
		answer, err := p.send(requests, salt, false)
		if errors.Is(err, ErrFull) && p.store.shed() {
			answer, err = p.send(requests, salt, false)
		}
		switch {
		case errors.Is(err, errAgain):
			known = answer
		case answer != nil:
			p.answer(requests, answer, salt, err)
			return nil
		case !inDoubt && harmless(err):
			return err
		}

		inDoubt = true
		if Lasting(err) || !p.awaited(requests, err) || !pause.Wait(p.store.life) {
			if known != nil {
				p.answer(requests, known, salt, err)
				return nil
			}
			for _, r := range requests {
				r.finish(nil, ErrUnknown, err)
			}
			return nil
		}
	}
}

// awaited reports whether any caller still waits for a call in doubt.
func (p *producer) awaited(requests []*request, err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = err
	return time.Now().Before(requests[0].deadline) && slices.ContainsFunc(requests, func(r *request) bool { return !r.gone })
}

// answer hands each caller its part of a receipt. unconfirmed is why no replica has confirmed it.
func (p *producer) answer(requests []*request, rc *receipt, salt string, unconfirmed error) {
	if rc.Fresh {
		p.registered = p.store.register(p.store.life, p.keys.Target) == nil
	}
	offset := 0
	for _, r := range requests {
		refs := rc.refs(p.keys.Kind, salt, offset, r.items)
		switch offset += len(r.items); {
		case unconfirmed != nil && len(refs) > 0:
			r.finish(refs, ErrNotReplicated, unconfirmed)
		case len(refs) < len(r.items):
			r.finish(refs, ErrNotStored, ErrBacklog)
		default:
			r.finish(refs, nil, nil)
		}
	}
}
