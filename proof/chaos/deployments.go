//go:build unix

package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/ferryq/ferry/internal/redistest"
)

// deployment is a topology and the faults that it can have.
type deployment struct {
	redistest.Topology
	faults []fault
	// proxied is the address to put a proxy in front of for each process, where clients would not go around it.
	proxied string
	primary func(key string) (*redistest.Server, error)
}

var acknowledged = regexp.MustCompile(`state=online,offset=(\d+)`)

// awaitReplicas lets each replica catch up with what its primary has now. A push
// does not wait for a replica that is still in its first sync, so promoting that
// replica too soon would lose jobs that Ferry never promised to keep.
func (d *deployment) awaitReplicas() error {
	primaries := map[*redistest.Server]bool{}
	for _, f := range flows {
		server, err := d.primary(f.slotKey())
		if err != nil {
			return err
		}
		primaries[server] = true
	}
	for server := range primaries {
		written, err := server.Info("master_repl_offset")
		if err != nil {
			return err
		}
		goal, _ := strconv.Atoi(written)
		if err := redistest.Await("the replica of "+server.Addr()+" to catch up", func() bool {
			replica, _ := server.Info("slave0")
			match := acknowledged.FindStringSubmatch(replica)
			if match == nil {
				return false
			}
			offset, _ := strconv.Atoi(match[1])
			return offset >= goal
		}); err != nil {
			return err
		}
	}
	return nil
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
	watch := detector{group.Sentinels(), "SENTINEL SET ferry down-after-milliseconds 1000"}
	// A sentinel that is kept waiting for two seconds would otherwise do nothing for thirty.
	if err := errors.Join(watch.relax(), onEach(group.Sentinels(), "SENTINEL DEBUG tilt-trigger "+never)); err != nil {
		group.Close()
		return nil, err
	}
	return &deployment{group, []fault{
		{"kill-primary", amnesia, watch.during(func(s *strike) error {
			killed, err := group.KillPrimary()
			if err == nil {
				err = killed.Restart(s.ctx)
			}
			return errors.Join(err, group.Settle())
		})},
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
	watch := detector{nodes.Nodes(), "CONFIG SET cluster-node-timeout 2000"}
	if err := watch.relax(); err != nil {
		nodes.Close()
		return nil, err
	}
	return &deployment{nodes, []fault{
		{"kill-primary", amnesia, watch.during(func(s *strike) error {
			killed, err := nodes.KillPrimary(s.anyKey())
			if err == nil {
				err = killed.Restart(s.ctx)
			}
			return errors.Join(err, nodes.Settle())
		})},
		// A Cluster's planned failover waits for the replica to catch up.
		{"fail-over", outage, watch.during(func(s *strike) error { return nodes.Failover(s.anyKey()) })},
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

// detector is the timeout after which servers fail a primary over. It is short
// only during a planned failover, or an overloaded machine would cause others,
// which no incident would explain.
type detector struct {
	servers []*redistest.Server
	// sharpen is the command that makes it short. Its last word is the timeout.
	sharpen string
}

// never is a time in milliseconds that no stall of the machine reaches.
const never = "60000"

func (d detector) relax() error {
	return onEach(d.servers, d.sharpen[:strings.LastIndexByte(d.sharpen, ' ')+1]+never)
}

func (d detector) during(inject func(*strike) error) func(*strike) error {
	return func(s *strike) error {
		if err := onEach(d.servers, d.sharpen); err != nil {
			return err
		}
		return errors.Join(inject(s), d.relax())
	}
}

func onEach(servers []*redistest.Server, command string) error {
	words := strings.Fields(command)
	for _, server := range servers {
		if _, err := server.Do(words[0], words[1:]...); err != nil {
			return err
		}
	}
	return nil
}
