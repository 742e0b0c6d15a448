package admin

import (
	"context"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Limits are [ferry.Limits]. A zero field is no limit.
type Limits struct {
	Concurrency    int  `json:"concurrency,omitempty"`
	KeyConcurrency int  `json:"key_concurrency,omitempty"`
	Rate           Rate `json:"rate,omitzero"`
	KeyRate        Rate `json:"key_rate,omitzero"`
	MaxBacklog     int  `json:"max_backlog,omitempty"`
}

// Rate allows Count starts in each span of Per, evenly spaced.
type Rate struct {
	Count int      `json:"count"`
	Per   Duration `json:"per"`
}

// Window is [ferry.Window]. A zero field is the default for a topic, and no bound for a stream.
type Window struct {
	MaxAge    Duration `json:"max_age,omitempty"`
	MaxLength int64    `json:"max_length,omitempty"`
}

func limitsOf(l store.Limits) Limits {
	rate := func(r store.Rate) Rate { return Rate{r.Count, Duration(r.Per)} }
	return Limits{l.Concurrency, l.KeyConcurrency, rate(l.Rate), rate(l.KeyRate), l.MaxBacklog}
}

// SetLimits replaces all the limits of a queue, a list or a group. [Stats] has the present ones.
func (a *Admin) SetLimits(ctx context.Context, t Target, l Limits) error {
	if err := t.checkHasJobs(); err != nil {
		return err
	}
	rate := func(r Rate) store.Rate { return store.Rate{Count: r.Count, Per: time.Duration(r.Per)} }
	return a.store.SetLimits(ctx, t.stored(), store.Limits{
		Concurrency: l.Concurrency, KeyConcurrency: l.KeyConcurrency, Rate: rate(l.Rate), KeyRate: rate(l.KeyRate), MaxBacklog: l.MaxBacklog,
	})
}

// SetPaused stops or resumes the starting of jobs. Those that run go on, and so do pushes.
func (a *Admin) SetPaused(ctx context.Context, t Target, paused bool) error {
	if err := t.checkHasJobs(); err != nil {
		return err
	}
	return a.store.Pause(ctx, t.stored(), paused)
}

// ClearRule forgets the key rule, so that the next worker to start sets it. Workers under the old one stop.
func (a *Admin) ClearRule(ctx context.Context, t Target) error {
	if err := t.checkHasJobs(); err != nil {
		return err
	}
	return a.store.ClearRule(ctx, t.stored())
}

// SetWindow sets how much a topic or a stream keeps for replay, and trims it to that.
func (a *Admin) SetWindow(ctx context.Context, t Target, w Window) error {
	if err := t.check(); err != nil {
		return err
	}
	if t.HasJobs() {
		return invalid("only a topic or a stream has a replay window, and %s is neither", t)
	}
	return a.store.SetWindow(ctx, t.stored(), store.Window{MaxAge: time.Duration(w.MaxAge), MaxLength: w.MaxLength})
}

// Seek moves a group, or creates it, to replay entries or to pass over them. The
// position is "oldest", "latest", an RFC 3339 time, or the ID of the entry to go on after.
func (a *Admin) Seek(ctx context.Context, t Target, position string) error {
	if err := t.check(); err != nil {
		return err
	}
	at, timeErr := time.Parse(time.RFC3339, position)
	switch {
	case t.Group == "":
		return invalid("only a group has a position, and %s is none", t)
	case position == "oldest":
		position = store.Oldest
	case position == "latest":
		position = store.Latest
	case timeErr == nil:
		position = store.Before(at)
	case store.CheckPosition(position) != nil:
		return invalid("the position %q is not oldest, latest, a time such as 2030-01-02T15:04:05Z or an ID such as 1700000000000-0", position)
	}
	return a.store.PlaceGroup(ctx, t.stored(), position, true)
}

// Destroy deletes a target with all its jobs, schedules and counts. A user's own
// list or stream stays. It returns ErrRefused while the target has live workers or groups.
func (a *Admin) Destroy(ctx context.Context, t Target) error {
	if err := t.check(); err != nil {
		return err
	}
	return a.store.Destroy(ctx, t.stored())
}
