package redistest

import (
	"fmt"
	"testing"

	"github.com/ferryq/ferry/internal/redisproc"
)

const masterSet = "ferry"

// sentinelConfig gives up on a primary after a second.
const sentinelConfig = `sentinel monitor ` + masterSet + ` 127.0.0.1 %d 2
sentinel down-after-milliseconds ` + masterSet + ` 1000
sentinel failover-timeout ` + masterSet + ` 3000
`

// A Sentinel is a primary and a replica watched by three sentinels.
type Sentinel struct {
	pair      *Pair
	sentinels fleet
}

// StartSentinel runs the five servers and returns once a failover could
// succeed. The settings apply to the primary and the replica.
func StartSentinel(t testing.TB, args ...string) *Sentinel {
	t.Helper()
	s, err := NewSentinel(args...)
	return keep(t, s, err)
}

// NewSentinel is [StartSentinel] for programs.
func NewSentinel(args ...string) (_ *Sentinel, err error) {
	pair, err := NewPair(args...)
	if err != nil {
		return nil, err
	}
	s := &Sentinel{pair: pair}
	defer onError(&err, s.Close)
	if err := s.sentinels.grow(3, s.newWatcher); err != nil {
		return nil, err
	}
	if err := s.Settle(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sentinel) newWatcher() (*Server, error) {
	const file = "sentinel.conf"
	watcher, err := newServer(
		redisproc.Config{File: file, Args: []string{"--sentinel"}},
		map[string][]byte{file: fmt.Appendf(nil, sentinelConfig, s.pair.Primary.Port())},
	)
	if err != nil {
		return nil, err
	}
	// The default periods stretch discovery and demotion to ten seconds each.
	if err := watcher.run("SENTINEL", "DEBUG", "info-period", "500", "publish-period", "200", "ping-period", "200"); err != nil {
		watcher.Close()
		return nil, err
	}
	return watcher, nil
}

// URL names the sentinels and the master set.
func (s *Sentinel) URL() string { return s.sentinels.url("master_set=" + masterSet) }

// Sentinels returns the three sentinels.
func (s *Sentinel) Sentinels() []*Server { return s.sentinels }

// Roles returns the two data servers as the sentinels now see them.
func (s *Sentinel) Roles() (primary, replica *Server, err error) {
	a, b := s.pair.Primary, s.pair.Replica
	err = Await("a sentinel that names the primary", func() bool {
		for _, watcher := range s.sentinels {
			if names(watcher, a) {
				primary, replica = a, b
			} else if names(watcher, b) {
				primary, replica = b, a
			}
		}
		return primary != nil
	})
	return primary, replica, err
}

func names(watcher, primary *Server) bool {
	return watcher.says("address="+primary.Addr()+",", "INFO", "sentinel")
}

// Settle waits until the replica follows the primary and every sentinel sees
// it and the other two. After restarting a killed server, call it before the
// next failover.
func (s *Sentinel) Settle() error {
	primary, replica, err := s.Roles()
	if err != nil {
		return err
	}
	if err := awaitReplication(primary, replica); err != nil {
		return err
	}
	healthy := "status=ok,address=" + primary.Addr() + ",slaves=1,sentinels=3"
	return s.sentinels.await("a healthy master set", func(watcher *Server) bool {
		return watcher.says(healthy, "INFO", "sentinel") && seesReplica(watcher)
	})
}

func seesReplica(watcher *Server) bool {
	reply, err := watcher.Do("SENTINEL", "REPLICAS", masterSet)
	if err != nil {
		return false
	}
	replicas, err := reply.ToArray()
	if err != nil || len(replicas) != 1 {
		return false
	}
	replica, err := replicas[0].AsStrMap()
	return err == nil && replica["flags"] == "slave" && replica["master-link-status"] == "ok"
}

// Failover promotes the replica while the primary lives, and returns once the
// two have swapped roles. Until the sentinels demote it, the old primary
// accepts writes that are then lost.
func (s *Sentinel) Failover() error {
	_, replica, err := s.Roles()
	if err != nil {
		return err
	}
	if err := s.sentinels[0].run("SENTINEL", "FAILOVER", masterSet); err != nil {
		return err
	}
	if err := s.awaitPromotion(replica); err != nil {
		return err
	}
	return s.Settle()
}

// KillPrimary kills the primary and returns it once every sentinel names the
// replica in its place.
func (s *Sentinel) KillPrimary() (*Server, error) {
	primary, replica, err := s.Roles()
	if err != nil {
		return nil, err
	}
	primary.Kill()
	return primary, s.awaitPromotion(replica)
}

func (s *Sentinel) awaitPromotion(replica *Server) error {
	return s.sentinels.await("the new primary", func(watcher *Server) bool { return names(watcher, replica) })
}

// Close ends all five servers.
func (s *Sentinel) Close() {
	s.sentinels.close()
	s.pair.Close()
}
