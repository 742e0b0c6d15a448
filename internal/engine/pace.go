package engine

import (
	"math"
	"time"
)

const (
	// A worker fetches ahead what it measures it will start within this time.
	lookAhead = 10 * time.Millisecond
	maxAhead  = 4096
)

// pace measures how many jobs a worker finishes in the time that it has any to
// run. Time spent waiting for Redis does not count, or a distant server would
// never be asked for enough.
type pace struct {
	finished float64
	busy     time.Duration
	since    time.Time // zero while no handler runs
}

// start and finish are told how many other handlers run.
func (p *pace) start(others int, now time.Time) {
	if others == 0 {
		p.since = now
	}
}

func (p *pace) finish(jobs, others int, now time.Time) {
	p.finished += float64(jobs)
	if others == 0 {
		p.busy, p.since = p.busy+max(0, now.Sub(p.since)), time.Time{}
	}
}

func (p *pace) forget() { p.finished = 0 }

// ahead is how many jobs to hold besides those that run.
func (p *pace) ahead(now time.Time) int {
	if !p.since.IsZero() {
		p.busy, p.since = p.busy+max(0, now.Sub(p.since)), now
	}
	if memory := 4 * lookAhead; p.busy > memory {
		p.finished, p.busy = p.finished*float64(memory)/float64(p.busy), memory
	}
	// A few quick jobs say little of the next thousand.
	return int(min(p.finished*float64(lookAhead)/float64(p.busy+1), 2*p.finished, maxAhead))
}

// demand is how many jobs could start now, and how many more to fetch ahead.
// The caller holds mu.
func (s *session) demand(now time.Time) (free, ahead int) {
	free = int(min(float64(s.Concurrency-s.busy)*float64(s.BatchSize), math.MaxInt32)) - len(s.queue) // either may be MaxInt
	if !s.limited {
		ahead = s.pace.ahead(now)
	}
	s.lowWater = ahead / 2
	return min(max(free, 0), maxAhead), max(0, ahead+min(free, 0))
}
