//go:build unix

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/ferryq/ferry/internal/redistest"
)

// effect is what Ferry's promises allow a fault to cause.
type effect int

const (
	// nothing: workers go on as if the fault were not there.
	nothing effect = iota
	// outage delays calls to Redis. The only runs that it may repeat are those whose handlers it cancelled.
	outage
	// handover ends one process cleanly, and may repeat only the runs that it cancelled.
	handover
	// severance ends one process or cuts it off, so its unsettled jobs may run again.
	severance
	// suspension is a severance that also keeps handlers from seeing their cancellation.
	suspension
	// amnesia is a failover in which Redis may lose its latest writes.
	amnesia
)

// incident is a fault that has happened.
type incident struct {
	name       string
	effect     effect
	victim     *process // nil for all
	begin, end moment
}

// A fault breaks something, and mends it before it returns.
type fault struct {
	name   string
	effect effect
	inject func(*strike) error
}

// strike is one injection in progress.
type strike struct {
	*round
	*incident
	ctx    context.Context
	random *rand.Rand
	seat   *seat // the victim's
}

// hold lets the fault last for a time between the two, in milliseconds.
func (s *strike) hold(least, most int) {
	select {
	case <-time.After(time.Duration(least+s.random.IntN(most-least+1)) * time.Millisecond):
	case <-s.ctx.Done():
	}
}

// choose makes a random process of a role the victim, and returns its seat, which no other strike gets meanwhile.
func (s *strike) choose(r role) *seat {
	seats := slices.DeleteFunc(slices.Clone(s.seats), func(st *seat) bool { return st.role != r })
	st := seats[s.random.IntN(len(seats))]
	st.mu.Lock()
	s.seat, s.victim, s.begin = st, st.process, now()
	return st
}

func (s *strike) anyKey() string { return flows[s.random.IntN(len(flows))].slotKey() }

var processFaults = []fault{
	{"kill-worker", severance, func(s *strike) error { return s.kill(worker) }},
	{"kill-producer", severance, func(s *strike) error { return s.kill(producer) }},
	{"stop-worker", handover, func(s *strike) error {
		st := s.choose(worker)
		err := s.victim.stop()
		if s.victim.abandoned() {
			s.effect = severance
		}
		return errors.Join(err, s.fill(st))
	}},
	{"freeze-worker", suspension, func(s *strike) error {
		s.choose(worker)
		err := s.victim.cmd.Process.Signal(syscall.SIGSTOP)
		s.hold(200, 4500)
		return errors.Join(err, s.victim.cmd.Process.Signal(syscall.SIGCONT))
	}},
}

func (s *strike) kill(r role) error {
	st := s.choose(r)
	s.victim.kill()
	return s.fill(st)
}

// serverFaults apply to any topology. primary returns the server that has a key.
func serverFaults(primary func(key string) (*redistest.Server, error)) []fault {
	on := func(do func(*strike, *redistest.Server) error) func(*strike) error {
		return func(s *strike) error {
			server, err := primary(s.anyKey())
			if err != nil {
				return err
			}
			return do(s, server)
		}
	}
	return []fault{
		{"flush-scripts", nothing, on(func(_ *strike, server *redistest.Server) error {
			_, err := server.Do("SCRIPT", "FLUSH")
			return err
		})},
		{"fill-memory", nothing, on(func(s *strike, server *redistest.Server) error {
			err := server.Fill()
			s.hold(200, 1200)
			return errors.Join(err, server.Unfill())
		})},
		{"cut-links", outage, on(func(_ *strike, server *redistest.Server) error {
			_, err := server.Do("CLIENT", "KILL", "TYPE", "normal")
			_, errSubscribers := server.Do("CLIENT", "KILL", "TYPE", "pubsub")
			return errors.Join(err, errSubscribers)
		})},
	}
}
