package cron

import (
	"iter"
	"time"
)

// horizon is how far ahead Next looks. The rarest date, 29 February, can be
// eight years away.
const horizon = 9 * 366 * day

// A calendar lays a pattern over a time zone, whose wall clock can jump.
type calendar struct {
	pattern pattern
	zone    *time.Location
}

// A stretch is a range of wall-clock readings, [from, to), with no jump in it.
type stretch struct {
	from, to int64
	offset   int64 // A reading less the offset is Unix time.
	// owed says that from is a tick even though it does not match, because the
	// clock jumped to it over a time that does.
	owed bool
}

func (c calendar) Next(after time.Time) time.Time {
	from := after.Unix() + 1
	for s := range c.stretches(from, from+horizon) {
		tick, ok := s.from, s.owed
		if !ok {
			tick, ok = c.pattern.first(s.from, s.to)
		}
		if ok {
			return time.Unix(tick-s.offset, 0).In(c.zone)
		}
	}
	return time.Time{}
}

func (c calendar) Advance(tick, now time.Time) (next time.Time, missed int64) {
	if now.Before(tick) {
		now = tick
	}
	for s := range c.stretches(tick.Unix()+1, now.Unix()+1) {
		missed += c.pattern.count(s.from, s.to)
		if s.owed {
			missed++
		}
	}
	return c.Next(now), missed
}

// stretches splits the Unix times in [from, to) at the zone's changes, and
// applies the rules for daylight saving.
func (c calendar) stretches(from, to int64) iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		for from < to {
			change, end := c.period(from)
			end = min(end, to)
			offset := c.offset(from)
			s := stretch{from: from + offset, to: end + offset, offset: offset}
			if !c.pattern.everyHour() {
				// What the clock was about to show when it last jumped.
				reached := change + c.offset(change-1)
				s.owed = from == change && c.pattern.count(reached, s.from) > 0 && c.pattern.count(s.from, s.from+1) == 0
				s.from = max(s.from, reached)
			}
			if !yield(s) {
				return
			}
			from = end
		}
	}
}

// period returns bounds around a time between which the zone's offset holds.
func (c calendar) period(unix int64) (start, end int64) {
	first, last := time.Unix(unix, 0).In(c.zone).ZoneBounds()
	if last.IsZero() {
		return first.Unix(), unix + horizon
	}
	// For the last day of a leap year, in a zone that is extended by a rule,
	// ZoneBounds reports an end that has already passed.
	if last.Unix() <= unix {
		return first.Unix(), last.Unix() + day
	}
	return first.Unix(), last.Unix()
}

func (c calendar) offset(unix int64) int64 {
	_, offset := time.Unix(unix, 0).In(c.zone).Zone()
	return int64(offset)
}
