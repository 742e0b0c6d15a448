package ferryprom_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/ferryprom"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

func open(t *testing.T, url string, options ...ferry.ClientOption) *ferry.Client {
	c, err := ferry.Open(t.Context(), url, append(options, ferry.Prefix(redistest.Prefix(t)), ferry.Logger(slog.New(slog.DiscardHandler)))...)
	redistest.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func errOf[T any](_ T, err error) error { return err }

// scrape returns each sample under its name and the values of its labels, in the
// order of their names. A histogram gives its _count and its _sum.
func scrape(t *testing.T, collector prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	redistest.Must(t, err)
	samples := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			labels := ""
			for _, label := range m.GetLabel() {
				labels = strings.TrimRight(labels+" "+label.GetValue(), " ")
			}
			if h := m.GetHistogram(); h != nil {
				samples[family.GetName()+"_count"+labels], samples[family.GetName()+"_sum"+labels] = float64(h.GetSampleCount()), h.GetSampleSum()
			} else {
				samples[family.GetName()+labels] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return samples
}

// expect takes lines of a sample's name, " = ", and its value, "least..most" or "absent".
func expect(t *testing.T, samples map[string]float64, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), " = ")
		got, present := samples[name]
		least, most, isRange := strings.Cut(want, "..")
		low, _ := strconv.ParseFloat(least, 64)
		high, _ := strconv.ParseFloat(most, 64)
		if !isRange {
			high = low
		}
		if present != (want != "absent") || got < low || got > high {
			t.Errorf("%s is %v (present: %v), want %s", name, got, present, want)
		}
	}
}

func lint(t *testing.T, collector prometheus.Collector) {
	t.Helper()
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("the metrics break Prometheus's conventions: %v, %v", problems, err)
	}
}

// obey does what each payload says.
func obey(_ context.Context, job *ferry.Job[string]) error {
	switch job.Data {
	case "die":
		return ferry.Permanent(errors.New("no"))
	case "panic":
		panic("no")
	case "snooze":
		return ferry.Snooze(24 * time.Hour)
	case "slow":
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

func TestCollector(t *testing.T) {
	t.Parallel()
	c, ctx := open(t, redistest.URL(t)), t.Context()
	q, topic := ferry.NewQueue[string](c, "q"), ferry.NewTopic[string](c, "t")
	redistest.Must(t, errors.Join(
		errOf(q.PushMany(ctx, []string{"ok", "ok", "die", "snooze"})),
		q.Work(ctx, obey, ferry.UntilEmpty()),
		errOf(q.PushMany(ctx, []string{"a", "b", "c"}, ferry.Key("k"))),
		topic.Group("g").Create(ctx, ferry.Oldest),
		errOf(topic.PublishMany(ctx, []string{"a", "b"})),
	))
	bridge.Store(c).Skew(time.Hour)

	collector := ferryprom.NewCollector(c)
	lint(t, collector)
	expect(t, scrape(t, collector), `
		ferry_up = 1
		ferry_jobs queue q ready = 3
		ferry_jobs queue q delayed = 1
		ferry_jobs queue q active = 0
		ferry_jobs queue q dead = 1
		ferry_jobs_held_back key queue q = 2
		ferry_jobs_finished_total queue q done = 2
		ferry_attempts_failed_total queue q = 1
		ferry_oldest_ready_seconds queue q = 3600..3900
		ferry_memory_bytes queue q = 100..100000
		ferry_workers queue q = 0
		ferry_entries topic t = 2
		ferry_entries_published_total topic t = 2
		ferry_jobs topic t ready = absent
		ferry_jobs g topic t ready = 2
		ferry_entries_lost_total g topic t = 0`)
	expect(t, scrape(t, ferryprom.NewCollector(c, admin.Target{Kind: admin.Queue, Name: "unused"})), `
		ferry_demand queue unused = 0
		ferry_demand queue q = absent`)
}

func TestDemandIsWhatCanRun(t *testing.T) {
	t.Parallel()
	c, ctx := open(t, redistest.URL(t)), t.Context()
	q := ferry.NewQueue[int](c, "q")
	for _, step := range []struct {
		change func() error
		demand int
	}{
		{func() error { return errOf(q.PushMany(ctx, make([]int, 10))) }, 10},
		{func() error { return errOf(q.PushMany(ctx, make([]int, 10), ferry.After(time.Hour))) }, 10},
		{func() error { return errOf(q.PushMany(ctx, make([]int, 10), ferry.Key("k"))) }, 11},
		{func() error { return q.SetLimits(ctx, ferry.Limits{Concurrency: 4}) }, 4},
		{func() error { return q.Pause(ctx) }, 0},
	} {
		redistest.Must(t, step.change())
		expect(t, scrape(t, ferryprom.NewCollector(c)), fmt.Sprint("ferry_demand queue q = ", step.demand))
	}
}

func TestCountsAreAbsentWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	c := open(t, server.URL())
	redistest.Must(t, errOf(ferry.NewQueue[int](c, "q").Push(t.Context(), 1)))
	server.Close()
	if samples := scrape(t, ferryprom.NewCollector(c)); fmt.Sprint(samples) != "map[ferry_up:0]" {
		t.Errorf("got %v", samples)
	}
}

func TestTimings(t *testing.T) {
	t.Parallel()
	timings := ferryprom.NewTimings()
	c, ctx := open(t, redistest.URL(t), ferry.Use(timings.Middleware)), t.Context()
	q := ferry.NewQueue[string](c, "q")
	redistest.Must(t, errOf(q.PushMany(ctx, []string{"slow", "die", "panic", "snooze"})))
	if _, err := ferry.NewQueue[string](c, "\xff").Push(ctx, "x"); !errors.Is(err, ferry.ErrInvalid) {
		t.Fatalf("got %v", err)
	}
	bridge.Store(c).Skew(time.Hour)
	redistest.Must(t, q.Work(ctx, obey, ferry.UntilEmpty(), ferry.Attempts(2), ferry.Backoff(func(int) time.Duration { return 0 })))

	lint(t, timings)
	expect(t, scrape(t, timings), `
		ferry_push_seconds_count queue q ok = 1
		ferry_push_seconds_count queue � error = 1
		ferry_wait_seconds_count queue q = 4
		ferry_wait_seconds_sum queue q = 14400..15600
		ferry_run_seconds_count queue q ok = 1
		ferry_run_seconds_sum queue q ok = 0.02..300
		ferry_run_seconds_count queue q error = 1
		ferry_run_seconds_count queue q panic = 2
		ferry_run_seconds_count queue q postponed = 1`)
}

func TestBatchCountsOnceWithItsWorstResult(t *testing.T) {
	t.Parallel()
	timings := ferryprom.NewTimings()
	for _, outcome := range []ferry.BatchErrors{{}, {0: nil, 1: ferry.Snooze(0)}, {0: ferry.Snooze(0), 1: errors.New("no")}} {
		call := &ferry.Call{Kind: "queue", Name: "q", Jobs: []ferry.CallJob{{Attempt: 1}, {Attempt: 2}}}
		if err := timings.Middleware(t.Context(), call, func(context.Context) error { return outcome }); err == nil {
			t.Fatal("the outcome was not passed on")
		}
	}
	expect(t, scrape(t, timings), `
		ferry_wait_seconds_count queue q = 3
		ferry_run_seconds_count queue q ok = 1
		ferry_run_seconds_count queue q postponed = 1
		ferry_run_seconds_count queue q error = 1`)
}
