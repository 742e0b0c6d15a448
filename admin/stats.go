package admin

import (
	"context"
	"errors"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// Stats describe a target at one moment. For a topic or a stream itself, Done
// and Throughput count what Ferry has published, and Length what is kept.
type Stats struct {
	Target
	// Ready includes the jobs that are Blocked by their key or Throttled by their rate key.
	Ready     int64 `json:"ready"`
	Delayed   int64 `json:"delayed"`
	Active    int64 `json:"active"`
	Dead      int64 `json:"dead"`
	Blocked   int64 `json:"blocked"`
	Throttled int64 `json:"throttled"`
	// Kept counts the finished jobs that are still on record.
	Kept int64 `json:"kept"`
	// ReadyUnknown is set when a stream's unread entries cannot be counted; Ready is then a lower bound.
	ReadyUnknown bool  `json:"ready_unknown,omitempty"`
	Length       int64 `json:"length,omitempty"`

	// These count from the start. Failed counts attempts, Skipped duplicates,
	// Recovered the jobs taken from crashed workers, and Lost the entries that
	// something else removed before a group had finished them.
	Done      int64 `json:"done"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Expired   int64 `json:"expired"`
	Discarded int64 `json:"discarded"`
	Skipped   int64 `json:"skipped"`
	Recovered int64 `json:"recovered"`
	Lost      int64 `json:"lost"`

	// Throughput is jobs done a second, and FailureRate the share of attempts that
	// failed, from 0 to 1. Both are since the start of the previous minute, or since
	// the first use if that is later.
	Throughput  float64 `json:"throughput"`
	FailureRate float64 `json:"failure_rate"`
	// OldestAge is how long the oldest ready job has been ready. A list's raw values have no age.
	OldestAge Duration `json:"oldest_age"`
	// Demand is how many jobs workers could use: the active ones, and the ready
	// ones that pause, keys and limits let start within a minute.
	Demand int64 `json:"demand"`
	// Memory is Redis's estimate in bytes, or -1 if it gives none.
	Memory int64 `json:"memory"`

	// Workers counts the live ones, and Stuck their handlers that run on past the timeout.
	Workers int64 `json:"workers"`
	Stuck   int64 `json:"stuck"`

	Paused bool   `json:"paused"`
	Limits Limits `json:"limits,omitzero"`
	Window Window `json:"window,omitzero"`
	// Rule says how keys are derived from payloads.
	Rule string `json:"rule,omitempty"`
	// Error says why Redis refuses this one target, such as a key of the wrong type. It then has no counts.
	Error string `json:"error,omitempty"`
}

// Stats describes the given targets, or all if none is given. One that was never used has no jobs.
func (a *Admin) Stats(ctx context.Context, targets ...Target) ([]Stats, error) {
	return gather(ctx, a, targets, func(ctx context.Context, t Target) ([]Stats, error) {
		stats, err := a.stats(ctx, t)
		if errors.Is(err, ferry.ErrRefused) && len(targets) != 1 {
			stats, err = Stats{Target: t, Error: err.Error()}, nil // it must not hide the others
		}
		return []Stats{stats}, err
	})
}

func (a *Admin) stats(ctx context.Context, t Target) (Stats, error) {
	s, err := a.store.Stats(ctx, t.stored())
	if err != nil {
		return Stats{}, err
	}
	usage, err := a.store.Usage(ctx, t.stored())
	if err != nil {
		return Stats{}, err
	}
	stats := Stats{
		Target: t, Ready: s.Ready, Delayed: s.Delayed, Active: s.Active, Dead: s.Dead, Blocked: s.Blocked, Throttled: s.Throttled,
		Kept: s.Kept, ReadyUnknown: s.ReadyUnknown, Length: s.Length,
		Done: s.Done, Failed: s.Failed, Cancelled: s.Cancelled, Expired: s.Expired, Discarded: s.Discarded,
		Skipped: s.Skipped, Recovered: s.Recovered, Lost: s.Lost,
		Demand: demand(s, usage.RateKeys), Memory: usage.Memory, Workers: s.Workers,
		Paused: s.Paused, Limits: limitsOf(s.Limits), Window: Window{Duration(s.Window.MaxAge), s.Window.MaxLength}, Rule: s.Rule,
	}
	if !s.Oldest.IsZero() {
		stats.OldestAge = Duration(max(0, s.Now.Sub(s.Oldest)))
	}
	since := s.Now.Truncate(time.Minute).Add(-time.Minute)
	then := countersAt(usage.Latest, since, s)
	if done, failed := float64(s.Done-then.Done), float64(s.Failed-then.Failed); done >= 0 && failed >= 0 && done+failed > 0 {
		span := max(min(s.Now.Sub(since), s.Now.Sub(s.Born)), time.Second)
		stats.Throughput, stats.FailureRate = done/span.Seconds(), failed/(done+failed)
	}
	if s.Workers > 0 {
		workers, err := a.store.Workers(ctx, t.stored())
		if err != nil {
			return stats, err
		}
		for _, w := range workers {
			if w.Expiry.After(s.Now) {
				stats.Stuck += int64(w.Stuck)
			}
		}
	}
	return stats, nil
}

func demand(s store.Stats, rateKeys int64) int64 {
	if s.Paused {
		return s.Active
	}
	within := func(n int64, rate store.Rate, keys int64) int64 {
		if rate.Count == 0 {
			return n
		}
		return int64(min(float64(n), float64(keys)*max(1, float64(rate.Count)/rate.Per.Minutes())))
	}
	runnable := s.Ready - s.Blocked - s.Throttled + within(s.Throttled, s.Limits.KeyRate, rateKeys)
	runnable = within(runnable, s.Limits.Rate, 1)
	if s.Limits.Concurrency > 0 {
		runnable = min(runnable, int64(s.Limits.Concurrency)-s.Active)
	}
	return s.Active + max(0, runnable)
}

// countersAt returns the counters at the start of a minute. Nothing changed
// between then and the next sample, or the present if there is none.
func countersAt(samples []store.Sample, minute time.Time, now store.Stats) store.Sample {
	for _, sample := range samples {
		if !sample.Minute.Before(minute) {
			return sample
		}
	}
	return store.Sample{Done: now.Done, Failed: now.Failed, Backlog: now.Ready + now.Delayed}
}

// Period is how far back a history goes.
type Period string

// The periods.
const (
	Hour Period = "hour" // 60 points of a minute
	Day  Period = "day"  // 96 points of 15 minutes
)

// Point is one step of a history. The last is still under way.
type Point struct {
	// Time is when the step starts.
	Time time.Time `json:"time"`
	// Done and Failed count the jobs done and the attempts failed in it.
	Done   int64 `json:"done"`
	Failed int64 `json:"failed"`
	// Backlog is about how many jobs were ready or delayed at its end.
	Backlog int64 `json:"backlog"`
}

// History returns the sum for the given targets, or for all that have jobs, oldest point first.
func (a *Admin) History(ctx context.Context, period Period, targets ...Target) ([]Point, error) {
	step, points := time.Minute, make([]Point, 60)
	if period == Day {
		step, points = 15*time.Minute, make([]Point, 96)
	} else if period != Hour {
		return nil, invalid("the period %q is not hour or day", period)
	}
	type series struct {
		now     store.Stats
		samples []store.Sample
	}
	all, err := gather(ctx, a, targets, func(ctx context.Context, t Target) ([]series, error) {
		if len(targets) == 0 && !t.HasJobs() {
			return nil, nil
		}
		samples, err := a.store.Samples(ctx, t.stored(), len(points)*int(step/time.Minute)+1)
		if err != nil {
			return nil, err
		}
		now, err := a.store.Stats(ctx, t.stored())
		if errors.Is(err, ferry.ErrRefused) && len(targets) != 1 {
			return nil, nil // Stats tells of it
		}
		return []series{{now, samples}}, err
	})
	if err != nil {
		return nil, err
	}

	now := time.Now()
	if len(all) > 0 {
		now = all[0].now.Now
	}
	for i := range points {
		points[i].Time = now.UTC().Truncate(step).Add(time.Duration(i+1-len(points)) * step)
	}
	for _, s := range all {
		for i := range points {
			p := &points[i]
			for len(s.samples) > 0 && s.samples[0].Minute.Before(p.Time) {
				s.samples = s.samples[1:]
			}
			start, end := countersAt(s.samples, p.Time, s.now), countersAt(s.samples, p.Time.Add(step), s.now)
			p.Done, p.Failed, p.Backlog = p.Done+max(0, end.Done-start.Done), p.Failed+max(0, end.Failed-start.Failed), p.Backlog+end.Backlog
		}
	}
	return points, nil
}
