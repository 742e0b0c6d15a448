package redistest

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// A Match picks requests by their arguments, of which the first is the
// command. A Proxy calls one Match at a time, so it may keep state without a
// lock, but it must not call the Proxy.
type Match func(args []string) bool

// Any matches everything.
func Any([]string) bool { return true }

// Command matches the named commands, in any case.
func Command(names ...string) Match {
	return func(args []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, args[0]) })
	}
}

// Containing matches requests with text somewhere in an argument.
func Containing(text string) Match {
	return func(args []string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, text) })
	}
}

// Always is the count of a rule that applies until it is removed.
const Always = -1

type action int

const (
	watch action = iota
	fail
	hold
	dropReply
	dropMessage
)

// A Rule is a fault, or a counter, that a Proxy applies to what matches.
type Rule struct {
	proxy   *Proxy
	action  action
	match   Match
	limit   int
	hits    int
	spent   chan struct{}
	failure string // For fail.
	link    *link  // Where it last applied.
}

// Hits returns how many times the rule has applied.
func (r *Rule) Hits() int {
	r.proxy.mu.Lock()
	defer r.proxy.mu.Unlock()
	return r.hits
}

// Spent is closed when the rule has applied as many times as it was asked to.
func (r *Rule) Spent() <-chan struct{} { return r.spent }

// Remove ends the rule.
func (r *Rule) Remove() {
	r.proxy.mu.Lock()
	defer r.proxy.mu.Unlock()
	r.proxy.rules = slices.DeleteFunc(r.proxy.rules, func(other *Rule) bool { return other == r })
}

// Watch counts matching requests and changes nothing. Its Match sees every
// request, so it can also record them.
func (p *Proxy) Watch(match Match) *Rule {
	return p.add(&Rule{action: watch, limit: Always, match: match})
}

// DropReply lets Redis run the next n matching requests, and cuts the
// connection in place of each reply. A NOSCRIPT reply passes and is not
// counted, since nothing ran.
func (p *Proxy) DropReply(n int, match Match) *Rule {
	return p.add(&Rule{action: dropReply, limit: n, match: match})
}

// Fail answers the next n matching requests with an error, such as
// "LOADING not yet", in their place in the pipeline. Redis does not run them.
func (p *Proxy) Fail(n int, match Match, message string) *Rule {
	return p.add(&Rule{action: fail, limit: n, match: match, failure: message})
}

// DropMessages discards the next n matching pub/sub messages. The Match sees
// "message", "pmessage" or "smessage", then any pattern, the channel and the payload.
func (p *Proxy) DropMessages(n int, match Match) *Rule {
	return p.add(&Rule{action: dropMessage, limit: n, match: match})
}

// A Held is a request that is late on its way to Redis. Spent is closed once
// it has been caught.
type Held struct{ *Rule }

// Hold keeps the next matching request from Redis and cuts its client off.
// Cut and Refuse discard the request.
func (p *Proxy) Hold(match Match) Held {
	return Held{p.add(&Rule{action: hold, limit: 1, match: match})}
}

// Deliver sends the request on the connection it was meant for, and returns
// Redis's reply as raw RESP. It first waits for the request to be caught.
func (h Held) Deliver() (string, error) {
	select {
	case <-h.spent:
		return h.link.deliver()
	case <-time.After(patience):
		return "", errors.New("no request matched the hold")
	}
}

func (p *Proxy) add(r *Rule) *Rule {
	r.proxy, r.spent = p, make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, r)
	return r
}

// apply counts a hit on the first live rule of a kind that matches, and
// returns it. Watches take nothing from each other, so all of them count.
func (p *Proxy) apply(kind action, l *link, args []string) *Rule {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.rules {
		if r.action != kind || r.hits == r.limit || !r.match(args) {
			continue
		}
		r.link = l
		if r.hits++; r.hits == r.limit {
			close(r.spent)
		}
		if kind != watch {
			return r
		}
	}
	return nil
}
