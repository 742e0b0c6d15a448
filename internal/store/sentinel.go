package store

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"
)

// In a failover the sentinels promote the replica first. The old primary takes
// writes for some seconds more, and then discards them. To itself it looks like
// any primary whose replica is down; only the sentinels can tell the two apart.

var errAlone = fmt.Errorf("%w: the primary has no replica, and the sentinels may be replacing it", errAgain)

// A sentinel that takes longer than this is left out.
const sentinelTimeout = 500 * time.Millisecond

// lone is a primary that has had no replica since the sentinels vouched for it.
type lone struct {
	address string
	seen    time.Time
}

// primary returns the address that the driver sends writes to, if sentinels choose it.
func (l *link) primary() string {
	if l.solo.Mode() != rueidis.ClientModeSentinel {
		return ""
	}
	return slices.Collect(maps.Keys(l.solo.Nodes()))[0]
}

// stillLone notes that a primary has no replica, and reports whether it may take writes so.
func (s *Store) stillLone(address string) bool {
	known := s.lone.Load()
	if known == nil || known.address != address || time.Since(known.seen) > steady {
		return address == ""
	}
	s.lone.CompareAndSwap(known, &lone{address, time.Now()})
	return true
}

// vouch asks every sentinel, since at first only the one that leads a failover
// knows of it. It reports false if the primary at address is being replaced.
func (s *Store) vouch(address string) bool {
	asked := time.Now()
	var mu sync.Mutex
	var all sync.WaitGroup
	var ask func(sentinel string)
	known, newest, current, failing := map[string]bool{}, -1, address, false
	ask = func(sentinel string) { // with mu held
		if known[sentinel] {
			return
		}
		known[sentinel] = true
		all.Go(func() {
			primary, others := s.askSentinel(sentinel)
			mu.Lock()
			defer mu.Unlock()
			if epoch, err := strconv.Atoi(primary["config-epoch"]); err == nil && epoch > newest {
				newest, current = epoch, addressIn(primary)
			}
			failing = failing || strings.Contains(primary["flags"], "failover_in_progress")
			for _, other := range others {
				ask(other)
			}
		})
	}
	mu.Lock()
	for _, sentinel := range s.redis.InitAddress {
		ask(sentinel)
	}
	mu.Unlock()
	all.Wait()
	if failing || current != address {
		return false
	}
	s.lone.Store(&lone{address, asked})
	return true
}

// askSentinel returns what a sentinel knows of the primary, and the other sentinels that it can reach.
func (s *Store) askSentinel(address string) (primary map[string]string, others []string) {
	o := s.redis.Sentinel
	o.Dialer.Timeout = sentinelTimeout
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{address}, ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
		Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig, Dialer: o.Dialer, DialCtxFn: s.redis.DialCtxFn,
		ConnWriteTimeout: sentinelTimeout, AlwaysRESP2: s.redis.AlwaysRESP2, ReadBufferEachConn: 4 << 10, WriteBufferEachConn: 4 << 10, RingScaleEachConn: 2,
	})
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return nil, nil
	}
	b := client.B()
	replies := client.DoMulti(context.Background(), b.Arbitrary("SENTINEL", "MASTER", o.MasterSet).Build(), b.SentinelSentinels().Master(o.MasterSet).Build())
	primary, _ = replies[0].AsStrMap()
	peers, _ := replies[1].ToArray()
	for _, peer := range peers {
		if info, _ := peer.AsStrMap(); !strings.Contains(info["flags"], "s_down") {
			others = append(others, addressIn(info))
		}
	}
	return primary, others
}

func addressIn(info map[string]string) string { return net.JoinHostPort(info["ip"], info["port"]) }
