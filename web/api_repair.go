package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

func (a *api) act(do admin.Action) endpoint {
	return func(p *params) action {
		t, id := p.target(), p.required("id")
		return a.on(t, func(ctx context.Context, t admin.Target) (any, error) {
			was, err := a.admin.Act(ctx, t, do, id)
			return map[string]any{"id": id, "was": was}, err
		})
	}
}

func (a *api) actAll(do admin.Action) endpoint {
	return func(p *params) action {
		t, bulk := p.target(), admin.Bulk{Action: do, Filter: p.filter(), DryRun: p.flag("dry_run")}
		if do == admin.Retry {
			bulk.Spread = p.duration("spread")
		}
		if !p.flag("confirm") && !bulk.DryRun {
			p.fail("this changes every job that matches; add dry_run=true to count them, or confirm=true to go ahead")
		}
		return a.on(t, func(ctx context.Context, t admin.Target) (any, error) {
			if strings.Contains(p.request.Header.Get("Accept"), "application/x-ndjson") {
				return a.progress(ctx, t, bulk), nil
			}
			tally, err := a.admin.ActAll(ctx, t, bulk)
			return step{tally, true}.or(err)
		})
	}
}

// step is how far a bulk call has come.
type step struct {
	admin.Tally
	Finished bool `json:"finished"`
}

func (s step) or(err error) (any, error) {
	if err == nil {
		return s, nil
	}
	failure := explain(err)
	failure.Tally = &s.Tally
	return failure, failure
}

// progress sends a line ten times a second, and then the outcome.
func (a *api) progress(ctx context.Context, t admin.Target, bulk admin.Bulk) feed {
	return func(w io.Writer) error {
		lines := json.NewEncoder(w)
		var told time.Time
		bulk.Progress = func(tally admin.Tally) {
			if time.Since(told) > 100*time.Millisecond {
				told, _ = time.Now(), lines.Encode(step{Tally: tally}) // a client that has gone ends ctx
			}
		}
		tally, err := a.admin.ActAll(ctx, t, bulk)
		last, err := step{tally, true}.or(err)
		if err != nil && told.IsZero() {
			return err
		}
		return lines.Encode(last)
	}
}

func (a *api) freeKey(p *params) action {
	t, key := p.target(), p.required("key")
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) {
		ids, err := a.admin.FreeKey(ctx, t, key)
		return map[string]any{"dead": ids}, err
	})
}

func (a *api) importJobs(p *params) action {
	t, lines := p.target(), p.body()
	return a.onAny(p, t, func(ctx context.Context, t admin.Target) (any, error) {
		return a.admin.Import(ctx, t, bytes.NewReader(lines), nil)
	})
}

func (a *api) importList(p *params) action {
	t, from, state := p.targetOf(pushKinds), p.required("from"), cmp.Or(ferry.State(p.text("state")), ferry.Ready)
	return a.onAny(p, t, func(ctx context.Context, t admin.Target) (any, error) {
		return moved(a.admin.ImportList(ctx, t, from, state))
	})
}

func (a *api) exportList(p *params) action {
	t, to := p.targetOf(pushKinds), p.required("to")
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) { return moved(a.admin.ExportList(ctx, t, to)) })
}

func moved(n int, err error) (any, error) {
	if err != nil && n > 0 {
		err = fmt.Errorf("stopped after moving %d: %w", n, err)
	}
	return map[string]int{"moved": n}, err
}

func (a *api) pause(paused bool) endpoint {
	return func(p *params) action {
		return a.change(p.target(), func(ctx context.Context, t admin.Target) error { return a.admin.SetPaused(ctx, t, paused) })
	}
}

func (a *api) setLimits(p *params) action {
	rate := func(name string) admin.Rate {
		r := admin.Rate{Count: p.number(name), Per: cmp.Or(p.duration(name+"_per"), admin.Duration(time.Second))}
		if r.Count == 0 {
			return admin.Rate{}
		}
		return r
	}
	t, limits := p.target(), admin.Limits{
		Concurrency: p.number("concurrency"), KeyConcurrency: p.number("key_concurrency"),
		Rate: rate("rate"), KeyRate: rate("key_rate"), MaxBacklog: p.number("max_backlog"),
	}
	return a.change(t, func(ctx context.Context, t admin.Target) error { return a.admin.SetLimits(ctx, t, limits) })
}

func (a *api) setWindow(p *params) action {
	t, window := p.targetOf(logKinds), admin.Window{MaxAge: p.duration("max_age"), MaxLength: int64(p.number("max_length"))}
	return a.change(t, func(ctx context.Context, t admin.Target) error { return a.admin.SetWindow(ctx, t, window) })
}

// seek can create its group, so it does not resolve it.
func (a *api) seek(p *params) action {
	t := p.targetOf(logKinds)
	t.Group = p.required("group")
	to := p.required("to")
	return func(ctx context.Context) (any, error) { return struct{}{}, a.admin.Seek(ctx, t, to) }
}

func (a *api) clearRule(p *params) action { return a.change(p.target(), a.admin.ClearRule) }

func (a *api) destroy(p *params) action {
	t := p.target()
	if !p.flag("confirm") {
		p.fail("this deletes the %s with all its jobs; add confirm=true to go ahead", t)
	}
	return a.change(t, a.admin.Destroy)
}

func (a *api) runSchedule(p *params) action {
	t, name := p.targetOf(pushKinds), p.required("schedule")
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) {
		id, err := a.admin.RunSchedule(ctx, t, name)
		return admin.Ref{ID: id}, err
	})
}

func (a *api) pauseSchedule(paused bool) endpoint {
	return func(p *params) action {
		t, name := p.targetOf(pushKinds), p.required("schedule")
		return a.change(t, func(ctx context.Context, t admin.Target) error { return a.admin.PauseSchedule(ctx, t, name, paused) })
	}
}

func (a *api) removeSchedule(p *params) action {
	t, name := p.targetOf(pushKinds), p.required("schedule")
	return a.change(t, func(ctx context.Context, t admin.Target) error { return a.admin.RemoveSchedule(ctx, t, name) })
}
