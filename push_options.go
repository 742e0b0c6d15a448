package ferry

import (
	"fmt"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// PushOption configures a push, or a publish to a [Topic].
type PushOption interface{ applyPush(*jobConfig) }

// JobOption is a [PushOption] that is also a [ScheduleOption].
type JobOption func(*jobConfig)

func (o JobOption) applyPush(c *jobConfig)     { o(c) }
func (o JobOption) applySchedule(c *jobConfig) { o(c) }

type pushOption func(*jobConfig)

func (o pushOption) applyPush(c *jobConfig) { o(c) }

type jobConfig struct {
	record  store.Record
	headers map[string]string
	overlap bool
	err     error
}

// positive notes an error unless d is above zero: a zero in a record means none.
func (c *jobConfig) positive(option string, d time.Duration) int64 {
	if d <= 0 {
		c.err = fmt.Errorf("%w: %s needs a duration above zero, not %v", ErrInvalid, option, d)
	}
	return store.Span(d)
}

// After delays the job by d, to the millisecond, on Redis's clock.
func After(d time.Duration) PushOption {
	return pushOption(func(c *jobConfig) { c.record.Delay, c.record.At = store.Span(d), 0 })
}

// At delays the job until Redis's clock says t. A time that has passed is now.
func At(t time.Time) PushOption {
	return pushOption(func(c *jobConfig) { c.record.Delay, c.record.At = 0, store.Instant(t) })
}

// Key runs the jobs that share it one at a time, in order, across all workers.
// A job that waits to be retried holds up those behind it; a dead or cancelled
// one does not. A delayed job joins its key when it is due.
func Key(key string) JobOption { return func(c *jobConfig) { c.record.Key = key } }

// Unique skips the push while another job with this value is unfinished. The
// [Ref] then names that job. A dead job has finished.
func Unique(value string) JobOption { return func(c *jobConfig) { c.record.Unique = value } }

// UniqueFor skips every other push with this value for d from now, whatever becomes of the job.
func UniqueFor(value string, d time.Duration) PushOption {
	return pushOption(func(c *jobConfig) { c.record.Unique, c.record.Window = value, c.positive("UniqueFor", d) })
}

// UniqueUntil is [UniqueFor] with a window that ends at t, such as midnight.
func UniqueUntil(value string, t time.Time) PushOption {
	return pushOption(func(c *jobConfig) { c.record.Unique, c.record.Ends = value, store.Instant(t) })
}

// Debounce delays the job by wait. If a job with this unique value has not yet
// started, the push replaces its payload, options and time, and its ID stays.
func Debounce(value string, wait time.Duration) PushOption {
	return pushOption(func(c *jobConfig) {
		c.record.Unique, c.record.Debounce, c.record.Delay, c.record.At = value, true, store.Span(wait), 0
	})
}

// Priority starts the job before all ready jobs with a lower one. It is from
// -1000 to 1000, and 0 by default. It does not change the order within a [Key].
func Priority(n int) JobOption { return func(c *jobConfig) { c.record.Priority = n } }

// RateKey puts the job under the KeyRate of [Limits] with all that share it,
// such as the jobs for one host or one tenant. Rate keys take turns, so a long
// backlog under one does not delay another.
func RateKey(key string) JobOption { return func(c *jobConfig) { c.record.Rate = key } }

// Expire drops the job, and counts it as expired, unless it starts within d of its push.
func Expire(d time.Duration) JobOption {
	return func(c *jobConfig) { c.record.Expire = c.positive("Expire", d) }
}

// Keep leaves the job's status and result on record for d after it ends. The
// default is 24 hours for a [Task], and otherwise not at all.
func Keep(d time.Duration) JobOption {
	return func(c *jobConfig) { c.record.Keep = c.positive("Keep", d) }
}

// Header adds a header, which the handler finds in its [Job]. A job's headers may be up to 64 KiB.
func Header(name, value string) JobOption {
	return func(c *jobConfig) {
		if c.headers == nil {
			c.headers = map[string]string{}
		}
		c.headers[name] = value
	}
}
