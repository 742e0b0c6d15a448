package cron_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferryq/ferry/internal/cron"
)

// TestMain fixes rapid's seed. The flag -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// watchClock finds the ticks in (from, to] by reading the wall clock each minute.
func watchClock(from, to time.Time, hours, minutes []int) (ticks []time.Time) {
	read := func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
	}
	matches := func(wall time.Time) bool {
		return slices.Contains(minutes, wall.Minute()) && (hours == nil || slices.Contains(hours, wall.Hour()))
	}
	start := from.Add(-24 * time.Hour)
	latest := read(start)
	for now := start; !now.After(to); now = now.Add(time.Minute) {
		fires := hours == nil && matches(read(now))
		// A fixed time fires when the clock first reaches or passes it.
		for hours != nil && latest.Before(read(now)) {
			latest = latest.Add(time.Minute)
			fires = fires || matches(latest)
		}
		if fires && now.After(from) {
			ticks = append(ticks, now)
		}
	}
	return ticks
}

func field(values []int) string {
	if values == nil {
		return "*"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",")
}

func TestTicksAgreeWithWatchingTheClock(t *testing.T) {
	zones := []string{newYork, lordHowe, "Europe/London", "America/Havana", "America/Santiago", "Antarctica/Troll"}
	rapid.Check(t, func(t *rapid.T) {
		zone := must(time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone")))(t)
		minutes := rapid.SliceOfN(rapid.IntRange(0, 59), 1, 4).Draw(t, "minutes")
		hours := rapid.OneOf(rapid.SliceOfN(rapid.IntRange(0, 23), 1, 4), rapid.Just[[]int](nil)).Draw(t, "hours")
		clock := must(cron.Parse(cron.Spec{Cron: field(minutes) + " " + field(hours) + " * * *", Zone: zone.String()}))(t)

		year, month := rapid.IntRange(2020, 2036).Draw(t, "year"), rapid.SampledFrom([]time.Month{1, 7}).Draw(t, "month")
		_, change := time.Date(year, month, 15, 0, 0, 0, 0, zone).ZoneBounds()
		from := change.Add(time.Duration(rapid.IntRange(-1500, 120).Draw(t, "start")) * time.Minute)
		want := watchClock(from, from.Add(72*time.Hour), hours, minutes)

		previous := from
		for i, tick := range want {
			if got := clock.Next(previous); !got.Equal(tick) {
				t.Fatalf("Next(%v) = %v; want %v", previous, got, tick)
			}
			if next, missed := clock.Advance(from, tick.Add(-time.Millisecond)); !next.Equal(tick) || missed != int64(i) {
				t.Fatalf("Advance from %v to just before %v = %v, %d; want %d missed", from, tick, next, missed, i)
			}
			previous = tick
		}
	})
}
