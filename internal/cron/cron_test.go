package cron_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/ferryq/ferry/internal/cron"
)

const newYork, lordHowe = "America/New_York", "Australia/Lord_Howe"

type fataler interface{ Fatal(...any) }

func must[T any](value T, err error) func(fataler) T {
	return func(t fataler) T {
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func at(t fataler, text string) time.Time { return must(time.Parse(time.RFC3339, text))(t) }

func TestParseRefuses(t *testing.T) {
	for spec, want := range map[cron.Spec]string{
		{}:                                     "needs an interval or a cron spec",
		{Every: time.Second, Cron: "@daily"}:   "not both",
		{Every: 9 * time.Millisecond}:          "10ms",
		{Every: -time.Hour}:                    "10ms",
		{Every: time.Hour, Zone: newYork}:      "not to an interval",
		{Cron: "* * * *"}:                      "5 to 6 fields",
		{Cron: " "}:                            "empty",
		{Cron: "61 * * * *"}:                   "above maximum",
		{Cron: "@sometimes"}:                   "unrecognized",
		{Cron: "@every 1m"}:                    "use an interval",
		{Cron: "TZ=UTC"}:                       "apart from the spec",
		{Cron: "0 0 30 2 *"}:                   "never fires",
		{Cron: ", * * * *"}:                    "never fires",
		{Cron: "@daily", Zone: "Mars/Olympus"}: "unknown time zone",
		{Cron: "@daily", Zone: "Local"}:        "differs between machines",
	} {
		if _, err := cron.Parse(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%+v) = %v; want an error with %q", spec, err, want)
		}
	}
}

func TestTicks(t *testing.T) {
	// Each row lists a starting time and then the ticks that follow it.
	for _, row := range []struct{ name, cron, zone, times string }{
		{"descriptor", "@daily", "", "2026-01-01T00:00:00Z 2026-01-02T00:00:00Z"},
		{"seconds", "*/20 * * * * *", "", "2026-01-01T00:00:39.5Z 2026-01-01T00:00:40Z 2026-01-01T00:01:00Z"},
		{"either day field", "0 0 13 * fri", "", "2026-01-08T00:00:00Z 2026-01-09T00:00:00Z 2026-01-13T00:00:00Z"},
		{"leap day", "0 0 29 2 *", newYork, "2096-03-01T00:00:00Z 2104-02-29T00:00:00-05:00"},
		{"end of a leap year", "0 12 * * *", newYork, "2040-12-30T12:00:00-05:00 2040-12-31T12:00:00-05:00 2041-01-01T12:00:00-05:00"},

		{"01:30 in spring", "30 1 * * *", newYork, "2026-03-07T01:30:00-05:00 2026-03-08T01:30:00-05:00 2026-03-09T01:30:00-04:00"},
		{"02:30 is missing", "30 2 * * *", newYork, "2026-03-07T02:30:00-05:00 2026-03-08T03:00:00-04:00 2026-03-09T02:30:00-04:00"},
		{"01:30 is repeated", "30 1 * * *", newYork, "2026-10-31T01:30:00-04:00 2026-11-01T01:30:00-04:00 2026-11-02T01:30:00-05:00"},
		{"from the second pass", "30 1 * * *", newYork, "2026-11-01T01:10:00-05:00 2026-11-02T01:30:00-05:00"},
		{"02:30 in autumn", "30 2 * * *", newYork, "2026-10-31T02:30:00-04:00 2026-11-01T02:30:00-05:00 2026-11-02T02:30:00-05:00"},
		{"missing times become one", "0,30 2,3 * * *", newYork, "2026-03-08T00:00:00-05:00 2026-03-08T03:00:00-04:00 2026-03-08T03:30:00-04:00"},

		{"01:30 in spring", "30 1 * * *", lordHowe, "2026-10-03T01:30:00+10:30 2026-10-04T01:30:00+10:30 2026-10-05T01:30:00+11:00"},
		{"02:15 is missing", "15 2 * * *", lordHowe, "2026-10-03T02:15:00+10:30 2026-10-04T02:30:00+11:00 2026-10-05T02:15:00+11:00"},
		{"02:30 is the change", "30 2 * * *", lordHowe, "2026-10-03T02:30:00+10:30 2026-10-04T02:30:00+11:00 2026-10-05T02:30:00+11:00"},
		{"01:30 is repeated", "30 1 * * *", lordHowe, "2026-04-04T01:30:00+11:00 2026-04-05T01:30:00+11:00 2026-04-06T01:30:00+10:30"},
		{"02:30 in autumn", "30 2 * * *", lordHowe, "2026-04-04T02:30:00+11:00 2026-04-05T02:30:00+10:30 2026-04-06T02:30:00+10:30"},

		{"midnight is missing", "@daily", "America/Havana", "2026-03-07T00:00:00-05:00 2026-03-08T01:00:00-04:00 2026-03-09T00:00:00-04:00"},
	} {
		t.Run(row.zone+" "+row.name, func(t *testing.T) {
			clock := must(cron.Parse(cron.Spec{Cron: row.cron, Zone: row.zone}))(t)
			times := strings.Fields(row.times)
			for i, want := range times[1:] {
				if got := clock.Next(at(t, times[i])); !got.Equal(at(t, want)) {
					t.Errorf("Next(%s) = %v; want %s", times[i], got, want)
				}
			}
		})
	}
}

func TestWildcardHourKeepsItsPaceAllYear(t *testing.T) {
	for _, zone := range []string{newYork, lordHowe} {
		clock := must(cron.Parse(cron.Spec{Cron: "*/15 * * * *", Zone: zone}))(t)
		for tick := at(t, "2026-01-01T00:00:00Z"); tick.Year() < 2027; tick = tick.Add(15 * time.Minute) {
			if gap := clock.Next(tick).Sub(tick); gap != 15*time.Minute {
				t.Fatalf("%s: the tick after %v comes %v later", zone, tick, gap)
			}
		}
	}
}

func TestAdvance(t *testing.T) {
	for _, row := range []struct {
		spec            cron.Spec
		tick, now, next string
		missed          int64
	}{
		{cron.Spec{Every: time.Minute}, "2026-01-01T00:00:07Z", "2026-01-01T00:00:07Z", "2026-01-01T00:01:07Z", 0},
		{cron.Spec{Every: time.Minute}, "2026-01-01T00:00:07Z", "2026-01-01T00:01:07Z", "2026-01-01T00:02:07Z", 1},
		{cron.Spec{Every: time.Minute}, "2026-01-01T00:00:07Z", "2026-01-01T01:40:30Z", "2026-01-01T01:41:07Z", 100},
		{cron.Spec{Cron: "@hourly"}, "2026-01-01T00:00:00Z", "2026-01-01T00:59:59Z", "2026-01-01T01:00:00Z", 0},
		{cron.Spec{Cron: "30 2 * * *", Zone: newYork}, "2026-01-01T07:30:00Z", "2027-01-01T07:30:00Z", "2027-01-02T07:30:00Z", 365},
		{cron.Spec{Cron: "* * * * * *", Zone: lordHowe}, "2000-01-01T00:00:00Z", "2100-01-01T00:00:00Z", "2100-01-01T00:00:01Z", 36525 * 86400},
	} {
		next, missed := must(cron.Parse(row.spec))(t).Advance(at(t, row.tick), at(t, row.now))
		if !next.Equal(at(t, row.next)) || missed != row.missed {
			t.Errorf("%+v: got %v, %d", row, next, missed)
		}
	}
}

func TestSevenIsSunday(t *testing.T) {
	for seven, zero := range map[string]string{"7": "0", "5-7": "0,5,6", "1,7": "0,1", "1-7/2": "0,1,3,5", "2-7/2": "2,4,6", "0-7": "0-6"} {
		got, err := cron.Parse(cron.Spec{Cron: "0 9 * * " + seven})
		want, _ := cron.Parse(cron.Spec{Cron: "0 9 * * " + zero})
		if err != nil || got != want {
			t.Errorf("the weekdays %s differ from %s: %v", seven, zero, err)
		}
	}
}
