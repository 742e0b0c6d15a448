//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// round is one seed on one topology.
type round struct {
	settings
	*deployment
	seed   uint64
	dir    string
	client *ferry.Client // the run's own, which meets no proxy
	seats  []*seat

	mu        sync.Mutex
	processes []*process
	incidents []incident
}

// seat is a place for one process after another.
type seat struct {
	role  role
	proxy *redistest.Proxy

	mu      sync.Mutex
	process *process
}

var roles = []role{worker, worker, worker, producer, producer}

const producers = 2

// play runs the round, and returns all that the checks need.
func (r *round) play(ctx context.Context) (*history, error) {
	sets, err := r.faultSets()
	if err != nil {
		return nil, err
	}
	if r.client, err = ferry.Open(ctx, r.URL(), ferry.Logger(slog.New(slog.DiscardHandler))); err != nil {
		return nil, err
	}
	defer r.client.Close()
	if err := r.createGroups(ctx); err != nil {
		return nil, err
	}
	for _, role := range roles {
		// Keys keep their order across ways of pushing only once a worker has stored the rule.
		if role == producer {
			if err := redistest.Await("the workers", func() bool { return r.staffed(ctx) }); err != nil {
				return nil, err
			}
		}
		st := &seat{role: role}
		if r.proxied != "" {
			if st.proxy, err = redistest.NewProxy(r.proxied); err != nil {
				return nil, err
			}
			defer st.proxy.Close()
		}
		if err := r.fill(st); err != nil {
			return nil, err
		}
		defer func() { st.process.kill() }()
		r.seats = append(r.seats, st)
	}

	if err := redistest.Await("the first jobs", func() bool { return r.done(ctx) >= 500 }); err != nil {
		return nil, err
	}
	// Processes and servers break side by side, so that faults also come during others.
	injectors, striking := errgroup.WithContext(ctx)
	for i, faults := range sets {
		injectors.Go(func() error { return r.inject(striking, uint64(i), faults) })
	}
	if err := errors.Join(injectors.Wait(), r.stop(producer)); err != nil {
		return nil, err
	}
	r.drain(ctx)
	if err := errors.Join(r.stop(worker), ctx.Err()); err != nil {
		return nil, err
	}
	return r.history(ctx)
}

// faultSets returns the faults of processes and those of servers, as far as they are wanted.
func (r *round) faultSets() ([][]fault, error) {
	sets := [][]fault{slices.Clone(processFaults), append(serverFaults(r.primary), r.deployment.faults...)}
	if len(r.only) == 0 {
		return sets, nil
	}
	for i := range sets {
		sets[i] = slices.DeleteFunc(sets[i], func(f fault) bool { return !slices.Contains(r.only, f.name) })
	}
	if len(sets[0])+len(sets[1]) < len(r.only) {
		return nil, fmt.Errorf("-only: this topology does not have all of the faults %v", r.only)
	}
	return sets, nil
}

// createGroups also sets a window so small that any trimming of unfinished entries would show.
func (r *round) createGroups(ctx context.Context) (err error) {
	s := bridge.Store(r.client)
	for _, f := range flows {
		if f.target.IsLog() {
			err = errors.Join(err, s.PlaceGroup(ctx, f.target, store.Oldest, false), s.SetWindow(ctx, f.target, store.Window{MaxLength: 100}))
		}
	}
	return err
}

// fill starts the seat's next process.
func (r *round) fill(st *seat) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := orders{Role: st.role, Number: uint16(len(r.processes)), URL: r.URL(), Rate: r.rate / producers}
	if st.proxy != nil {
		o.URL = st.proxy.URL()
	}
	p, err := startProcess(r.dir, o)
	if err == nil {
		st.process, r.processes = p, append(r.processes, p)
	}
	return err
}

func (r *round) stop(role role) (err error) {
	for _, st := range r.seats {
		if st.role == role {
			err = errors.Join(err, st.process.stop())
		}
	}
	return err
}

// inject strikes with one fault after another, each in turn in a shuffled
// order, until each has come and the round has had its faults and its jobs.
func (r *round) inject(ctx context.Context, stream uint64, faults []fault) error {
	random := rand.New(rand.NewPCG(r.seed, stream))
	for again := false; len(faults) > 0; again = true {
		for _, i := range random.Perm(len(faults)) {
			s := &strike{round: r, incident: &incident{name: faults[i].name, effect: faults[i].effect}, ctx: ctx, random: random}
			if s.hold(200, 1200); ctx.Err() != nil || again && r.over(ctx) {
				return ctx.Err()
			}
			s.begin = now()
			err := faults[i].inject(s)
			if err == nil && s.effect == amnesia {
				err = r.awaitReplicas()
			}
			if s.end = now(); s.seat != nil {
				s.seat.mu.Unlock()
			}
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			if err := r.note(*s.incident); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *round) note(in incident) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.incidents = append(r.incidents, in)
	log, err := os.OpenFile(filepath.Join(r.dir, "faults.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(log, in.begin, in.end, in.name, in.victim)
	return errors.Join(err, log.Close())
}

// over gives up on the jobs after ten times the faults, so that a stuck queue cannot keep the round going.
func (r *round) over(ctx context.Context) bool {
	r.mu.Lock()
	n := len(r.incidents)
	r.mu.Unlock()
	return n >= 10*r.settings.faults || n >= r.settings.faults && (r.jobs == 0 || r.done(ctx) >= r.jobs)
}

func (r *round) staffed(ctx context.Context) bool {
	return !slices.ContainsFunc(flows, func(f flow) bool {
		stats, _ := f.open(r.client).Stats(ctx)
		return stats.Workers == 0
	})
}

func (r *round) done(ctx context.Context) int64 {
	done, _ := r.count(ctx)
	return done
}

// count sums the flows' counts. One that cannot be read counts as unfinished.
func (r *round) count(ctx context.Context) (done, unfinished int64) {
	for _, f := range flows {
		stats, err := f.open(r.client).Stats(ctx)
		if err != nil {
			unfinished++
		}
		done, unfinished = done+stats.Done, unfinished+stats.Ready+stats.Delayed+stats.Active
	}
	return done, unfinished
}

// drain waits until no job is unfinished, or none has finished for too long.
func (r *round) drain(ctx context.Context) {
	for last, moved := int64(0), time.Now(); time.Since(moved) < r.patience && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		done, unfinished := r.count(ctx)
		if unfinished == 0 {
			return
		}
		if done > last {
			last, moved = done, time.Now()
		}
	}
}
