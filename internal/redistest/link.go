package redistest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// standIn goes to Redis in place of a request that must fail. Its reply marks
// the place in the pipeline, and as an unknown command it spoils an open
// transaction just as a real refusal would.
var standIn = []byte("*1\r\n$7\r\nREFUSED\r\n")

// A link is one client's connection through a Proxy.
type link struct {
	proxy          *Proxy
	client, server net.Conn
	cut            func()
	gone           <-chan struct{} // Closed by cut.
	silent         bool            // Guarded by proxy.mu.
	release        chan chan string
	replicating    atomic.Bool // The server's side is no longer RESP.

	mu    sync.Mutex
	calls []*call // Sent and not yet answered, oldest first.
}

// A call is a request that awaits its reply.
type call struct {
	args      []string
	confirmed int         // Pushes so far, for a change of subscriptions.
	failure   string      // The error to send in place of the reply.
	late      chan string // Takes the reply to a held request.
}

// A packet is bytes on their way, and the time at which they set out.
type packet struct {
	data []byte
	sent time.Time
}

func newLink(p *Proxy, client, server net.Conn) *link {
	ctx, cancel := context.WithCancel(context.Background())
	cut := func() {
		cancel()
		_ = client.Close()
		_ = server.Close()
	}
	return &link{proxy: p, client: client, server: server, cut: cut, gone: ctx.Done(), release: make(chan chan string)}
}

// run returns when both sides have closed.
func (l *link) run() {
	const inFlight = 1024
	requests, replies := make(chan packet, inFlight), make(chan packet, inFlight)
	var pumps sync.WaitGroup
	pumps.Go(func() { l.readRequests(requests); close(requests) })
	pumps.Go(func() { l.readReplies(replies); close(replies) })
	pumps.Go(func() { l.carry(requests, l.server, &l.proxy.requestDelay) })
	pumps.Go(func() { l.carry(replies, l.client, &l.proxy.replyDelay) })
	pumps.Wait()
}

func (l *link) readRequests(out chan<- packet) {
	r := bufio.NewReader(l.client)
	for {
		request, err := readFrame(r)
		if err != nil {
			return
		}
		// Only a replica's keep-alive newline has no words.
		if args := request.words; len(args) > 0 && !l.replicating.Load() {
			l.proxy.apply(watch, l, args)
			if l.proxy.apply(hold, l, args) != nil {
				l.holdBack(request, out)
				return
			}
			c := &call{args: args}
			if rule := l.proxy.apply(fail, l, args); rule != nil {
				c.failure, request.raw = rule.failure, standIn
			} else if strings.EqualFold(args[0], "PSYNC") {
				l.replicating.Store(true)
			}
			l.expect(c)
		}
		out <- packet{request.raw, time.Now()}
	}
}

// holdBack keeps the server's side open, with its login and database, until
// the request has been delivered and answered.
func (l *link) holdBack(request frame, out chan<- packet) {
	_ = l.client.Close()
	select {
	case late := <-l.release:
		l.expect(&call{args: request.words, late: late})
		out <- packet{request.raw, time.Now()}
		<-l.gone
	case <-l.gone:
	}
}

func (l *link) deliver() (string, error) {
	defer l.cut()
	late := make(chan string, 1)
	for timeout := time.After(patience); ; {
		select {
		case l.release <- late:
		case reply := <-late:
			return reply, nil
		case <-l.gone:
			return "", errors.New("the held request's connection was cut")
		case <-timeout:
			return "", errors.New("the held request got no reply")
		}
	}
}

func (l *link) readReplies(out chan<- packet) {
	r := bufio.NewReader(l.server)
	for {
		if _, err := r.Peek(1); err != nil {
			return
		}
		if l.replicating.Load() {
			chunk := make([]byte, r.Buffered())
			_, _ = r.Read(chunk) // It only copies from the buffer.
			out <- packet{chunk, time.Now()}
			continue
		}
		reply, err := readFrame(r)
		if err != nil {
			return
		}
		switch c := l.answered(reply); {
		case c == nil:
			if strings.HasSuffix(reply.pushKind(), "message") && l.proxy.apply(dropMessage, l, reply.words) != nil {
				continue
			}
		case c.late != nil:
			c.late <- string(reply.raw)
		case c.failure != "":
			reply.raw = []byte("-" + c.failure + "\r\n")
		case !bytes.HasPrefix(reply.raw, []byte("-NOSCRIPT")) && l.proxy.apply(dropReply, l, c.args) != nil:
			return
		}
		out <- packet{reply.raw, time.Now()}
	}
}

func (l *link) expect(c *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, c)
}

// answered returns the call that a frame completes, if any. SUBSCRIBE and its
// kin get no reply, only a push of the same name for each channel.
func (l *link) answered(reply frame) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.calls) == 0 {
		return nil
	}
	c := l.calls[0]
	if kind := reply.pushKind(); kind != "" {
		if !strings.EqualFold(kind, c.args[0]) {
			return nil
		}
		if c.confirmed++; c.confirmed < len(c.args)-1 {
			return nil
		}
	}
	l.calls = l.calls[1:]
	return c
}

// carry writes packets to one side, then passes on the close that ended them.
// It ignores write errors: the reader of that side meets the same error.
func (l *link) carry(packets <-chan packet, to net.Conn, delay *time.Duration) {
	w := bufio.NewWriter(to)
	for p := range packets {
		if wait := time.Until(p.sent.Add(l.pass(delay))); wait > 0 {
			_ = w.Flush()
			select {
			case <-time.After(wait):
			case <-l.gone:
			}
		}
		_, _ = w.Write(p.data)
		if len(packets) == 0 {
			_ = w.Flush()
		}
	}
	l.pass(delay)
	_ = to.Close()
}

// pass blocks while the link is silent, then reads one of the proxy's delays.
func (l *link) pass(delay *time.Duration) time.Duration {
	for {
		l.proxy.mu.Lock()
		silent, healed, d := l.silent, l.proxy.healed, *delay
		l.proxy.mu.Unlock()
		if !silent {
			return d
		}
		select {
		case <-healed:
		case <-l.gone:
			return 0
		}
	}
}
