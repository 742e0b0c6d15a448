package redistest

import (
	"net"
	"regexp"
	"testing"
)

// A Pair is a primary and its replica.
type Pair struct {
	// Primary and Replica are named for the roles that they start in.
	Primary, Replica *Server
	// Link carries the replication stream. Silence or Refuse it to leave the
	// replica behind. It is nil unless the pair was started with one.
	Link *Proxy

	servers fleet
}

// StartPair runs a primary and a replica, both with the given settings, and
// returns once the replica acknowledges writes.
func StartPair(t testing.TB, args ...string) *Pair {
	t.Helper()
	p, err := NewPair(args...)
	return keep(t, p, err)
}

// StartLinkedPair is [StartPair] with replication passing through a [Proxy].
func StartLinkedPair(t testing.TB, args ...string) *Pair {
	t.Helper()
	p, err := NewLinkedPair(args...)
	return keep(t, p, err)
}

// NewPair is [StartPair] for programs.
func NewPair(args ...string) (*Pair, error) { return newPair(false, args) }

// NewLinkedPair is [StartLinkedPair] for programs.
func NewLinkedPair(args ...string) (*Pair, error) { return newPair(true, args) }

func newPair(linked bool, args []string) (_ *Pair, err error) {
	p := &Pair{}
	defer onError(&err, p.Close)
	if err := p.servers.grow(2, func() (*Server, error) { return NewServer(args...) }); err != nil {
		return nil, err
	}
	p.Primary, p.Replica = p.servers[0], p.servers[1]
	source := p.Primary.Addr()
	if linked {
		if p.Link, err = NewProxy(source); err != nil {
			return nil, err
		}
		source = p.Link.Addr()
	}
	host, port, _ := net.SplitHostPort(source)
	if err := p.Replica.run("REPLICAOF", host, port); err != nil {
		return nil, err
	}
	if err := awaitReplication(p.Primary, p.Replica); err != nil {
		return nil, err
	}
	return p, nil
}

// awaitReplication waits until the replica follows the primary's writes. The
// link is reported as up as much as a second before the primary streams; it
// starts to when the replica first acknowledges, which shows as a replica's
// offset above zero.
func awaitReplication(primary, replica *Server) error {
	streaming := regexp.MustCompile("port=" + replica.port() + ",state=online,offset=[1-9]")
	return Await("replication to "+replica.Addr(), func() bool {
		info, err := primary.text("INFO", "replication")
		return err == nil && streaming.MatchString(info)
	})
}

// URL returns the address of the server that started as the primary.
func (p *Pair) URL() string { return p.Primary.URL() }

// Promote makes the replica a primary. The old primary is left as it is.
func (p *Pair) Promote() error { return p.Replica.run("REPLICAOF", "NO", "ONE") }

// Close ends both servers and the link.
func (p *Pair) Close() {
	if p.Link != nil {
		p.Link.Close()
	}
	p.servers.close()
}
