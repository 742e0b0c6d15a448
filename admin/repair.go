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

// Action is a change to a job.
type Action string

// The actions.
const (
	// Retry runs a dead job again with all its attempts, or a delayed job now.
	Retry Action = "retry"
	// Cancel ends an unfinished job. The worker of an active one cancels its handler.
	Cancel Action = "cancel"
	// Delete is Cancel, and also erases a dead or finished job.
	Delete Action = "delete"
)

// appliesTo has the states that each action changes, in the order of a listing.
var appliesTo = map[Action][]ferry.State{
	Retry:  {ferry.Delayed, ferry.Dead},
	Cancel: {ferry.Active, ferry.Delayed, ferry.Ready},
	Delete: listed,
}

func (action Action) check(t Target) error {
	if appliesTo[action] == nil {
		return invalid("the action %q is not retry, cancel or delete", action)
	}
	return t.checkHasJobs()
}

// Act applies an action to one job, and returns the state that it was in. It
// returns ErrNotFound if there is no such job, and ErrRefused if the action does
// not apply to it.
func (a *Admin) Act(ctx context.Context, t Target, action Action, id string) (ferry.State, error) {
	if err := action.check(t); err != nil {
		return "", err
	}
	effects, err := a.store.Act(ctx, t.stored(), store.Action(action), []string{id}, nil)
	if err != nil {
		return "", err
	}
	state := ferry.State(effects[0].State)
	switch {
	case effects[0].Applied:
		return state, nil
	case state != "":
		return state, refused("cannot %s job %q: it is %s", action, id, state)
	}
	if _, err = a.store.Lookup(ctx, t.stored(), id); err == nil {
		return ferry.Ready, refused("cannot %s entry %q: the group has yet to read it; seek the group to pass over entries", action, id)
	}
	return "", err
}

// Bulk is an action on all the jobs that match a filter.
type Bulk struct {
	Action Action `json:"action"`
	// Filter without a State means dead jobs for Retry, and otherwise all that the action applies to.
	Filter Filter `json:"filter"`
	// DryRun counts the matches and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// Spread makes the jobs of a Retry due evenly over this time, so they do not all start at once.
	Spread Duration `json:"spread,omitempty"`
	// Progress, if set, is called after each step.
	Progress func(Tally) `json:"-"`
}

// Tally is how far a [Bulk] has come.
type Tally struct {
	// Scanned counts the jobs that were looked at, and Matched those that the action is for.
	Scanned int64 `json:"scanned"`
	Matched int64 `json:"matched"`
	// Changed counts the matches that were changed, and Missed those that had moved on by then.
	Changed int64 `json:"changed"`
	Missed  int64 `json:"missed"`
	// Unread counts the entries that match but that a group has yet to read. They
	// stay, and are not among the Matched; [Admin.Seek] passes over entries.
	Unread int64 `json:"unread,omitempty"`
}

// ActAll finds the jobs that match, and then applies the action to those, so it
// ends even while more arrive. It holds their IDs in memory, about 50 bytes each.
// Dead jobs are retried oldest first, which keeps the order within a key.
//
// Redis has no quick way into the middle of a plain list, so removing only some of a
// list's raw values takes calls whose time grows with the list's length.
//
// If it fails or ctx ends, the tally says what was done, and the same call again does the rest.
func (a *Admin) ActAll(ctx context.Context, t Target, b Bulk) (Tally, error) {
	if b.Action == Retry && b.Filter.State == "" && b.Filter.ID == "" {
		b.Filter.State = ferry.Dead
	}
	if b.Progress == nil {
		b.Progress = func(Tally) {}
	}
	if err := b.check(t); err != nil {
		return Tally{}, err
	}
	run := &bulk{Bulk: b, admin: a, target: t}
	err := run.find(ctx)
	if err == nil && !b.DryRun {
		err = run.apply(ctx)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("stopped after changing %d jobs: %w", run.tally.Changed, err)
	}
	return run.tally, err
}

func (b Bulk) check(t Target) error {
	if err := b.Action.check(t); err != nil {
		return err
	}
	switch _, err := b.Filter.states(t); {
	case err != nil:
		return err
	case b.Filter.State != "" && !slices.Contains(appliesTo[b.Action], listing(b.Filter.State)):
		return invalid("cannot %s jobs that are %s", b.Action, b.Filter.State)
	case b.Spread < 0 || b.Spread > 0 && b.Action != Retry:
		return invalid("a spread is for a retry, and cannot be negative")
	}
	return nil
}

// bulk is one run of a Bulk.
type bulk struct {
	Bulk
	admin  *Admin
	target Target

	ids   []string
	raw   int64 // a list's raw values that match
	tally Tally
}

func (b *bulk) find(ctx context.Context) error {
	s, err := b.admin.newSearch(b.target, b.Filter, "")
	if err != nil {
		return err
	}
	applies := func(state ferry.State) bool { return slices.Contains(appliesTo[b.Action], listing(state)) }
	s.states = slices.DeleteFunc(slices.Clone(s.states), func(state ferry.State) bool { return !applies(state) })

	var blocked []string
	err = s.each(ctx, func(jobs []store.Status) error {
		for _, job := range jobs {
			switch {
			case !applies(ferry.State(job.State)):
				continue
			case s.recordless && b.target.Kind != List:
				b.tally.Unread++
				continue
			case s.recordless:
				b.raw++
			case b.DryRun:
			case job.Blocked:
				blocked = append(blocked, job.ID)
			default:
				b.ids = append(b.ids, job.ID)
			}
			b.tally.Matched++
		}
		b.tally.Scanned = int64(s.scanned)
		b.Progress(b.tally)
		return nil
	})
	if b.Filter.State == ferry.Dead {
		slices.Reverse(b.ids)
	}
	// Those that wait for a key go before its holder, or ending that would start them.
	b.ids = append(blocked, b.ids...)
	return err
}

func (b *bulk) apply(ctx context.Context) error {
	const step = 4 * scanSize
	for start := 0; start < len(b.ids); start += step {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		var delay func(int) time.Duration
		if b.Spread > 0 {
			delay = func(i int) time.Duration {
				return time.Duration(float64(b.Spread) * float64(start+i) / float64(len(b.ids)))
			}
		}
		// A step is not cut short, so that the tally is exact.
		effects, err := b.admin.store.Act(context.WithoutCancel(ctx), b.target.stored(), store.Action(b.Action), b.ids[start:min(start+step, len(b.ids))], delay)
		for _, effect := range effects {
			if effect.Applied {
				b.tally.Changed++
			} else {
				b.tally.Missed++
			}
		}
		if b.Progress(b.tally); err != nil {
			return err
		}
	}
	if b.raw == 0 {
		return nil
	}
	// Raw values have only a payload, so that is all that the filter can have asked of them.
	err := b.admin.store.Sift(ctx, b.target.stored(), b.Filter.Payload, func(n int64) {
		b.tally.Changed += n
		b.Progress(b.tally)
	})
	if err == nil {
		b.tally.Missed = max(0, b.tally.Matched-b.tally.Changed)
	}
	return err
}
