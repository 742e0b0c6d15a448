package store_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// model is a queue as its promises describe it, with nothing of how it is stored.
// Its clock counts minutes, so the real time that a test takes does not matter.
type model struct {
	now    int
	jobs   []*modelJob // all that are unfinished or dead, in the order of their pushes
	lanes  map[string][]*modelJob
	counts store.Stats
	limits store.Limits
	paused bool

	windows   map[string]window
	nextStart map[string]int // by rate key; "" is the queue's
	dueTaken  map[int]bool
}

type window struct {
	id   string
	ends int
}

type modelJob struct {
	id, payload       string
	key, unique, rate string
	priority          int
	state             store.State
	due, expires      int
	attempts, crashes int
	order             store.State // what an operator has asked of it while it is active
}

func minutes(n int) time.Duration { return time.Duration(n) * time.Minute }

// freeDelay returns a delay of at least n that ends when no other does, so that the order is certain.
func (m *model) freeDelay(n int) int {
	for n > 0 && m.dueTaken[m.now+n] {
		n++
	}
	m.dueTaken[m.now+n] = true
	return n
}

func (m *model) in(states ...store.State) []*modelJob {
	return slices.DeleteFunc(slices.Clone(m.jobs), func(j *modelJob) bool { return !slices.Contains(states, j.state) })
}

func (m *model) find(id string) *modelJob {
	if i := slices.IndexFunc(m.jobs, func(j *modelJob) bool { return j.id == id }); i >= 0 {
		return m.jobs[i]
	}
	return nil
}

// holder returns the ID that has a unique value, and the job if its end frees the value.
func (m *model) holder(unique string) (string, *modelJob) {
	if w := m.windows[unique]; w.ends > m.now {
		return w.id, nil
	}
	for _, j := range m.in(store.Ready, store.Delayed, store.Active) {
		if unique != "" && j.unique == unique {
			return j.id, j
		}
	}
	return "", nil
}

func (m *model) enqueue(j *modelJob, delay int) {
	if j.state, j.due = store.Delayed, m.now+delay; delay > 0 {
		return
	}
	if j.state = store.Ready; j.key != "" && !slices.Contains(m.lanes[j.key], j) {
		m.lanes[j.key] = append(m.lanes[j.key], j)
	}
}

// end takes a job out of its lane, and out of the model unless it is dead.
func (m *model) end(j *modelJob, state store.State) {
	same := func(other *modelJob) bool { return other == j }
	m.lanes[j.key] = slices.DeleteFunc(m.lanes[j.key], same)
	if j.state, j.expires, j.order = state, 0, ""; state != store.Dead {
		m.jobs = slices.DeleteFunc(m.jobs, same)
	}
	if counter := map[store.State]*int64{store.Done: &m.counts.Done, store.Cancelled: &m.counts.Cancelled, store.Expired: &m.counts.Expired}[state]; counter != nil {
		*counter++
	}
}

func (m *model) advance(n int) {
	m.now += n
	for _, j := range m.in(store.Ready, store.Delayed) {
		if j.expires > 0 && j.expires <= m.now {
			m.end(j, store.Expired)
		}
	}
	delayed := m.in(store.Delayed)
	slices.SortFunc(delayed, func(a, b *modelJob) int { return cmp.Compare(a.due, b.due) })
	for _, j := range delayed {
		if j.due <= m.now {
			m.enqueue(j, 0)
		}
	}
}

// mayStart reports whether a job could be fetched now, by a worker that is alone or not.
func (m *model) mayStart(j *modelJob, alone bool) bool {
	active := len(m.in(store.Active))
	return j.state == store.Ready && !m.paused && alone == (j.crashes >= 2) &&
		(j.key == "" || slices.Index(m.lanes[j.key], j) < max(1, m.limits.KeyConcurrency)) &&
		(m.limits.Concurrency == 0 || active < m.limits.Concurrency) &&
		m.nextStart[""] <= m.now && (j.rate == "" || alone || m.nextStart[j.rate] <= m.now)
}

// start marks a job active. Each rate in the test allows one start a minute.
func (m *model) start(j *modelJob, alone bool) {
	j.state = store.Active
	if m.limits.Rate.Count > 0 {
		m.nextStart[""] = m.now + 1
	}
	if m.limits.KeyRate.Count > 0 && j.rate != "" && !alone {
		m.nextStart[j.rate] = m.now + 1
	}
}

func (m *model) stats() store.Stats {
	s := m.counts
	s.Ready, s.Delayed = int64(len(m.in(store.Ready))), int64(len(m.in(store.Delayed)))
	s.Active, s.Dead = int64(len(m.in(store.Active))), int64(len(m.in(store.Dead)))
	return s
}
