package redistest

import "strconv"

// A Migration is a Cluster slot on its way from one primary to another.
type Migration struct {
	// From and To are the slot's old and new owners.
	From, To *Server

	cluster *Cluster
	slot    string
}

// MoveSlot migrates a key's slot, with all the keys in it, to the next shard.
func (c *Cluster) MoveSlot(key string) error {
	m, err := c.BeginMove(key)
	if err != nil {
		return err
	}
	return m.Finish()
}

// BeginMove marks a key's slot as migrating and moves nothing yet, so that a
// test can stay in the state where clients meet ASK and TRYAGAIN.
func (c *Cluster) BeginMove(key string) (*Migration, error) {
	shard, err := c.shardOf(key)
	if err != nil {
		return nil, err
	}
	m := &Migration{cluster: c}
	if m.From, _, err = roles(c.shards[shard]); err != nil {
		return nil, err
	}
	if m.To, _, err = roles(c.shards[(shard+1)%shardCount]); err != nil {
		return nil, err
	}
	reply, err := m.From.Do("CLUSTER", "KEYSLOT", key)
	if err != nil {
		return nil, err
	}
	slot, err := reply.AsInt64()
	if err != nil {
		return nil, err
	}
	m.slot = strconv.FormatInt(slot, 10)
	if err := m.To.run("CLUSTER", "SETSLOT", m.slot, "IMPORTING", c.ids[m.From]); err != nil {
		return nil, err
	}
	return m, m.From.run("CLUSTER", "SETSLOT", m.slot, "MIGRATING", c.ids[m.To])
}

// Step moves one key, and reports false if none was left.
func (m *Migration) Step() (moved bool, err error) {
	reply, err := m.From.Do("CLUSTER", "GETKEYSINSLOT", m.slot, "1")
	if err != nil {
		return false, err
	}
	keys, err := reply.AsStrSlice()
	if err != nil || len(keys) == 0 {
		return false, err
	}
	return true, m.From.run("MIGRATE", "127.0.0.1", m.To.port(), keys[0], "0", "10000")
}

// Finish moves the remaining keys one by one, then hands the slot over.
func (m *Migration) Finish() (err error) {
	for moved := true; moved; {
		if moved, err = m.Step(); err != nil {
			return err
		}
	}
	// The new owner hears first, or the two would redirect to each other.
	primaries := []*Server{m.To, m.From}
	for _, shard := range m.cluster.shards {
		primary, _, err := roles(shard)
		if err != nil {
			return err
		}
		if primary != m.To && primary != m.From {
			primaries = append(primaries, primary)
		}
	}
	for _, primary := range primaries {
		if err := primary.run("CLUSTER", "SETSLOT", m.slot, "NODE", m.cluster.ids[m.To]); err != nil {
			return err
		}
	}
	return nil
}
