//go:build unix

package failures

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

func (r *rig) scheduled(name string) store.Schedule {
	r.t.Helper()
	schedule, err := r.store.Schedule(r.t.Context(), r.target, name)
	r.must(err)
	return schedule
}

func TestEachTickFiresOnceOrIsSkipped(t *testing.T) {
	each(t, scheduledKinds, func(t *testing.T, r *rig) {
		const every = 250 * time.Millisecond
		declare := func(job task) { r.must(r.schedule(t.Context(), "tick", ferry.Every(every), job)) }
		declare(task{Fails: 1})
		first := r.scheduled("tick").Next
		ticks := func(s store.Schedule) int64 { return (s.Next - first) / every.Milliseconds() }

		var replicas []*process
		for range 5 {
			replicas = append(replicas, r.spawn(workerSpec{}))
		}
		r.await("a run to end dead", func() bool { return r.stats().Dead > 0 })
		for round := int64(1); round <= 10; round++ {
			declare(task{N: 1, Takes: every / 5}) // as each replica does when it starts
			r.await("more ticks", func() bool { return ticks(r.scheduled("tick")) >= 6*round })
			i := rand.N(len(replicas))
			replicas[i].kill()
			replicas[i] = r.spawn(workerSpec{})
		}
		fired := r.scheduled("tick").Fired
		r.await("the schedule to go on", func() bool { return r.scheduled("tick").Fired > fired+1 })
		r.must(r.store.PauseSchedule(t.Context(), r.target, "tick", true))

		s, dead := r.scheduled("tick"), r.stats().Dead
		r.awaitEnd(s.Fired-dead, dead)
		jobs := map[string]bool{}
		for _, e := range r.events() {
			if e.what == succeeded || e.what == failed {
				jobs[e.id] = true
			}
		}
		if s.Fired+s.Skipped != ticks(s) || int64(len(jobs)) != s.Fired {
			t.Errorf("of %d ticks, %d fired and %d were skipped, and %d jobs ran", ticks(s), s.Fired, s.Skipped, len(jobs))
		}
	})
}

// tick moves Redis's clock on by so many hours, and waits for the hourly schedule to catch up.
func (r *rig) tick(hours int64) store.Schedule {
	r.t.Helper()
	next := r.scheduled("hourly").Next
	r.store.Skew(time.Duration(hours) * time.Hour)
	r.await("the tick", func() bool { return r.scheduled("hourly").Next == next+hours*time.Hour.Milliseconds() })
	return r.scheduled("hourly")
}

func TestScheduleOutlivesAPurgeOfItsJobs(t *testing.T) {
	each(t, scheduledKinds, func(t *testing.T, r *rig) {
		r.must(r.schedule(t.Context(), "hourly", ferry.Every(time.Hour), task{Pad: large}))
		r.must(r.store.Pause(t.Context(), r.target, true))
		r.start(r.shape)
		for _, action := range []store.Action{store.Delete, store.Cancel} {
			r.tick(1)
			waiting := r.jobs(ferry.Ready)
			if len(waiting) != 1 {
				t.Fatalf("%d jobs wait", len(waiting))
			}
			must(r.store.Act(t.Context(), r.target, action, []string{waiting[0].ID}, nil))
		}
		r.must(r.store.Pause(t.Context(), r.target, false))
		if s := r.tick(1); s.Fired != 3 || s.Skipped != 0 {
			t.Errorf("%d ticks fired and %d were skipped", s.Fired, s.Skipped)
		}
		r.awaitEnd(1, 0)
	})
}

func TestMissedTicksBecomeOneRun(t *testing.T) {
	each(t, scheduledKinds, func(t *testing.T, r *rig) {
		r.must(r.schedule(t.Context(), "hourly", ferry.Every(time.Hour), task{}, ferry.AllowOverlap()))
		var skipped int64
		for i, missed := range []int64{1, 100} {
			r.store.Skew(time.Duration(missed) * time.Hour)
			var workers sync.WaitGroup
			for range 3 {
				workers.Go(func() {
					if err := r.work(t.Context(), r.obey, ferry.UntilEmpty()); err != nil {
						t.Error(err)
					}
				})
			}
			workers.Wait()
			skipped += missed - 1
			if s, runs := r.scheduled("hourly"), len(r.find(started, 0)); s.Fired != int64(i+1) || runs != i+1 || s.Skipped != skipped {
				t.Errorf("after %d missed ticks: %d fired, %d ran, %d skipped", missed, s.Fired, runs, s.Skipped)
			}
		}
	})
}

func TestSchedulesCrossDaylightSaving(t *testing.T) {
	t.Parallel()
	const step, steps = 15 * time.Minute, 2 * 96
	for _, c := range []struct {
		zone, noonBefore string
		at0130, at0230   []string
	}{
		{"America/New_York", "2030-03-09", []string{"10 01:30 -0500", "11 01:30 -0400"}, []string{"10 03:00 -0400", "11 02:30 -0400"}},
		{"America/New_York", "2030-11-02", []string{"03 01:30 -0400", "04 01:30 -0500"}, []string{"03 02:30 -0500", "04 02:30 -0500"}},
		{"Australia/Lord_Howe", "2030-04-06", []string{"07 01:30 +1100", "08 01:30 +1030"}, []string{"07 02:30 +1030", "08 02:30 +1030"}},
		{"Australia/Lord_Howe", "2030-10-05", []string{"06 01:30 +1030", "07 01:30 +1100"}, []string{"06 02:30 +1100", "07 02:30 +1100"}},
	} {
		t.Run(c.zone+" "+c.noonBefore, func(t *testing.T) {
			t.Parallel()
			r, zone := newRig(t, store.Queue), must(time.LoadLocation(c.zone))
			now := must(time.ParseInLocation(time.DateOnly+" 15", c.noonBefore+" 12", zone))
			r.store.Skew(time.Until(now) + time.Second)
			timings := []ferry.Timing{ferry.Cron("30 1 * * *", c.zone), ferry.Cron("30 2 * * *", c.zone), ferry.Cron("*/15 * * * *", c.zone), ferry.Every(step)}
			for n, timing := range timings {
				r.must(r.schedule(t.Context(), strconv.Itoa(n), timing, task{N: n}, ferry.AllowOverlap()))
			}

			runs := make([][]string, len(timings))
			for range steps {
				now = now.Add(step)
				r.store.Skew(step)
				r.must(r.work(t.Context(), func(_ context.Context, job *ferry.Job[task]) error {
					runs[job.Data.N] = append(runs[job.Data.N], now.Format("02 15:04 -0700"))
					return nil
				}, ferry.Concurrency(1), ferry.UntilEmpty()))
			}
			if !slices.Equal(runs[0], c.at0130) || !slices.Equal(runs[1], c.at0230) {
				t.Errorf("01:30 ran at %q and 02:30 at %q", runs[0], runs[1])
			}
			for _, paced := range runs[2:] {
				if len(paced) != steps || len(slices.Compact(paced)) != steps {
					t.Errorf("%d runs in %d quarters of an hour", len(paced), steps)
				}
			}
		})
	}
}

// Processes on one machine share its clock, so this moves Redis's ten minutes
// from theirs, either way, and shows that they never tell Redis their own time.
func TestOnlyRedisClockDecides(t *testing.T) {
	t.Parallel()
	milliseconds := regexp.MustCompile(`\b\d{13}\b`)
	for _, skew := range []time.Duration{10 * time.Minute, -10 * time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			each(t, kindsWithOptions, func(t *testing.T, r *rig) {
				r.store.Skew(skew)
				var s *shape
				var ownTimes []*redistest.Rule
				for range 3 {
					var proxy *redistest.Proxy
					s, proxy = r.proxied()
					s.store.Skew(skew)
					ownTimes = append(ownTimes, proxy.Watch(func(args []string) bool {
						return slices.ContainsFunc(args, func(arg string) bool {
							ms, _ := strconv.ParseInt(milliseconds.FindString(arg), 10, 64)
							return time.Since(time.UnixMilli(ms)).Abs() < 5*time.Minute
						})
					}))
					r.start(s, shortLease, noBackoff)
				}
				pushed := time.Now()
				must(s.pushMany(t.Context(), []task{{N: 0, Takes: 3 * lease}, {N: 2, Fails: 1}}))
				must(s.pushMany(t.Context(), []task{{N: 1}}, ferry.After(5*time.Second)))
				r.awaitEnd(3, 0)
				r.checkOnce(2)
				if waited := r.awaitEvent(started, 1).at.Sub(pushed); waited < 5*time.Second {
					t.Errorf("a delay of 5s took %v", waited)
				}
				if slices.ContainsFunc(ownTimes, func(sent *redistest.Rule) bool { return sent.Hits() > 0 }) {
					t.Error("a client sent Redis the time on its own clock")
				}
			})
		})
	}
}
