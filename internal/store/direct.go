package store

import (
	"context"
	"time"

	"github.com/redis/rueidis"
)

// A lone push is sent by its caller, on the connection that the one before it
// left: waking another goroutine takes longer than Redis does. All that may
// block past the caller's context, dialling included, stays with producer.run.

// steady is how long a producer goes on by what it last learnt: which connection
// leads to the primary, and that the push script's shortcut will do.
const steady = time.Second

// line is a connection to the primary of one producer's target.
type line struct {
	rueidis.DedicatedClient
	release func()
	owner   *producer
	lent    time.Time
	// primary is its address, if sentinels chose it.
	primary string
}

// park keeps l for its owner's next push, in place of the line that was kept.
func (s *Store) park(l *line) {
	if old := s.parked.Swap(l); old != nil {
		old.release()
	}
}

// drop releases l if it is still kept: an idle connection costs Redis its PINGs.
func (s *Store) drop(l *line) {
	if s.parked.CompareAndSwap(l, nil) {
		l.release()
	}
}

// unpark returns the producer's line, if it is kept and fresh.
func (p *producer) unpark(now time.Time) *line {
	l := p.store.parked.Load()
	if l == nil || l.owner != p || now.Sub(l.lent) >= steady || !p.store.parked.CompareAndSwap(l, nil) {
		return nil
	}
	return l
}

// direct makes one attempt at a request, and leaves any trouble to another
// goroutine. The caller has set running.
func (p *producer) direct(ctx context.Context, l *line, r *request) {
	c := p.newCall([]*request{r})
	stop := context.AfterFunc(ctx, l.Close)
	answer, err := p.transmit(l, c, false)
	switch intact := stop(); {
	case intact && err == nil:
		p.store.park(l)
	case intact:
		l.release()
	}

	rest := p.run
	if err == nil && !answer.Fresh {
		if p.answer(c, answer, nil); !p.waiting() {
			return
		}
	} else {
		c.known, c.inDoubt = answer, answer != nil || !harmless(err)
		rest = func() {
			if err := p.deliver(c); err != nil {
				p.putBack(c.requests, err)
			}
			p.run()
		}
	}
	if !p.store.spawn(rest) {
		rest() // it can only fail now, and at once
	}
}
