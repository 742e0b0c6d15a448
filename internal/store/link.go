package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/rueidis"
)

// link holds the two drivers. Calls on shared are pipelined and can always be
// cancelled. solo lends whole connections to whatever may hold one up (WAIT,
// blocking reads, subscriptions) and carries large bodies.
type link struct{ shared, solo rueidis.Client }

func (l *link) close() {
	l.shared.Close()
	l.solo.Close()
}

// dial is one attempt to connect, which all who need it wait for.
type dial struct {
	done chan struct{}
	link *link
	err  error
}

func (s *Store) connect(ctx context.Context) (*link, error) {
	if l := s.link.Load(); l != nil {
		return l, nil
	}
	s.mu.Lock()
	if s.life.Err() != nil {
		s.mu.Unlock()
		return nil, ErrClosed
	}
	if s.dialing == nil {
		d := &dial{done: make(chan struct{})}
		s.dialing = d
		s.tasks.Go(func() { s.finishDial(d) })
	}
	d := s.dialing
	s.mu.Unlock()

	select {
	case <-d.done:
		return d.link, d.err
	case <-ctx.Done():
		return nil, unsentError{ctx.Err()}
	}
}

func (s *Store) finishDial(d *dial) {
	defer close(d.done)
	l, err := s.open()
	if err != nil {
		d.err = unsentError{s.observe(context.Background(), err)}
		s.mu.Lock()
		s.dialing = nil
		s.mu.Unlock()
		return
	}
	d.link = l
	s.link.Store(l)
}

func (s *Store) open() (*link, error) {
	option := s.redis
	option.InitAddress = append([]string(nil), option.InitAddress...)
	solo, err := rueidis.NewClient(option)
	if err != nil {
		return nil, err
	}
	option.AlwaysPipelining, option.RingScaleEachConn = true, 10
	shared, err := rueidis.NewClient(option)
	if err != nil {
		solo.Close()
		return nil, err
	}
	l := &link{shared, solo}
	for _, node := range s.inspect(s.life, l) { // an old server takes one section or none
		if err := s.suitable(node.Info); err != nil {
			l.close()
			return nil, err
		}
	}
	return l, nil
}

// suitable refuses a server on which jobs are not safe. What INFO does not tell passes.
func (s *Store) suitable(info map[string]string) error {
	version := info["redis_version"]
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < 7 {
		return fmt.Errorf("%w: it is Redis %s, and Ferry needs 7.0 or later", ErrUnsuitable, version)
	}
	if policy := info["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys-") && info["maxmemory"] != "0" && !s.options.AllowEviction {
		return fmt.Errorf("%w: its maxmemory-policy is %s, which evicts whole queues; set it to noeviction", ErrUnsuitable, policy)
	}
	return nil
}

// Node is one server and what INFO says of it.
type Node struct {
	Address string
	Info    map[string]string
	// Err says why there is no Info: the node is down, or INFO is denied.
	Err error
}

// Nodes reads the given sections of INFO from every server.
func (s *Store) Nodes(ctx context.Context, sections ...string) ([]Node, error) {
	l, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return s.inspect(ctx, l, sections...), nil
}

func (s *Store) inspect(ctx context.Context, l *link, sections ...string) []Node {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	clients := l.shared.Nodes()
	nodes := make([]Node, 0, len(clients))
	var all sync.WaitGroup
	for address, client := range clients {
		nodes = append(nodes, Node{Address: address, Info: map[string]string{}})
		node := &nodes[len(nodes)-1]
		all.Go(func() {
			var reply string
			reply, node.Err = client.Do(ctx, client.B().Info().Section(sections...).Build()).ToString()
			for line := range strings.Lines(reply) {
				if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
					node.Info[name] = value
				}
			}
		})
	}
	all.Wait()
	return nodes
}
