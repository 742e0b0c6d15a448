package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Action is a change that an operator makes to a job; act.lua describes each.
type Action string

// The actions.
const (
	Retry    Action = "retry"
	Cancel   Action = "cancel"
	Delete   Action = "delete"
	SetAside Action = "bury"
)

// Effect is what an Action found.
type Effect struct {
	// State is the one that the job was in, or empty if there is no such job.
	State State
	// Applied is false if the action does not apply to that state. For an
	// active job it means that its worker has been told.
	Applied bool
}

// Act applies an action to jobs, in as many calls as it takes, and returns an
// Effect for each that it got to. delay, if set, says how long the i-th job
// waits after a Retry.
func (s *Store) Act(ctx context.Context, t Target, action Action, ids []string, delay func(i int) time.Duration) ([]Effect, error) {
	effects, err := s.act(ctx, t, action, ids, delay, false)
	if err != nil || !slices.Contains(effects, Effect{}) {
		return effects, err
	}

	// A plain job that a worker holds is on no record; one that fails meanwhile is on a new one.
	active, err := s.Active(ctx, t)
	if err != nil {
		return effects, err
	}
	held := make(map[string]bool, len(active))
	for _, job := range active {
		held[job.ID] = true
	}
	for _, inHand := range []bool{true, false} {
		var missing []string
		var at []int
		for i, id := range ids {
			if effects[i] == (Effect{}) && held[id] == inHand {
				missing, at = append(missing, id), append(at, i)
			}
		}
		again, err := s.act(ctx, t, action, missing, nil, inHand)
		for i, effect := range again {
			effects[at[i]] = effect
		}
		if err != nil {
			return effects, err
		}
	}
	return effects, nil
}

func (s *Store) act(ctx context.Context, t Target, action Action, ids []string, delay func(int) time.Duration, held bool) ([]Effect, error) {
	effects := make([]Effect, 0, len(ids))
	for len(effects) < len(ids) {
		var page, delays []string
		for i := len(effects); i < len(ids) && len(page) < callRecords; i++ {
			page = append(page, storedID(ids[i]))
			if delay != nil {
				delays = append(delays, itoa(Span(min(delay(i), maxSpan))))
			}
		}
		args := append(appendList(appendList([]string{string(action)}, page...), delays...), flag(held))
		reply, err := s.call(ctx, actScript, t, args...)
		if err != nil {
			return effects, err
		}
		for _, found := range items(reply) {
			state, refused := strings.CutPrefix(text(found), "!")
			effects = append(effects, Effect{State(state), !refused && state != ""})
		}
	}
	return effects, nil
}

// Destroy removes all that Ferry keeps for a target, and its group or topic in
// Redis. A user's own list or stream stays. It refuses while workers are alive,
// since they would bring it back, and a topic or stream while it has Ferry's groups.
func (s *Store) Destroy(ctx context.Context, t Target) error {
	stats, err := s.Stats(ctx, t)
	if err != nil {
		return err
	}
	if stats.Workers > 0 {
		return fmt.Errorf("%w: %s has %d live workers; stop them first", ErrRefused, t, stats.Workers)
	}
	k := s.keys(t)
	doomed := slices.Clone(k.declared[:len(parts)])
	if t.Group != "" {
		_, err = s.call(ctx, groupScript, t, "destroy", "")
	} else if t.IsLog() {
		err = s.refuseIfGrouped(ctx, t)
		if t.Kind == Topic {
			doomed = append(doomed, k.source)
		}
	}
	if err != nil {
		return err
	}
	workers, err := s.Workers(ctx, t)
	if err != nil {
		return err
	}
	for _, worker := range workers {
		doomed = append(doomed, k.held(worker.ID))
	}
	if _, err := s.command(ctx, "UNLINK", doomed[0], doomed[1:]...); err != nil {
		return err
	}

	other := t
	other.RPush = !t.RPush
	for _, registry := range []string{s.scheduledKey(), s.registryKey()} {
		if _, err := s.command(ctx, "SREM", registry, t.member(), other.member()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) refuseIfGrouped(ctx context.Context, log Target) error {
	targets, err := s.Targets(ctx)
	for _, t := range targets {
		if t.Group != "" && t.Log() == log {
			return fmt.Errorf("%w: delete the %s first", ErrRefused, t)
		}
	}
	return err
}

// Admit stores jobs with their Body, Record, Progress and Result, under new IDs.
// It returns how many it got through, and how many of those it left out as duplicates.
func (s *Store) Admit(ctx context.Context, t Target, jobs []Status) (done, duplicates int, err error) {
	if _, err := s.command(ctx, "SADD", s.registryKey(), t.member()); err != nil {
		return 0, 0, err
	}
	for producer, call := s.newID(), 1; done < len(jobs); call++ {
		args, n, size := []string{producer, itoa(call), newSalt()}, 0, 0
		for ; done+n < len(jobs) && n < callRecords && size < callBytes; n++ {
			job, progress := jobs[done+n], ""
			if p := job.Progress; p.Done != 0 || p.Total != 0 || p.Note != "" || len(p.Checkpoint) > 0 {
				progress = marshal(p)
			}
			args = append(args, job.Record.encode(), string(job.Body), progress, job.Result)
			size += len(job.Body) + len(progress) + len(job.Result)
		}
		reply, err := s.call(ctx, admitScript, t, args...)
		var answer struct{ Duplicates int }
		if err == nil {
			err = unmarshal(text(reply), &answer)
		}
		if err != nil {
			return done, duplicates, err
		}
		done, duplicates = done+n, duplicates+answer.Duplicates
	}
	return done, duplicates, nil
}

// RecoverAll hands back the jobs of every crashed worker, for when no worker
// is left to do so. It returns ErrRefused if one is alive.
func (s *Store) RecoverAll(ctx context.Context, t Target) error {
	workers, err := s.Workers(ctx, t)
	if len(workers) == 0 {
		return err
	}
	now, err := s.Now(ctx, t)
	if err != nil {
		return err
	}
	alive := fmt.Errorf("%w: %s has live workers; stop them first", ErrRefused, t)
	if slices.ContainsFunc(workers, func(w WorkerStatus) bool { return w.Expiry.After(now) }) {
		return alive
	}
	reaper := s.NewWorker(t, Terms{})
	for _, w := range workers {
		if seized, _, err := reaper.Seize(ctx, w.ID, max(0, w.Expiry.UnixMilli())); !seized {
			return cmp.Or(err, alive)
		}
		batches, err := reaper.Held(ctx, w.ID)
		if err != nil {
			return err
		}
		for _, b := range batches {
			for i := 0; b.Left > 0; {
				var settlement Settlement
				for ; i < len(b.Jobs) && !settlement.Full(); i++ {
					if !b.Settled(i) {
						settlement.Add(b, i, &Outcome{Verb: Back})
					}
				}
				if applied, err := reaper.Recover(ctx, w.ID, &settlement); !applied || settlement.Empty() {
					return cmp.Or(err, alive)
				}
				settlement.Confirm()
			}
		}
		if err := reaper.Retire(ctx, w.ID); err != nil {
			return err
		}
	}
	return nil
}
