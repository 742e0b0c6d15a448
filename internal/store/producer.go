package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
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
	// shortcutUntil is how long the push script's shortcut may stand in for it.
	shortcutUntil time.Time
}

// call is requests that go to Redis together, under one number, as often as it takes.
type call struct {
	requests []*request
	number   int64
	salt     string
	inDoubt  bool     // an attempt may have stored them
	known    *receipt // one has, but its replication is not confirmed
}

func (p *producer) newCall(requests []*request) *call {
	p.calls++
	return &call{requests: requests, number: p.calls, salt: newSalt()}
}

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
		r := spareRequests.Get().(*request)
		r.made, items = time.Now(), r.fill(p.keys.Kind, items)
		n := len(r.items)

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
	var l *line
	p.mu.Lock()
	if !p.running && p.registered && r.load.bytes <= smallBody {
		l = p.unpark(r.made)
	}
	if l == nil {
		if !p.running && !p.store.spawn(p.run) {
			p.mu.Unlock()
			return nil, &PushError{Outcome: ErrNotStored, Cause: ErrClosed}
		}
		p.queue = append(p.queue, r)
	}
	p.running = true
	p.mu.Unlock()
	if l != nil {
		p.direct(ctx, l, r)
	}

	select {
	case <-r.done:
		return r.collect()
	case <-ctx.Done():
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-r.done:
		return r.collect()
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
			if requests = p.take(); len(requests) > 0 {
				err = p.deliver(p.newCall(requests))
			}
		}
		if err == nil {
			pause = Backoff{}
			p.gather(len(requests))
			continue
		}
		p.putBack(requests, err)
		if !Lasting(err) {
			pause.Wait(p.store.life)
		}
	}
}

// gather lets the callers that were just answered run first. Those that push
// again at once then share the next call, which the first would otherwise have to itself.
func (p *producer) gather(answered int) {
	for before := -1; answered > 1; {
		p.mu.Lock()
		queued := len(p.queue)
		p.mu.Unlock()
		if queued == before || queued >= callValues {
			return
		}
		before = queued
		runtime.Gosched()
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
		over := r.gone || Lasting(err) || now.Sub(r.made) > Patience
		if over {
			r.finish(nil, ErrNotStored, err)
		}
		return over
	})
}

// deliver sends a call, and again for as long as its fate is in doubt. It returns
// an error only if the call surely changed nothing; otherwise it has answered the requests.
func (p *producer) deliver(c *call) error {
	var pause Backoff
	for {
		answer, err := p.send(c)
		if errors.Is(err, ErrFull) && p.store.shed() {
			answer, err = p.send(c)
		}
		switch {
		case errors.Is(err, errAgain):
			c.known = answer
		case answer != nil:
			p.answer(c, answer, err)
			return nil
		case !c.inDoubt && harmless(err):
			return err
		}

		c.inDoubt = true
		if Lasting(err) || !p.awaited(c.requests, err) || !pause.Wait(p.store.life) {
			if c.known != nil {
				p.answer(c, c.known, err)
				return nil
			}
			for _, r := range c.requests {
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
	return time.Since(requests[0].made) < Patience && slices.ContainsFunc(requests, func(r *request) bool { return !r.gone })
}

// answer hands each caller its part of a receipt. unconfirmed is why no replica has confirmed it.
func (p *producer) answer(c *call, rc *receipt, unconfirmed error) {
	if rc.Fresh {
		p.registered = p.store.register(p.store.life, p.keys.Target) == nil
	}
	all := rc.refs(p.keys.Kind, c)
	for _, r := range c.requests {
		n := min(len(r.items), len(all))
		refs := all[:n:n]
		switch all = all[n:]; {
		case unconfirmed != nil && len(refs) > 0:
			r.finish(refs, ErrNotReplicated, unconfirmed)
		case len(refs) < len(r.items):
			r.finish(refs, ErrNotStored, ErrBacklog)
		default:
			r.finish(refs, nil, nil)
		}
	}
}
