package ferry

import (
	"context"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Timing says when a schedule ticks.
type Timing struct {
	every      time.Duration
	cron, zone string
}

// Every ticks each d, starting d after the schedule is first stored.
func Every(d time.Duration) Timing { return Timing{every: d} }

// Cron ticks by a cron spec of five fields, or six with seconds first, or one
// such as "@daily", in an IANA time zone; "" is UTC.
//
// Where daylight saving changes the clocks, a fixed time fires once a day: at
// the change if it is skipped, and the first time if it is repeated. A spec
// with * for the hour keeps its pace in real time.
func Cron(spec, zone string) Timing { return Timing{cron: spec, zone: zone} }

// ScheduleOption configures a schedule: a [JobOption] for its jobs, or [AllowOverlap].
type ScheduleOption interface{ applySchedule(*jobConfig) }

// AllowOverlap fires a tick even while the last one's job is unfinished. By
// default that tick is skipped and counted, so slow work does not pile up.
func AllowOverlap() ScheduleOption { return JobOption(func(c *jobConfig) { c.overlap = true }) }

// Schedule stores a schedule that pushes value at each tick, once however many
// processes run. Any worker of this queue or list fires it, and so does
// `ferry serve`. Ticks that pass while none runs become one.
//
// Storing it again under the same name replaces it, and keeps its next tick if
// its timing is the same; so every process may call Schedule at start-up.
func (p producer[T]) Schedule(ctx context.Context, name string, when Timing, value T, options ...ScheduleOption) error {
	var config jobConfig
	for _, option := range options {
		option.applySchedule(&config)
	}
	if config.err != nil {
		return config.err
	}
	payload, record, err := p.encode(value, config)
	if err != nil {
		return err
	}
	body, err := store.NewBody(payload, config.headers)
	if err != nil {
		return err
	}
	schedule := store.Schedule{Name: name, Every: when.every.Milliseconds(), Cron: when.cron, Zone: when.zone, Overlap: config.overlap}
	if err := schedule.SetOptions(record); err != nil {
		return err
	}
	return p.shape.client.store.SetSchedule(ctx, p.shape.target, schedule, body)
}

// Unschedule removes a schedule, or returns [ErrNotFound]. Jobs that it has pushed stay.
func (p producer[T]) Unschedule(ctx context.Context, name string) error {
	return p.shape.client.store.RemoveSchedule(ctx, p.shape.target, name)
}
