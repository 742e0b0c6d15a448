package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferryq/ferry/internal/cron"
)

// Schedule pushes a job to a queue or a list at each of its ticks.
type Schedule struct {
	Name string `json:"-"`
	// Exactly one of Every, in milliseconds, and Cron is set.
	Every int64  `json:"every,omitempty"`
	Cron  string `json:"cron,omitempty"`
	Zone  string `json:"zone,omitempty"`
	// Overlap lets a tick fire while the last one's job is unfinished.
	Overlap bool `json:"overlap,omitempty"`
	// Options are those of each job. They are a string, which a script passes on unchanged.
	Options string `json:"options"`

	Paused bool `json:"paused,omitempty"`
	// Next is the next tick, in Unix milliseconds.
	Next int64 `json:"next"`
	// Fired counts the jobs pushed, and Skipped the ticks that were missed or would have overlapped.
	Fired   int64  `json:"fired,omitempty"`
	Skipped int64  `json:"skipped,omitempty"`
	Last    int64  `json:"last,omitempty"`
	LastJob string `json:"last_job,omitempty"`
	// Change tells each stored text from all before it, and a resend from a rival.
	Change string `json:"change"`

	seen string
}

// SetOptions sets the options of each job.
func (sc *Schedule) SetOptions(options Record) error {
	sc.Options = options.encode()
	return options.Check()
}

// Body returns what stands for the body of the schedule's jobs; see Load.
func (sc *Schedule) Body() Body { return Body("r=" + sc.Name) }

func (sc *Schedule) clock() (cron.Clock, error) {
	clock, err := cron.Parse(cron.Spec{Every: time.Duration(sc.Every) * time.Millisecond, Cron: sc.Cron, Zone: sc.Zone})
	if err != nil {
		err = fmt.Errorf("%w: schedule %q: %w", ErrInvalid, sc.Name, err)
	}
	return clock, err
}

// SetSchedule creates or replaces a schedule. One that exists keeps its counts,
// its pause and, unless its timing changes, its next tick, so every process may
// declare it at start-up.
func (s *Store) SetSchedule(ctx context.Context, t Target, sc Schedule, body Body) error {
	clock, err := sc.clock()
	if err = errors.Join(err, t.Check(), Target{Kind: "schedule", Name: sc.Name}.Check()); err != nil {
		return err
	}
	for _, registry := range []string{s.registryKey(), s.scheduledKey()} {
		if _, err := s.command(ctx, "SADD", registry, t.member()); err != nil {
			return err
		}
	}
	return s.editSchedule(ctx, t, sc.Name, body, func(old *Schedule, now time.Time) (fire bool, err error) {
		if old.Every != sc.Every || old.Cron != sc.Cron || old.Zone != sc.Zone {
			old.Next = clock.Next(now).UnixMilli()
		}
		old.Every, old.Cron, old.Zone, old.Overlap, old.Options = sc.Every, sc.Cron, sc.Zone, sc.Overlap, sc.Options
		return false, nil
	})
}

// PauseSchedule stops or resumes a schedule. Ticks that pass while it is paused are not made up for.
func (s *Store) PauseSchedule(ctx context.Context, t Target, name string, paused bool) error {
	return s.editSchedule(ctx, t, name, "", func(sc *Schedule, now time.Time) (bool, error) {
		clock, err := sc.clock()
		if err == nil && sc.Paused && !paused {
			sc.Next = clock.Next(now).UnixMilli()
		}
		sc.Paused = paused
		return false, err
	})
}

// RunSchedule fires a schedule now, besides its ticks. Its overlap policy applies.
func (s *Store) RunSchedule(ctx context.Context, t Target, name string) error {
	return s.editSchedule(ctx, t, name, "", func(*Schedule, time.Time) (bool, error) { return true, nil })
}

// RemoveSchedule removes a schedule. Jobs that it has pushed stay.
func (s *Store) RemoveSchedule(ctx context.Context, t Target, name string) error {
	for first := true; ; first = false {
		sc, err := s.Schedule(ctx, t, name)
		if !first && errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if n, err := asInt(s.call(ctx, scheduleScript, t, name, sc.seen, "", "0", "", "", "")); err != nil || n == 1 {
			return err
		}
	}
}

// editSchedule reads, edits and stores a schedule until no one else has come
// between. With a body, the schedule need not exist.
func (s *Store) editSchedule(ctx context.Context, t Target, name string, body Body, edit func(*Schedule, time.Time) (fire bool, err error)) error {
	change := s.newID()
	for {
		sc, err := s.Schedule(ctx, t, name)
		if err != nil && (body == "" || !errors.Is(err, ErrNotFound)) {
			return err
		}
		if sc.Change == change {
			return nil // the reply was lost
		}
		now, err := s.Now(ctx, t)
		if err != nil {
			return err
		}
		fire, err := edit(&sc, now)
		if err != nil {
			return err
		}
		if stored, err := s.storeSchedule(ctx, t, sc, change, fire, body); err != nil || stored {
			return err
		}
	}
}

func (s *Store) storeSchedule(ctx context.Context, t Target, sc Schedule, change string, fire bool, body Body) (bool, error) {
	job, next := "", sc.Next
	if fire {
		job = cmp.Or(sc.Options, "{}")
	}
	if sc.Paused {
		next = 0
	}
	sc.Change = change
	n, err := asInt(s.call(ctx, scheduleScript, t, sc.Name, sc.seen, marshal(sc), itoa(next), job, newSalt(), string(body)))
	return n == 1, err
}

// FireSchedules fires the target's schedules that are due at now, which is
// Redis's time. Ticks that were missed become one.
func (s *Store) FireSchedules(ctx context.Context, t Target, now time.Time) error {
	due, err := s.command(ctx, "ZRANGEBYSCORE", s.keys(t).key("ticks"), "-inf", itoa(now.UnixMilli()), "LIMIT", "0", itoa(callRecords))
	failures := []error{err}
	for _, name := range items(due) {
		if err := s.fire(ctx, t, text(name), now); !errors.Is(err, ErrNotFound) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (s *Store) fire(ctx context.Context, t Target, name string, now time.Time) error {
	sc, err := s.Schedule(ctx, t, name)
	if err != nil || sc.Paused || sc.Next > now.UnixMilli() {
		return err
	}
	clock, err := sc.clock()
	if err != nil {
		return err
	}
	next, missed := clock.Advance(time.UnixMilli(sc.Next), now)
	sc.Next, sc.Skipped = next.UnixMilli(), sc.Skipped+missed
	_, err = s.storeSchedule(ctx, t, sc, s.newID(), true, "")
	return err
}

// Schedule returns one schedule, or ErrNotFound.
func (s *Store) Schedule(ctx context.Context, t Target, name string) (Schedule, error) {
	reply, err := s.command(ctx, "HGET", s.keys(t).key("schedules"), name)
	if err == nil && reply.IsNil() {
		err = fmt.Errorf("schedule %q of %s: %w", name, t, ErrNotFound)
	}
	if err != nil {
		return Schedule{Name: name}, err
	}
	return parseSchedule(name, text(reply))
}

func parseSchedule(name, stored string) (Schedule, error) {
	sc := Schedule{Name: name, seen: stored}
	err := unmarshal(stored, &sc)
	return sc, err
}

// Schedules returns a target's schedules, by name.
func (s *Store) Schedules(ctx context.Context, t Target) ([]Schedule, error) {
	var schedules []Schedule
	for cursor := "0"; ; {
		reply, err := s.command(ctx, "HSCAN", s.keys(t).key("schedules"), cursor, "COUNT", itoa(callRecords))
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(items(items(reply)[1]), 2) {
			sc, err := parseSchedule(text(pair[0]), text(pair[1]))
			if err != nil {
				return nil, err
			}
			schedules = append(schedules, sc)
		}
		if cursor = text(items(reply)[0]); cursor == "0" {
			break
		}
	}
	slices.SortFunc(schedules, func(a, b Schedule) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(schedules, func(a, b Schedule) bool { return a.Name == b.Name }), nil
}

// Scheduled lists the targets that have, or have had, a schedule.
func (s *Store) Scheduled(ctx context.Context) ([]Target, error) {
	return s.targetsIn(ctx, s.scheduledKey())
}

// NextTick returns when the first of a target's schedules is due, or the zero time.
func (s *Store) NextTick(ctx context.Context, t Target) (time.Time, error) {
	reply, err := s.command(ctx, "ZRANGE", s.keys(t).key("ticks"), "0", "0", "WITHSCORES")
	if err != nil || len(scores(reply)) == 0 {
		return time.Time{}, err
	}
	return Time(int64(scores(reply)[0].Score)), nil
}

// JobOptions returns the options of each of the schedule's jobs.
func (sc *Schedule) JobOptions() (Record, error) { return parseRecord(sc.Options) }
