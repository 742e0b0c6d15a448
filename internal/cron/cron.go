// Package cron works out when a schedule ticks.
//
// Across a change of daylight saving, a spec that names its hours fires each
// of its times once: a time in the missing hour fires at the moment of the
// change, and a time in the repeated hour fires the first time only. A spec
// that covers all 24 hours follows the wall clock through both passes of a
// repeated hour and makes nothing up for a missing one, so it keeps its pace.
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	robfig "github.com/robfig/cron/v3"
)

// MinEvery is the shortest interval.
const MinEvery = 10 * time.Millisecond

// A Spec says when to tick. Exactly one of Every and Cron is set.
type Spec struct {
	// Every is the time between ticks, at least [MinEvery].
	Every time.Duration
	// Cron is five fields, six with seconds first, or a descriptor such as @daily.
	Cron string
	// Zone is the IANA time zone in which Cron is read. The default is UTC.
	Zone string
}

// A Clock gives the ticks of one [Spec]. It is safe for concurrent use.
type Clock interface {
	// Next returns the first tick strictly after a time. An interval counts
	// from that time, so pass the previous tick to keep its phase.
	Next(after time.Time) time.Time

	// Advance moves on from a tick that is due. It returns the first tick
	// after now, and how many ticks lie after the given one and not after now.
	// The count is exact; its cost grows with the days in the gap, not the ticks.
	Advance(tick, now time.Time) (next time.Time, missed int64)
}

// Parse checks a spec and returns its clock. Zones are read from the system
// unless the program imports time/tzdata.
func Parse(spec Spec) (Clock, error) {
	switch {
	case spec.Every == 0 && spec.Cron == "":
		return nil, errors.New("a schedule needs an interval or a cron spec")
	case spec.Every != 0 && spec.Cron != "":
		return nil, errors.New("a schedule takes an interval or a cron spec, not both")
	case spec.Cron != "":
		return parseCalendar(spec.Cron, spec.Zone)
	case spec.Every < MinEvery:
		return nil, fmt.Errorf("an interval of %v is under the least, %v", spec.Every, MinEvery)
	case spec.Zone != "":
		return nil, errors.New("a time zone applies to a cron spec, not to an interval")
	}
	return interval(spec.Every), nil
}

var parser = robfig.NewParser(robfig.SecondOptional | robfig.Minute | robfig.Hour |
	robfig.Dom | robfig.Month | robfig.Dow | robfig.Descriptor)

func parseCalendar(text, zoneName string) (Clock, error) {
	if zoneName == "Local" {
		return nil, errors.New(`the time zone "Local" differs between machines; name one, such as "Europe/Paris"`)
	}
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		return nil, fmt.Errorf("time zone %q: %w", zoneName, err)
	}
	if strings.Contains(text, "TZ=") {
		return nil, fmt.Errorf("cron spec %q: give the time zone apart from the spec", text)
	}
	parsed, err := parser.Parse(sundayAsZero(text))
	if err != nil {
		return nil, fmt.Errorf("cron spec %q: %w", text, err)
	}
	sets, ok := parsed.(*robfig.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("cron spec %q: use an interval in place of @every", text)
	}
	c := calendar{pattern: newPattern(sets), zone: zone}
	if c.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("cron spec %q never fires", text)
	}
	return c, nil
}

var toSeven = regexp.MustCompile(`^(?:([0-7])-)?7(?:/([1-7]))?$`)

// sundayAsZero spells out the weekdays that end in 7, which crontabs take for Sunday and the parser refuses.
func sundayAsZero(text string) string {
	fields := strings.Fields(text)
	if len(fields) < 5 {
		return strings.Join(fields, " ")
	}
	var days []string
	for part := range strings.SplitSeq(fields[len(fields)-1], ",") {
		match := toSeven.FindStringSubmatch(part)
		if match == nil {
			days = append(days, part)
			continue
		}
		for n := cmp.Or(match[1], "7")[0] - '0'; n <= 7; n += cmp.Or(match[2], "1")[0] - '0' {
			days = append(days, string('0'+n%7))
		}
	}
	fields[len(fields)-1] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}

// An interval ticks at a fixed pace from its previous tick.
type interval time.Duration

func (i interval) Next(after time.Time) time.Time { return after.Add(time.Duration(i)) }

func (i interval) Advance(tick, now time.Time) (time.Time, int64) {
	every := time.Duration(i)
	passed := max(0, now.Sub(tick))
	return tick.Add(passed.Truncate(every)).Add(every), int64(passed / every)
}
