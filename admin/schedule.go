package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// Schedule pushes a job to a queue or a list at each tick; see [ferry.Queue.Schedule].
type Schedule struct {
	Target Target `json:"target"`
	Name   string `json:"name"`
	// Exactly one of Every and Cron is set. Zone is an IANA time zone for Cron; "" is UTC.
	Every Duration `json:"every,omitempty"`
	Cron  string   `json:"cron,omitempty"`
	Zone  string   `json:"zone,omitempty"`
	// Overlap fires a tick even while the last one's job is unfinished.
	Overlap bool `json:"overlap,omitempty"`
	// Job has no delay or time, and no window for its unique value.
	Job Message `json:"job"`

	// SetSchedule ignores the rest. Skipped counts the ticks that were missed or would have overlapped.
	Paused  bool      `json:"paused"`
	Next    time.Time `json:"next,omitzero"`
	Last    time.Time `json:"last,omitzero"`
	LastJob string    `json:"last_job,omitempty"`
	Fired   int64     `json:"fired"`
	Skipped int64     `json:"skipped"`
}

// Schedules lists the schedules of the given targets, or of all.
func (a *Admin) Schedules(ctx context.Context, targets ...Target) ([]Schedule, error) {
	if len(targets) == 0 {
		scheduled, err := a.store.Scheduled(ctx)
		if len(scheduled) == 0 {
			return []Schedule{}, err
		}
		for _, t := range scheduled {
			targets = append(targets, targetOf(t))
		}
	}
	return gather(ctx, a, targets, func(ctx context.Context, t Target) ([]Schedule, error) {
		stored, err := a.store.Schedules(ctx, t.stored())
		schedules := make([]Schedule, len(stored))
		for i := 0; err == nil && i < len(stored); i++ {
			schedules[i], err = a.scheduleOf(ctx, t, stored[i])
		}
		return schedules, err
	})
}

// Schedule finds a schedule by its name, among the targets that [Admin.Match] like.
// It returns ErrNotFound if there is none, and ErrInvalid if several targets have one.
func (a *Admin) Schedule(ctx context.Context, like Target, name string) (Schedule, error) {
	all, err := a.Schedules(ctx)
	all = slices.DeleteFunc(all, func(sc Schedule) bool { return sc.Name != name || !sc.Target.agrees(like) })
	switch {
	case err != nil:
		return Schedule{}, err
	case len(all) == 0:
		return Schedule{}, fmt.Errorf("schedule %q: %w", name, ferry.ErrNotFound)
	case len(all) > 1:
		return Schedule{}, invalid("%s and %s both have a schedule %q; say which", all[0].Target, all[1].Target, name)
	}
	return all[0], nil
}

func (a *Admin) scheduleOf(ctx context.Context, t Target, sc store.Schedule) (Schedule, error) {
	r, optionsErr := sc.JobOptions()
	content, err := a.content(ctx, t, sc.Body())
	if sc.Paused {
		sc.Next = 0
	}
	return Schedule{
		Target: t, Name: sc.Name, Every: durationOf(sc.Every), Cron: sc.Cron, Zone: sc.Zone, Overlap: sc.Overlap,
		Job: Message{
			Payload: Text(content.Payload), Headers: content.Headers, Key: r.Key, RateKey: r.Rate, Priority: r.Priority,
			Unique: r.Unique, Expire: durationOf(r.Expire), Keep: durationOf(r.Keep),
		},
		Paused: sc.Paused, Next: timeOf(sc.Next), Last: timeOf(sc.Last), LastJob: sc.LastJob, Fired: sc.Fired, Skipped: sc.Skipped,
	}, errors.Join(optionsErr, err)
}

func (t Target) checkSchedulable() error {
	if err := t.check(); err != nil || t.Kind == Queue || t.Kind == List {
		return err
	}
	return invalid("only a queue or a list has schedules, and %s is neither", t)
}

// SetSchedule creates or replaces a schedule. One that exists keeps its counts,
// its pause and, unless its timing changes, its next tick.
func (a *Admin) SetSchedule(ctx context.Context, sc Schedule) error {
	record, err := sc.Job.record()
	if err = errors.Join(sc.Target.checkSchedulable(), err); err != nil {
		return err
	}
	if record.Delay+record.At+record.Window+record.Ends > 0 || record.Debounce || len(sc.Job.Fields) > 0 {
		return invalid("a schedule's job takes no delay, time, unique window, debounce or fields")
	}
	body, err := store.NewBody([]byte(sc.Job.Payload), sc.Job.Headers)
	if err != nil {
		return err
	}
	stored := store.Schedule{Name: sc.Name, Every: time.Duration(sc.Every).Milliseconds(), Cron: sc.Cron, Zone: sc.Zone, Overlap: sc.Overlap}
	if err := stored.SetOptions(record); err != nil {
		return err
	}
	return a.store.SetSchedule(ctx, sc.Target.stored(), stored, body)
}

// RemoveSchedule removes a schedule, or returns ErrNotFound. Jobs that it has pushed stay.
func (a *Admin) RemoveSchedule(ctx context.Context, t Target, name string) error {
	if err := t.checkSchedulable(); err != nil {
		return err
	}
	return a.store.RemoveSchedule(ctx, t.stored(), name)
}

// PauseSchedule stops or resumes a schedule. Ticks that pass while it is paused are not made up for.
func (a *Admin) PauseSchedule(ctx context.Context, t Target, name string, paused bool) error {
	if err := t.checkSchedulable(); err != nil {
		return err
	}
	return a.store.PauseSchedule(ctx, t.stored(), name, paused)
}

// RunSchedule fires a schedule now, besides its ticks, and returns the job's ID. It
// returns ErrRefused if the tick is skipped, as it is while the last job is unfinished.
func (a *Admin) RunSchedule(ctx context.Context, t Target, name string) (string, error) {
	if err := t.checkSchedulable(); err != nil {
		return "", err
	}
	before, err := a.store.Schedule(ctx, t.stored(), name)
	if err == nil {
		err = a.store.RunSchedule(ctx, t.stored(), name)
	}
	if err != nil {
		return "", err
	}
	after, err := a.store.Schedule(ctx, t.stored(), name)
	if err == nil && after.Fired == before.Fired {
		return "", refused("schedule %q was skipped: its last job is unfinished, or the backlog is at its limit", name)
	}
	return after.LastJob, err
}
