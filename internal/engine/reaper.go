package engine

import (
	"cmp"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// mark is a lease that a worker has seen expired.
type mark struct {
	expiry int64
	since  time.Time
}

// patrol marks expired workers, and recovers those that have stayed expired
// for a while with Redis in reach: after an outage, the live ones renew first.
// It returns when to patrol again, or the zero time.
func (s *session) patrol(reply *store.Reply, now, nextExpiry time.Time) time.Time {
	if reply.Unfinished {
		return now
	}
	wait := min(max(s.Lease*3/10, time.Second), 3*time.Second)
	next := nextExpiry
	marks, ripe := map[string]mark{}, map[string]int64{}
	for id, expiry := range reply.Expired {
		m, marked := s.marks[id]
		if !marked || m.expiry != expiry {
			m = mark{expiry, now}
		}
		if marks[id] = m; now.Sub(m.since) >= wait {
			ripe[id] = expiry
		} else {
			next = earliest(next, m.since.Add(wait))
		}
	}
	s.marks = marks

	if len(ripe) > 0 && s.fetching.Err() == nil && s.reaping.CompareAndSwap(false, true) {
		s.tasks.Go(func() {
			all := true
			for id, expiry := range ripe {
				all = s.reap(id, expiry) == nil && all
			}
			if s.reaping.Store(false); all {
				s.summon()
			}
		})
	}
	return next
}

// reap puts a dead worker's jobs back. If it fails half way, the worker stays
// among the expired, and whoever patrols next goes on.
func (s *session) reap(id string, expiry int64) error {
	seized, deaths, err := s.identity.Seize(s.life, id, expiry)
	if !seized {
		return cmp.Or(err, store.ErrLeaseLost)
	}
	// Sorting runs the user's code, so a job can kill its reaper too. Going one
	// job at a time then shows which.
	careful := deaths > 0
	batches, err := s.identity.Held(s.life, id)
	if err != nil {
		return err
	}
	count := 0
	for _, b := range batches {
		count += b.Left
		for i := 0; b.Left > 0; {
			var settlement store.Settlement
			for ; i < len(b.Jobs) && !settlement.Full() && (settlement.Empty() || !careful || b.Purpose() != store.ToSort); i++ {
				if b.Settled(i) {
					continue
				}
				outcome, err := s.orphaned(b, &b.Jobs[i], deaths)
				if err != nil {
					return err
				}
				settlement.Add(b, i, &outcome)
			}
			if applied, err := s.identity.Recover(s.life, id, &settlement); !applied || settlement.Empty() {
				return cmp.Or(err, store.ErrLeaseLost) // another worker is at it
			}
			settlement.Confirm()
			deaths = 0
		}
	}
	if count > 0 {
		s.log.Warn("recovered the jobs of a worker that stopped renewing its lease", "worker", id, "jobs", count)
	}
	return s.identity.Retire(s.life, id)
}

func (s *session) orphaned(b *store.Batch, job *store.Job, deaths int) (store.Outcome, error) {
	switch {
	case b.Purpose() != store.ToSort:
		return s.crashed(job, b.Purpose() == store.ToRunAlone), nil
	case deaths >= loneCrashes:
		return s.giveUp(job, &store.Record{Error: "crash: the worker's process died each time it derived this job's keys"}), nil
	}
	return s.sorted(s.identity, job)
}
