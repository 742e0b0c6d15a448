package web

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// The pages in this file are sent as they are found: their templates range over
// a sequence that does the work, and that sends what is written before each step.
const (
	pageSize = 50
	// searchTime is how long a page looks before it asks whether to go on.
	searchTime = 30 * time.Second
	maxCauses  = 100
	causesStep = 2000
)

// found is one step of a search.
type found struct {
	Target admin.Target
	Jobs   []admin.Job
	// Shown and Scanned count from the start of the page.
	Shown, Scanned int
	// The last step has Ended, and a Next page or a Problem if there is more to find.
	Ended   bool
	Next    string
	Problem *problem
}

// jobs searches one target or, if none is named, all that have jobs.
func (d *dashboard) jobs(ctx context.Context, v *view) error {
	t, filter, from := v.scope(), v.filter(), v.number("from")
	var targets []admin.Target
	var err error
	if v.Title = "Search"; t.Name != "" {
		err = d.open(ctx, v, t)
		targets = []admin.Target{v.Target}
	} else if err = v.err; err == nil && filter != (admin.Filter{}) {
		targets, err = d.admin.Targets(ctx)
		targets = slices.DeleteFunc(targets, func(t admin.Target) bool { return !t.HasJobs() })
	}
	if len(targets) > 0 {
		v.Data = d.search(v, targets, max(0, from), filter)
	}
	return err
}

// Filter returns the search's parameters as they were typed, as names and values in turn.
func (v *view) Filter() (pairs []string) {
	for _, name := range []string{"state", "id", "key", "worker", "error", "payload", "cause", "since", "until"} {
		if value := v.Asked(name); value != "" {
			pairs = append(pairs, name, value)
		}
	}
	return pairs
}

// Filtered returns an address with the search's target and filter.
func (v *view) Filtered(path string, more ...string) string {
	return link(path, v.Target, append(v.Filter(), more...)...)
}

// choice is a link to the same search in another state.
type choice struct {
	State, Link string
	Count       int64
}

// States returns the choices. Their counts are of all the target's jobs, so a narrower search has none.
func (v *view) States() []choice {
	rest, stats := v.Filter(), v.Stats
	if v.Asked("state") != "" {
		rest = rest[2:]
	}
	if len(rest) > 0 {
		stats = admin.Stats{}
	}
	choose := func(state ferry.State, count int64) choice {
		return choice{string(state), link("jobs", v.Target, append([]string{"state", string(state)}, rest...)...), count}
	}
	return []choice{
		choose("", 0), choose(ferry.Ready, stats.Ready), choose(ferry.Active, stats.Active),
		choose(ferry.Delayed, stats.Delayed), choose(ferry.Dead, stats.Dead), choose(ferry.Done, stats.Kept),
	}
}

func (d *dashboard) search(v *view, targets []admin.Target, at int, filter admin.Filter) iter.Seq[found] {
	return func(yield func(found) bool) {
		var step found
		var told time.Time
		cursor := v.text("cursor")
		for start := time.Now(); at < len(targets); {
			if step.Shown == pageSize || time.Since(start) > searchTime {
				step.Next = v.Filtered("jobs", "from", strconv.Itoa(at), "cursor", cursor)
				break
			}
			page, err := briefly(v, func(ctx context.Context) (admin.Page, error) {
				return d.admin.Search(ctx, targets[at], filter, cursor, pageSize-step.Shown)
			})
			if err != nil {
				step.Problem = explain(err)
				break
			}
			step.Target, step.Jobs = targets[at], page.Jobs
			step.Shown, step.Scanned = step.Shown+len(page.Jobs), step.Scanned+page.Scanned
			if cursor = page.Cursor; cursor == "" {
				at++
			}
			if len(step.Jobs) == 0 && time.Since(told) < 100*time.Millisecond {
				continue
			}
			if told = time.Now(); !yield(step) {
				return
			}
		}
		step.Jobs, step.Ended = nil, true
		yield(step)
	}
}

// briefly sends the page so far, and then takes one step with a time limit of its own.
func briefly[T any](v *view, step func(context.Context) (T, error)) (T, error) {
	v.send()
	ctx, cancel := context.WithTimeout(v.request.Context(), pageTime)
	defer cancel()
	return step(ctx)
}

// grouped is the dead jobs that have been grouped so far.
type grouped struct {
	Causes          []admin.Cause
	Scanned, Others int
	Ended, Whole    bool
	Problem         *problem
}

// errors shows the causes of the newest dead jobs at once, and then of more and more.
func (d *dashboard) errors(ctx context.Context, v *view) error {
	v.Data = iter.Seq[grouped](func(yield func(grouped) bool) {
		var all admin.Causes
		var shown time.Time
		for start := time.Now(); ; {
			older, err := briefly(v, func(ctx context.Context) (admin.Causes, error) {
				return d.admin.Causes(ctx, v.Target, all.Cursor, causesStep)
			})
			var step grouped
			if err != nil {
				step.Problem = explain(err)
			} else {
				all.Add(older)
			}
			step.Whole = err == nil && all.Cursor == ""
			step.Ended = step.Whole || err != nil || time.Since(start) > searchTime
			if !step.Ended && time.Since(shown) < time.Second {
				continue
			}
			step.Causes, shown = all.Causes[:min(len(all.Causes), maxCauses)], time.Now()
			step.Scanned, step.Others = all.Scanned, len(all.Causes)-len(step.Causes)
			if !yield(step) || step.Ended {
				return
			}
		}
	})
	if err := d.open(ctx, v, v.target()); err != nil || v.Target.HasJobs() {
		return err
	}
	return invalid("%s has no jobs of its own; its groups do", v.Target)
}
