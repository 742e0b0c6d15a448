package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// producer sends one target's pushes, one call at a time. Whatever gathers
// while a call is in flight shares the next, so a lone push waits for nothing.
type producer struct {
	store *Store
	keys  *keys
	id    string

	callers atomic.Int32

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
		k := s.keys(t)
		s.producers[t] = &twins{{store: s, keys: k, id: s.newID()}, {store: s, keys: k, id: s.newID()}}
	}
	return s.producers[t].push
}

// twins are a target's producers. The second serves only a crowd, whose one
// half then encodes while Redis stores the other's.
type twins [2]producer

const crowd = 32

func (t *twins) push(ctx context.Context, items []Item) ([]Ref, error) {
	p := &t[0]
	if n := p.callers.Load(); n >= crowd && n > t[1].callers.Load() {
		p = &t[1]
	}
	p.callers.Add(1)
	defer p.callers.Add(-1)
	return p.push(ctx, items)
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
	for before := -1; answered > 1; runtime.Gosched() {
		p.mu.Lock()
		n, all := p.sharing()
		p.mu.Unlock()
		if n == before || !all {
			return
		}
		before = n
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

// sharing is how many of the queued requests fit in one call, and whether that is all. The caller holds mu.
func (p *producer) sharing() (n int, all bool) {
	var sum load
	for i, r := range p.queue {
		sum = load{sum.bytes + r.load.bytes, sum.weight + r.load.weight}
		if i > 0 && sum.full() {
			return i, false
		}
	}
	return len(p.queue), true
}

func (p *producer) take() []*request {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, _ := p.sharing()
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
