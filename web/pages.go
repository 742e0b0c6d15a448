package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// orders are the columns that the overview sorts by, largest first.
var orders = map[string]func(admin.Stats) float64{
	"ready":    func(s admin.Stats) float64 { return float64(s.Ready) },
	"active":   func(s admin.Stats) float64 { return float64(s.Active) },
	"delayed":  func(s admin.Stats) float64 { return float64(s.Delayed) },
	"dead":     func(s admin.Stats) float64 { return float64(s.Dead) },
	"rate":     func(s admin.Stats) float64 { return s.Throughput },
	"failures": func(s admin.Stats) float64 { return s.FailureRate },
	"oldest":   func(s admin.Stats) float64 { return float64(s.OldestAge) },
	"workers":  func(s admin.Stats) float64 { return float64(s.Workers) },
	"memory":   func(s admin.Stats) float64 { return float64(s.Memory) },
}

func (d *dashboard) overview(ctx context.Context, v *view) error {
	all, err := d.admin.Stats(ctx)
	if order := orders[v.text("sort")]; order != nil {
		slices.SortStableFunc(all, func(a, b admin.Stats) int { return cmp.Compare(order(b), order(a)) })
	}
	v.Title, v.Live, v.Stats, v.Data = "Overview", true, total(all), all
	return err
}

func total(all []admin.Stats) (sum admin.Stats) {
	for _, s := range all {
		sum.Memory += max(0, s.Memory)
		if !s.HasJobs() {
			continue
		}
		sum.Ready, sum.Active, sum.Delayed, sum.Dead = sum.Ready+s.Ready, sum.Active+s.Active, sum.Delayed+s.Delayed, sum.Dead+s.Dead
		sum.Done, sum.Failed, sum.Workers, sum.Stuck = sum.Done+s.Done, sum.Failed+s.Failed, sum.Workers+s.Workers, sum.Stuck+s.Stuck
		sum.Throughput, sum.OldestAge = sum.Throughput+s.Throughput, max(sum.OldestAge, s.OldestAge)
		sum.ReadyUnknown = sum.ReadyUnknown || s.ReadyUnknown
	}
	return sum
}

func (d *dashboard) target(ctx context.Context, v *view) (err error) {
	if err := d.open(ctx, v, v.target()); err != nil {
		return err
	}
	var data struct {
		Workers   []admin.Worker
		Schedules []admin.Schedule
		Groups    []admin.Stats
	}
	v.Live, v.Data = true, &data
	if v.Target.HasJobs() {
		if data.Workers, err = d.admin.Workers(ctx, v.Target); err == nil && v.Target.Group == "" {
			data.Schedules, err = d.admin.Schedules(ctx, v.Target)
		}
		return err
	}
	groups, err := d.admin.Match(ctx, v.Target)
	if groups = slices.DeleteFunc(groups, func(t admin.Target) bool { return t.Group == "" }); len(groups) > 0 {
		data.Groups, err = d.admin.Stats(ctx, groups...)
	}
	return err
}

func (d *dashboard) settings(ctx context.Context, v *view) error { return d.open(ctx, v, v.target()) }

func (d *dashboard) job(ctx context.Context, v *view) error {
	t, id := v.target(), v.required("id")
	if err := d.open(ctx, v, t); err != nil {
		return err
	}
	job, err := d.admin.Job(ctx, v.Target, id)
	if errors.Is(err, ferry.ErrNotFound) {
		return fmt.Errorf("%w; a job that is done leaves no record unless it is kept", err)
	}
	v.Title, v.Live, v.Data = id, !slices.Contains([]ferry.State{ferry.Done, admin.Published}, job.State) && job.Size <= maxShown, job
	return err
}

func (d *dashboard) keys(ctx context.Context, v *view) (err error) {
	if err = d.open(ctx, v, v.target()); err == nil {
		v.Live = true
		v.Data, err = d.admin.Keys(ctx, v.Target, 50)
	}
	return err
}

func (d *dashboard) workers(ctx context.Context, v *view) (err error) {
	v.Title, v.Live = "Workers", true
	v.Data, err = d.admin.Workers(ctx)
	return err
}

func (d *dashboard) worker(ctx context.Context, v *view) error {
	t, id := v.target(), v.required("id")
	if err := d.open(ctx, v, t); err != nil {
		return err
	}
	workers, err := d.admin.Workers(ctx, v.Target)
	i := slices.IndexFunc(workers, func(w admin.Worker) bool { return w.ID == id })
	if i < 0 {
		return cmp.Or(err, fmt.Errorf("worker %q of %s: %w; it may have stopped", id, t, ferry.ErrNotFound))
	}
	v.Title, v.Live, v.Data = "Worker "+id, true, workers[i]
	return nil
}

func (d *dashboard) schedules(ctx context.Context, v *view) (err error) {
	v.Title, v.Live = "Schedules", true
	v.Data, err = d.admin.Schedules(ctx)
	return err
}

func (d *dashboard) schedule(ctx context.Context, v *view) (err error) {
	t, name := v.target(), v.required("schedule")
	if err = d.open(ctx, v, t); err == nil {
		v.Title, v.Live = name, true
		v.Data, err = d.admin.Schedule(ctx, v.Target, name)
	}
	return err
}

func (d *dashboard) push(ctx context.Context, v *view) (err error) {
	v.Title, v.Target = "Push a job", v.named(allKinds)
	v.Data, err = d.admin.Targets(ctx)
	return err
}

func (d *dashboard) doctor(ctx context.Context, v *view) (err error) {
	v.Title = "Doctor"
	v.Data, err = d.admin.Doctor(ctx)
	return err
}
