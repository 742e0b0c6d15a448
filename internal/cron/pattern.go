package cron

import (
	"math/bits"
	"sort"
	"time"

	robfig "github.com/robfig/cron/v3"
)

const day = 24 * 60 * 60

// A pattern is a cron spec on a wall clock that never jumps. Its times are
// wall-clock readings, in seconds since the clock showed 1970-01-01 00:00.
type pattern struct {
	seconds, minutes, hours, days, months, weekdays set
	// eitherDay is cron's rule that when both day fields are restricted, a
	// date need only match one.
	eitherDay bool
}

// A set holds the values of one field, a bit each.
type set uint64

func (s set) has(n int) bool  { return s>>n&1 == 1 }
func (s set) size() int       { return bits.OnesCount64(uint64(s)) }
func (s set) below(n int) int { return (s & (1<<n - 1)).size() }

func newPattern(s *robfig.SpecSchedule) pattern {
	const star = 1 << 63 // The parser's mark on a field written as * or ?.
	return pattern{
		seconds:   set(s.Second &^ star),
		minutes:   set(s.Minute &^ star),
		hours:     set(s.Hour &^ star),
		days:      set(s.Dom &^ star),
		months:    set(s.Month &^ star),
		weekdays:  set(s.Dow &^ star),
		eitherDay: (s.Dom|s.Dow)&star == 0,
	}
}

func (p pattern) everyHour() bool { return p.hours.size() == 24 }

// count returns the number of matches in [from, to).
func (p pattern) count(from, to int64) (n int64) {
	for midnight := startOfDay(from); from < to; midnight, from = midnight+day, midnight+day {
		if p.matchesDate(midnight) {
			n += int64(p.before(min(to-midnight, day)) - p.before(from-midnight))
		}
	}
	return n
}

// first returns the earliest match in [from, to).
func (p pattern) first(from, to int64) (match int64, ok bool) {
	for ; from < to; from = startOfDay(from) + day {
		if end := min(to, startOfDay(from)+day); p.count(from, end) > 0 {
			reached := func(i int) bool { return p.count(from, from+int64(i)+1) > 0 }
			return from + int64(sort.Search(int(end-from), reached)), true
		}
	}
	return 0, false
}

// before returns how many times of day match before the given second of it.
func (p pattern) before(second int64) int {
	h, m, s := int(second/3600), int(second/60%60), int(second%60)
	n := p.hours.below(h) * p.minutes.size() * p.seconds.size()
	if p.hours.has(h) {
		n += p.minutes.below(m) * p.seconds.size()
		if p.minutes.has(m) {
			n += p.seconds.below(s)
		}
	}
	return n
}

func (p pattern) matchesDate(wall int64) bool {
	date := time.Unix(wall, 0).UTC()
	byDay, byWeekday := p.days.has(date.Day()), p.weekdays.has(int(date.Weekday()))
	return p.months.has(int(date.Month())) && (byDay && byWeekday || p.eitherDay && (byDay || byWeekday))
}

func startOfDay(wall int64) int64 { return time.Unix(wall, 0).Truncate(day * time.Second).Unix() }
