// Package ferryprom exports Ferry's figures to Prometheus. A [Collector] reports
// what Redis holds, the same from any process; [Timings] reports what this process did.
package ferryprom

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// scrapeTimeout is half of the time that Prometheus gives a scrape by default.
const scrapeTimeout = 5 * time.Second

var targetLabels = []string{"kind", "name", "group"}

func describe(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc("ferry_"+name, help, append(targetLabels[:3:3], more...), nil)
}

var (
	up       = prometheus.NewDesc("ferry_up", "Whether the scrape could read every target from Redis.", nil, nil)
	jobs     = describe("jobs", "Jobs that are unfinished or dead, by state.", "state")
	waiting  = describe("jobs_held_back", "Ready jobs that wait for their key or their rate key.", "by")
	demand   = describe("demand", "Active jobs, and ready ones that pause, keys and limits let start within a minute.")
	oldest   = describe("oldest_ready_seconds", "How long the oldest ready job has been ready.")
	workers  = describe("workers", "Workers whose lease is live.")
	stuck    = describe("stuck_handlers", "Handlers that run on past their timeout.")
	paused   = describe("paused", "1 while the target is paused.")
	ended    = describe("jobs_finished_total", "Jobs that have finished, by outcome.", "outcome")
	failed   = describe("attempts_failed_total", "Attempts that have failed.")
	rescued  = describe("jobs_recovered_total", "Jobs taken from crashed workers.")
	lost     = describe("entries_lost_total", "Entries that something else removed before the group had finished them.")
	entries  = describe("entries", "Entries that a topic or a stream keeps.")
	appended = describe("entries_published_total", "Entries that Ferry has published to a topic or a stream.")
	memory   = describe("memory_bytes", "Redis's estimate of the memory that the target takes.")
)

// Collector is a [prometheus.Collector] that reads Redis at each scrape. If it
// cannot, ferry_up is 0 and the counts are absent, so none passes for zero.
type Collector struct {
	admin   *admin.Admin
	targets []admin.Target
}

// NewCollector reports the given targets, or all under the client's prefix if none is given.
func NewCollector(c *ferry.Client, targets ...admin.Target) *Collector {
	return &Collector{admin.New(c), targets}
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{up, jobs, waiting, demand, oldest, workers, stuck, paused, ended, failed, rescued, lost, entries, appended, memory} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	all, err := c.admin.Stats(ctx, c.targets...)
	whole := err == nil
	for _, s := range all {
		if s.Error == "" {
			collect(out, s)
		} else {
			whole = false
		}
	}
	out <- prometheus.MustNewConstMetric(up, prometheus.GaugeValue, oneIf(whole))
}

func collect(out chan<- prometheus.Metric, s admin.Stats) {
	send := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, more ...string) {
		out <- prometheus.MustNewConstMetric(desc, kind, value, append([]string{string(s.Kind), s.Name, s.Group}, more...)...)
	}
	gauge := func(desc *prometheus.Desc, n int64, more ...string) {
		send(desc, prometheus.GaugeValue, float64(n), more...)
	}
	counter := func(desc *prometheus.Desc, n int64, more ...string) {
		send(desc, prometheus.CounterValue, float64(n), more...)
	}

	if s.Memory >= 0 {
		gauge(memory, s.Memory)
	}
	if !s.HasJobs() {
		gauge(entries, s.Length)
		counter(appended, s.Done)
		return
	}
	for state, n := range map[string]int64{"ready": s.Ready, "delayed": s.Delayed, "active": s.Active, "dead": s.Dead} {
		gauge(jobs, n, state)
	}
	for outcome, n := range map[string]int64{"done": s.Done, "cancelled": s.Cancelled, "expired": s.Expired, "discarded": s.Discarded, "skipped": s.Skipped} {
		counter(ended, n, outcome)
	}
	gauge(waiting, s.Blocked, "key")
	gauge(waiting, s.Throttled, "rate_key")
	gauge(demand, s.Demand)
	gauge(workers, s.Workers)
	gauge(stuck, s.Stuck)
	send(oldest, prometheus.GaugeValue, time.Duration(s.OldestAge).Seconds())
	send(paused, prometheus.GaugeValue, oneIf(s.Paused))
	counter(failed, s.Failed)
	counter(rescued, s.Recovered)
	if s.Group != "" {
		counter(lost, s.Lost)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
