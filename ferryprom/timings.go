package ferryprom

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/telemetry"
)

// Timings is a [prometheus.Collector] of how long this process's jobs waited and
// ran, and how long its pushes took. Give its Middleware to [ferry.Use].
type Timings struct{ wait, run, push *prometheus.HistogramVec }

// NewTimings returns histograms whose buckets reach from a millisecond to an hour.
func NewTimings() *Timings {
	histogram := func(name, help string, more ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: "ferry", Name: name, Help: help,
			Buckets: []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600},
		}, append(targetLabels[:3:3], more...))
	}
	return &Timings{
		wait: histogram("wait_seconds", "Time from a job's push to the start of its first attempt, any delay included."),
		run:  histogram("run_seconds", "Time that a handler ran, by how it returned.", "result"),
		push: histogram("push_seconds", "Time that a push or a publish took, by how it returned.", "result"),
	}
}

// Middleware is the [ferry.Middleware] that feeds the histograms. A batch counts as one run.
func (t *Timings) Middleware(ctx context.Context, call *ferry.Call, next func(context.Context) error) error {
	name, histogram := telemetry.Text(call.Name), t.push
	if !call.Push {
		histogram = t.run
		for _, job := range call.Jobs {
			if job.Attempt == 1 { // the age at a retry is mostly backoff
				t.wait.WithLabelValues(call.Kind, name, call.Group).Observe(max(0, job.Age).Seconds())
			}
		}
	}
	start, result := time.Now(), "panic"
	defer func() {
		histogram.WithLabelValues(call.Kind, name, call.Group, result).Observe(time.Since(start).Seconds())
	}()

	err := next(ctx)
	result = telemetry.Result(err)
	return err
}

// Describe implements [prometheus.Collector].
func (t *Timings) Describe(out chan<- *prometheus.Desc) {
	t.wait.Describe(out)
	t.run.Describe(out)
	t.push.Describe(out)
}

// Collect implements [prometheus.Collector].
func (t *Timings) Collect(out chan<- prometheus.Metric) {
	t.wait.Collect(out)
	t.run.Collect(out)
	t.push.Collect(out)
}
