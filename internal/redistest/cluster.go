package redistest

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

const shardCount, slotCount = 3, 16384

// A Cluster is a Redis Cluster of three shards.
type Cluster struct {
	nodes  fleet
	shards [shardCount]fleet
	ids    map[*Server]string
}

// StartCluster runs three primaries with the given number of replicas each,
// and returns once every node serves the whole map.
func StartCluster(t testing.TB, replicas int, args ...string) *Cluster {
	t.Helper()
	c, err := NewCluster(replicas, args...)
	return keep(t, c, err)
}

// NewCluster is [StartCluster] for programs.
func NewCluster(replicas int, args ...string) (_ *Cluster, err error) {
	c := &Cluster{ids: map[*Server]string{}}
	defer onError(&err, c.Close)
	args = slices.Concat([]string{
		"--cluster-enabled", "yes",
		"--cluster-node-timeout", "2000",
		"--cluster-allow-replica-migration", "no",
	}, args)
	if err := c.nodes.grow(shardCount*(1+replicas), func() (*Server, error) { return NewServer(args...) }); err != nil {
		return nil, err
	}
	for i, node := range c.nodes {
		c.shards[i%shardCount] = append(c.shards[i%shardCount], node)
		if err := c.join(i, node); err != nil {
			return nil, err
		}
	}
	for _, shard := range c.shards {
		for _, replica := range shard[1:] {
			// A node refuses to follow one that it has not yet heard of.
			follows := func() bool { return replica.run("CLUSTER", "REPLICATE", c.ids[shard[0]]) == nil }
			if err := Await("a replica to join its shard", follows); err != nil {
				return nil, err
			}
		}
	}
	if err := c.Settle(); err != nil {
		return nil, err
	}
	return c, nil
}

// join introduces the ith node to those before it. The first three get the slots.
func (c *Cluster) join(i int, node *Server) (err error) {
	if c.ids[node], err = node.text("CLUSTER", "MYID"); err != nil {
		return err
	}
	commands := [][]string{{"SET-CONFIG-EPOCH", strconv.Itoa(i + 1)}}
	if i < shardCount {
		first, last := i*slotCount/shardCount, (i+1)*slotCount/shardCount-1
		commands = append(commands, []string{"ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)})
	}
	for _, other := range c.nodes[:i] {
		commands = append(commands, []string{"MEET", "127.0.0.1", other.port()})
	}
	for _, args := range commands {
		if err := node.run("CLUSTER", args...); err != nil {
			return err
		}
	}
	return nil
}

// URL names every node.
func (c *Cluster) URL() string { return c.nodes.url() }

// Nodes returns every node, primary or replica.
func (c *Cluster) Nodes() []*Server { return c.nodes }

// Settle waits until every replica follows its primary and every node knows
// every role. After restarting a killed node, call it before the next fault.
func (c *Cluster) Settle() error {
	for _, shard := range c.shards {
		primary, replicas, err := roles(shard)
		if err != nil {
			return err
		}
		for _, replica := range replicas {
			if err := awaitReplication(primary, replica); err != nil {
				return err
			}
		}
		err = c.nodes.await("a healthy cluster", func(node *Server) bool {
			reply, err := node.Do("CLUSTER", "REPLICAS", c.ids[primary])
			if err != nil {
				return false
			}
			known, err := reply.ToArray()
			return err == nil && len(known) == len(replicas) && node.says("cluster_state:ok", "CLUSTER", "INFO")
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// roles waits until exactly one live node of a shard calls itself its primary.
func roles(shard fleet) (primary *Server, replicas fleet, err error) {
	err = Await("one primary in the shard of "+shard[0].Addr(), func() bool {
		replicas = nil
		for _, node := range shard {
			if node.says("role:master", "INFO", "replication") {
				primary = node
			} else {
				replicas = append(replicas, node)
			}
		}
		return len(replicas) == len(shard)-1
	})
	return primary, replicas, err
}

// Owner returns the primary that serves a key.
func (c *Cluster) Owner(key string) (*Server, error) {
	shard, err := c.shardOf(key)
	if err != nil {
		return nil, err
	}
	primary, _, err := roles(c.shards[shard])
	return primary, err
}

// shardOf finds the shard that answers for a key without redirecting.
func (c *Cluster) shardOf(key string) (shard int, err error) {
	err = Await("a node that serves "+key, func() bool {
		i := slices.IndexFunc(c.nodes, func(node *Server) bool { return node.run("EXISTS", key) == nil })
		shard = i % shardCount
		return i >= 0
	})
	return shard, err
}

// Failover has a replica take over, without loss, the shard that serves a key.
func (c *Cluster) Failover(key string) error {
	shard, err := c.shardOf(key)
	if err != nil {
		return err
	}
	primary, replicas, err := roles(c.shards[shard])
	if err != nil {
		return err
	}
	if len(replicas) == 0 {
		return fmt.Errorf("%s has no replica to fail over to", primary.Addr())
	}
	if err := replicas[0].run("CLUSTER", "FAILOVER"); err != nil {
		return err
	}
	if err := Await("the primary to step down", func() bool { return primary.says("role:slave", "INFO", "replication") }); err != nil {
		return err
	}
	return c.Settle()
}

// KillPrimary kills the primary that serves a key, and returns it once a
// replica serves the key in its place.
func (c *Cluster) KillPrimary(key string) (*Server, error) {
	primary, err := c.Owner(key)
	if err != nil {
		return nil, err
	}
	primary.Kill()
	_, err = c.shardOf(key)
	return primary, err
}

// Close ends every node.
func (c *Cluster) Close() { c.nodes.close() }
