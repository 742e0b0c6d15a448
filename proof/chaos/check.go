//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// settling is how long after a handler returns its outcome may take to
	// reach Redis and its replica, leaving out the time that faults hold it up.
	settling = time.Second
	// reconnecting is how long after a fault a process may take to find Redis again.
	reconnecting = 2 * time.Second
)

// verdict is what the checks found in one round.
type verdict struct {
	accepted, dead int
	// repeats counts the extra runs by the fault that explains them.
	repeats map[string]int
	// excused counts the breaches of a key's order or exclusion that the promise leaves out.
	excused int
	// violations holds the descriptions of each kind of broken promise.
	violations map[string][]string
}

func (v *verdict) report(what, format string, args ...any) {
	v.violations[what] = append(v.violations[what], fmt.Sprintf(format, args...))
}

func (h *history) check() *verdict {
	v := &verdict{repeats: map[string]int{}, violations: map[string][]string{}}
	for _, p := range h.processes {
		if p.broke() {
			v.report("ended", "%s ended by itself with %s; see its log", p, p.cmd.ProcessState)
		}
	}
	lanes := map[jobID][]run{}
	least, most := make([]int64, len(flows)), make([]int64, len(flows))
	for id, j := range h.jobs {
		h.checkJob(v, id, j)
		h.checkRuns(v, j)
		if j.fate == accepted {
			least[id.Flow]++
		}
		if len(j.runs) > 0 || j.dead != "" {
			most[id.Flow]++
		}
		if flows[id.Flow].keyed {
			lanes[id.key()] = append(lanes[id.key()], j.runs...)
		}
	}
	for _, runs := range lanes {
		h.checkKey(v, runs)
	}
	for i, left := range h.remains {
		s, name := left.stats, flows[i].target
		if s.Ready != 0 || s.Delayed != 0 || s.Active != 0 || left.pending != 0 || len(left.keys) > 0 {
			v.report("stranded", "%s has %d ready, %d delayed, %d active, %d pending and the keys %q", name, s.Ready, s.Delayed, s.Active, left.pending, left.keys)
		}
		// However often a job ran, Redis ends it once.
		if ended := s.Done + s.Dead; ended < least[i] || ended > most[i] || s.Lost != 0 {
			v.report("miscounted", "%s ended %d jobs and lost %d; %d were accepted and %d were seen", name, ended, s.Lost, least[i], most[i])
		}
	}
	return v
}

func (h *history) checkJob(v *verdict, id jobID, j *job) {
	ended := func(outcome kind) bool {
		return slices.ContainsFunc(j.runs, func(r run) bool { return r.outcome == outcome })
	}
	if j.fate == accepted {
		v.accepted++
	}
	if j.dead != "" {
		v.dead++
	}
	switch {
	case j.fate == accepted && !ended(succeeded) && j.dead == "":
		v.report("lost", "%s was accepted at %s, and is neither done nor dead; its runs: %v", id, j.pushed, j.runs)
	case j.fate == 0, j.fate == refused && len(j.runs) > 0:
		v.report("phantom", "%s was never stored, and has the runs %v", id, j.runs)
	case j.twice:
		v.report("duplicate", "%s is unique, and was stored twice", id)
	case ended(garbled):
		v.report("garbled", "%s came with another payload", id)
	case j.dead != "" && !ended(buried) && !strings.HasPrefix(j.dead, "crash"):
		v.report("dead", "%s is dead with %q; its runs: %v", id, j.dead, j.runs)
	case len(j.runs) > 0 && j.runs[0].begin < j.pushed.add(flows[id.Flow].delay):
		v.report("early", "%s was pushed at %s", j.runs[0], j.pushed)
	}
}

// checkRuns wants a reason for each run but the first.
func (h *history) checkRuns(v *verdict, j *job) {
	var allowed uint32 = 1
	for i, r := range j.runs {
		if r.attempt > allowed {
			v.report("attempts", "%s follows no failed attempt", r)
		}
		if r.outcome == failed {
			allowed = r.attempt + 1
		}
		if i == 0 || j.runs[i-1].outcome == failed && r.attempt > j.runs[i-1].attempt {
			continue
		}
		if cause := h.explain(j.runs[i-1], r); cause != nil {
			v.repeats[cause.name]++
		} else {
			v.report("repeat", "no fault explains %s after %s", r, j.runs[i-1])
		}
	}
}

// explain finds a fault after which a job may run again.
func (h *history) explain(first, again run) *incident {
	for i := range h.incidents {
		in := &h.incidents[i]
		switch {
		case in.begin > again.begin || in.effect == nothing:
		case in.effect >= severance && h.catches(in, first), h.wakes(in, again):
			return in
		case first.outcome == interrupted && in.touches(first.process) && in.begin <= first.end && first.end <= in.end.add(reconnecting):
			return in
		}
	}
	return nil
}

func (in *incident) touches(p *process) bool { return in.victim == nil || in.victim == p }

// catches reports whether Redis may have been without a run's outcome during an incident.
func (h *history) catches(in *incident, r run) bool {
	return in.touches(r.process) && r.begin <= in.end.add(reconnecting) && h.clearTime(r.process, r.end, in.begin) < settling
}

// wakes reports whether a run began in a frozen process, which wrote that down only when it thawed.
func (h *history) wakes(in *incident, r run) bool {
	return in.effect == suspension && in.victim == r.process && in.begin <= r.begin && r.begin <= in.end.add(settling)
}

// clearTime is how long between two moments no fault kept a process from Redis.
func (h *history) clearTime(p *process, from, to moment) (total time.Duration) {
	const step = settling / 10
	for at := from; at < to && total < settling; at = at.add(step) {
		if !slices.ContainsFunc(h.incidents, func(in incident) bool {
			return in.effect != nothing && in.touches(p) && in.begin <= at && at <= in.end.add(reconnecting)
		}) {
			total += step
		}
	}
	return total
}

// checkKey holds the runs of one key to their order and exclusion. The promise
// leaves out a Redis that loses writes, and a handler that cannot be cancelled.
func (h *history) checkKey(v *verdict, runs []run) {
	slices.SortFunc(runs, byStart)
	breach := func(what string, first, second run) {
		if slices.ContainsFunc(h.incidents, func(in incident) bool {
			frozen := in.effect == suspension && in.victim == first.process && first.begin <= in.end && in.begin <= first.end
			forgotten := in.effect == amnesia && h.catches(&in, first)
			return in.begin <= second.begin && (frozen || forgotten) || h.wakes(&in, second)
		}) {
			v.excused++
		} else {
			v.report(what, "%s began after %s", second, first)
		}
	}
	longest := 0 // the run so far that ended last
	for i := 1; i < len(runs); i++ {
		if runs[i].begin < runs[longest].end {
			breach("overlap", runs[longest], runs[i])
		}
		if runs[i].job.N < runs[i-1].job.N {
			breach("order", runs[i-1], runs[i])
		}
		if runs[i].end > runs[longest].end {
			longest = i
		}
	}
}
