//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/store"
)

// history is what the ledgers say happened, and what Redis was left with.
type history struct {
	jobs      map[jobID]*job
	incidents []incident
	processes []*process
	remains   []remains // by flow
}

type job struct {
	pushed moment
	// fate is accepted or refused, or pushing if the producer never learnt which.
	fate  kind
	twice bool
	runs  []run // by their start
	// dead is the job's last error, if it is among the dead jobs.
	dead string
}

// run is one call of a handler.
type run struct {
	job     jobID
	process *process
	attempt uint32
	// outcome is started if the process died first.
	outcome    kind
	begin, end moment
}

var outcomes = map[kind]string{
	started: "cut short", succeeded: "succeeded", failed: "failed", buried: "buried", interrupted: "interrupted", garbled: "garbled",
}

func (r run) String() string {
	return fmt.Sprintf("%s (attempt %d on %s from %s to %s, %s)", r.job, r.attempt, r.process, r.begin, r.end, outcomes[r.outcome])
}

func byStart(a, b run) int { return cmp.Compare(a.begin, b.begin) }

type remains struct {
	stats ferry.Stats
	// pending counts a group's entries that were never acknowledged.
	pending int64
	// keys are those that should have gone with the last job.
	keys []string
}

func (r *round) history(ctx context.Context) (*history, error) {
	h := &history{jobs: map[jobID]*job{}, incidents: r.incidents, processes: r.processes}
	for _, p := range r.processes {
		events, err := readLedger(p.Ledger)
		if err != nil {
			return nil, err
		}
		h.add(p, events)
	}
	for _, j := range h.jobs {
		slices.SortFunc(j.runs, byStart)
	}
	for i := range flows {
		left, err := r.inspect(ctx, h, uint8(i))
		if err != nil {
			return nil, err
		}
		h.remains = append(h.remains, left)
	}
	return h, nil
}

func (h *history) job(id jobID) *job {
	j := h.jobs[id]
	if j == nil {
		j = &job{}
		h.jobs[id] = j
	}
	return j
}

func (h *history) add(p *process, events []event) {
	for _, e := range events {
		switch e.Kind {
		case pushing, accepted, refused:
			for id := e.Job; id.N < e.Job.N+e.Count; id.N++ {
				j := h.job(id)
				j.fate, j.pushed = e.Kind, cmp.Or(j.pushed, e.At)
			}
		case twice:
			h.job(e.Job).twice = true
		case stalled:
			h.incidents = append(h.incidents, incident{"stall", suspension, p, e.At.add(-time.Duration(e.Count) * time.Millisecond), e.At})
		case started:
			j := h.job(e.Job)
			j.runs = append(j.runs, run{e.Job, p, e.Count, started, e.At, p.ended})
		default:
			runs := h.job(e.Job).runs
			r := &runs[slices.IndexFunc(runs, func(r run) bool { return r.process == p && r.outcome == started })]
			r.outcome, r.end = e.Kind, e.At
		}
	}
}

// holdsJobs names the keys that an empty queue does not have.
var holdsJobs = strings.Fields("inlet jobs bodies ready delayed dead suspects lanes holders depths")

// inspect notes a flow's dead jobs and deletes them, which should leave nothing.
func (r *round) inspect(ctx context.Context, h *history, flow uint8) (left remains, err error) {
	f, s := flows[flow], bridge.Store(r.client)
	if left.stats, err = f.open(r.client).Stats(ctx); err != nil {
		return left, err
	}
	var dead []string
	for status, err := range f.open(r.client).Jobs(ctx, ferry.Dead) {
		if err != nil {
			return left, err
		}
		h.job(jobID{flow, status.Data.Producer, status.Data.N}).dead = status.LastError
		dead = append(dead, status.ID)
	}
	if _, err := s.Act(ctx, f.target, store.Delete, dead, nil); err != nil {
		return left, err
	}
	if f.target.IsLog() {
		groups, err := s.Groups(ctx, f.target)
		if err != nil {
			return left, err
		}
		left.pending = groups[f.target.Group].Pending
	}

	server, err := r.primary(f.slotKey())
	if err != nil {
		return left, err
	}
	reply, err := server.Do("KEYS", "ferry:{*"+string(f.target.Kind)+":"+strings.ReplaceAll(f.target.Name, "{", "%7B")+"[}:]*")
	if err != nil {
		return left, err
	}
	keys, err := reply.AsStrSlice()
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("found no key of %s; has the stored format changed?", f.target)
	}
	left.keys = slices.DeleteFunc(keys, func(key string) bool { return !slices.Contains(holdsJobs, key[strings.LastIndexByte(key, ':')+1:]) })
	return left, err
}
