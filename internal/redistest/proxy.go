package redistest

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry/internal/redisproc"
)

// A Proxy stands between clients and one server and breaks their links on
// demand. It reads the protocol, so that a fault can pick out one request.
// Subscribers must speak RESP3. It is safe for concurrent use.
type Proxy struct {
	target  string
	port    *redisproc.Port
	running sync.WaitGroup

	mu           sync.Mutex
	listener     net.Listener // Nil while connections are refused.
	links        map[*link]struct{}
	rules        []*Rule
	silent       bool
	healed       chan struct{} // Closed and replaced by Heal.
	requestDelay time.Duration
	replyDelay   time.Duration
}

// StartProxy runs a proxy in front of the server at addr, a host:port.
// Clients of a Cluster or of Sentinel learn other addresses and go around it.
func StartProxy(t testing.TB, addr string) *Proxy {
	t.Helper()
	p, err := NewProxy(addr)
	return keep(t, p, err)
}

// NewProxy is [StartProxy] for programs.
func NewProxy(addr string) (*Proxy, error) {
	port, err := redisproc.ReservePort()
	if err != nil {
		return nil, err
	}
	p := &Proxy{target: addr, port: port, links: map[*link]struct{}{}, healed: make(chan struct{})}
	if err := p.Heal(); err != nil {
		port.Release()
		return nil, err
	}
	return p, nil
}

// Addr returns the proxy's host:port.
func (p *Proxy) Addr() string { return p.port.Addr() }

// URL returns the address that clients should use.
func (p *Proxy) URL() string { return "redis://" + p.Addr() }

// Links returns the number of open connections.
func (p *Proxy) Links() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Cut closes every open connection. New ones are accepted.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Refuse closes every open connection and refuses new ones until Heal.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
	p.mu.Unlock()
	p.Cut()
}

// Silence stops all traffic, on new connections too, without closing anything.
// As after a network partition, what was sent meanwhile arrives after Heal.
func (p *Proxy) Silence() {
	p.mu.Lock()
	p.silent = true
	p.mu.Unlock()
	p.SilenceOpen()
}

// SilenceOpen is Silence for the connections that are open now. New ones work,
// as when a firewall forgets its flows.
func (p *Proxy) SilenceOpen() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent = true
	}
}

// Delay adds latency to each request and to each reply, without limiting
// throughput. Zero removes it.
func (p *Proxy) Delay(request, reply time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requestDelay, p.replyDelay = request, reply
}

// Heal ends Refuse, Silence and SilenceOpen. Delays and rules stay.
func (p *Proxy) Heal() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = false
	for l := range p.links {
		l.silent = false
	}
	close(p.healed)
	p.healed = make(chan struct{})

	if p.listener == nil {
		// A process that another test has just forked keeps a closed listener open until it execs.
		var listener net.Listener
		var err error
		if Await("the proxy's port", func() bool {
			listener, err = net.Listen("tcp", p.Addr())
			return err == nil
		}) != nil {
			return err
		}
		p.listener = listener
		p.running.Go(func() { p.accept(listener) })
	}
	return nil
}

// Close ends the proxy and every connection through it.
func (p *Proxy) Close() {
	p.Refuse()
	p.running.Wait()
	p.port.Release()
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := newLink(p, client, server)
	defer l.cut()

	p.mu.Lock()
	if p.listener == nil { // Refuse came after Accept.
		p.mu.Unlock()
		return
	}
	l.silent = p.silent
	p.links[l] = struct{}{}
	p.mu.Unlock()

	l.run()

	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}
