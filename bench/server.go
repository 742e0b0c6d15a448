package main

import (
	"strconv"
	"time"

	"github.com/ferryq/ferry/internal/redistest"
)

// A serverKind is what the contenders connect to.
type serverKind int

const (
	standalone serverKind = iota
	proxied               // Through a proxy that can count requests.
	distant               // Through a proxy that adds a millisecond a round trip.
	appendOnly            // With the AOF synced once a second.
	replicated            // With one replica.
	cluster               // Three primaries.
)

// A server is a running serverKind.
type server struct {
	redistest.Topology
	node  *redistest.Server // Nil for a pair or a cluster.
	proxy *redistest.Proxy  // Nil unless the kind has one.
}

func (kind serverKind) start() (s server, err error) {
	switch kind {
	case replicated:
		s.Topology, err = redistest.NewPair()
		return s, err
	case cluster:
		s.Topology, err = redistest.NewCluster(0)
		return s, err
	case appendOnly:
		s.node, err = redistest.NewServer("--appendonly", "yes")
	default:
		s.node, err = redistest.NewServer()
	}
	s.Topology = s.node
	if err != nil || (kind != proxied && kind != distant) {
		return s, err
	}
	if s.proxy, err = redistest.NewProxy(s.node.Addr()); err != nil {
		s.node.Close()
		return s, err
	}
	if kind == distant {
		// All on one leg: timers are too coarse for two halves of a millisecond.
		s.proxy.Delay(time.Millisecond, 0)
	}
	s.Topology = s.proxy
	return s, nil
}

func (s server) stop() {
	s.Close()
	if s.proxy != nil {
		s.node.Close()
	}
}

// growth returns how much the sum of some INFO fields grows during a call.
func (s server) growth(during func() error, fields ...string) (float64, error) {
	before, err := s.sum(fields)
	if err != nil {
		return 0, err
	}
	if err := during(); err != nil {
		return 0, err
	}
	after, err := s.sum(fields)
	return after - before, err
}

func (s server) sum(fields []string) (sum float64, err error) {
	for _, field := range fields {
		text, err := s.node.Info(field)
		if err != nil {
			return 0, err
		}
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}
