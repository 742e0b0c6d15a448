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

// deployment is a topology and the faults that it can have.
type deployment struct {
	redistest.Topology
	faults []fault
	// proxied is the address to put a proxy in front of for each process, where clients would not go around it.
	proxied string
	primary func(key string) (*redistest.Server, error)
}

var topologies = map[string]func() (*deployment, error){"standalone": standalone, "sentinel": sentinel, "cluster": cluster}

func standalone() (*deployment, error) {
	server, err := redistest.NewServer("--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-min-size", "16mb")
	if err != nil {
		return nil, err
	}
	silence := func(s *strike, seats ...*seat) (err error) {
		for _, st := range seats {
			st.proxy.Silence()
		}
		s.hold(300, 4500)
		for _, st := range seats {
			err = errors.Join(err, st.proxy.Heal())
		}
		return err
	}
	return &deployment{server, []fault{
		{"drop-replies", outage, func(s *strike) error {
			for _, st := range s.seats {
				defer st.proxy.DropReply(1+s.random.IntN(4), redistest.Command("EVALSHA", "EVAL", "EXEC")).Remove()
			}
			s.hold(300, 500)
			return nil
		}},
		{"silence-all", outage, func(s *strike) error { return silence(s, s.seats...) }},
		{"silence-worker", severance, func(s *strike) error {
			return silence(s, s.choose(worker))
		}},
		{"kill-redis", outage, func(s *strike) error {
			server.Kill()
			s.hold(0, 3500)
			return server.Restart(s.ctx)
		}},
	}, server.Addr(), func(string) (*redistest.Server, error) { return server, nil }}, nil
}

func sentinel() (*deployment, error) {
	group, err := redistest.NewSentinel()
	if err != nil {
		return nil, err
	}
	return &deployment{group, []fault{
		{"kill-primary", amnesia, func(s *strike) error {
			killed, err := group.KillPrimary()
			if err == nil {
				err = killed.Restart(s.ctx)
			}
			return errors.Join(err, group.Settle())
		}},
		{"fail-over", amnesia, func(*strike) error { return group.Failover() }},
	}, "", func(string) (*redistest.Server, error) {
		primary, _, err := group.Roles()
		return primary, err
	}}, nil
}

func cluster() (*deployment, error) {
	nodes, err := redistest.NewCluster(1)
	if err != nil {
		return nil, err
	}
	return &deployment{nodes, []fault{
		{"kill-primary", amnesia, func(s *strike) error {
			killed, err := nodes.KillPrimary(s.anyKey())
			if err == nil {
				err = killed.Restart(s.ctx)
			}
			return errors.Join(err, nodes.Settle())
		}},
		// A Cluster's planned failover waits for the replica to catch up.
		{"fail-over", outage, func(s *strike) error { return nodes.Failover(s.anyKey()) }},
		{"move-slot", outage, func(s *strike) error {
			move, err := nodes.BeginMove(s.anyKey())
			if err != nil {
				return err
			}
			_, err = move.Step()
			s.hold(0, 2500)
			return errors.Join(err, move.Finish())
		}},
	}, "", nodes.Owner}, nil
}
