package store

import (
	"errors"
	"slices"
	"time"
)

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
