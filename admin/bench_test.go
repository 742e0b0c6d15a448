package admin_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

const (
	million     = 1_000_000
	payloadSize = 100
)

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func BenchmarkBulkRetry(b *testing.B) {
	const n = 200_000
	r := newRigAt(b, redistest.Start(b).URL())
	for b.Loop() {
		b.StopTimer()
		redistest.Must(b, r.Destroy(r.ctx, r.queue))
		r.fill(r.queue, n, payloadSize, died)
		b.StartTimer()
		equal(b, must(r.ActAll(r.ctx, r.queue, admin.Bulk{Action: admin.Retry})).Changed, n)
	}
	b.ReportMetric(n*float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}

func BenchmarkJobByID(b *testing.B) {
	r := newRigAt(b, redistest.Start(b).URL())
	ids := r.fill(r.queue, million, payloadSize, store.Record{})
	var took []time.Duration
	for b.Loop() {
		start := time.Now()
		equal(b, must(r.Job(r.ctx, r.queue, ids[rand.N(len(ids))])).State, ferry.Ready)
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	b.ReportMetric(milliseconds(took[len(took)*99/100]), "p99-ms")
	b.ReportMetric(milliseconds(took[len(took)-1]), "max-ms")
}

// BenchmarkLongestCall lists, searches, retries and purges a million jobs, and
// reports the longest time that one call held Redis in each, by Redis's slow log.
func BenchmarkLongestCall(b *testing.B) {
	for _, c := range []struct {
		name   string
		kind   admin.Kind
		record store.Record
	}{{"plain", admin.Queue, store.Record{}}, {"dead", admin.Queue, died}, {"raw", admin.List, store.Record{}}} {
		b.Run(c.name, func(b *testing.B) {
			server := redistest.Start(b, "--slowlog-log-slower-than", "100", "--slowlog-max-len", "1000000")
			r, target := newRigAt(b, server.URL()), admin.Target{Kind: c.kind, Name: "big"}
			longest := map[string]time.Duration{}
			measure := func(step string, run func()) {
				must(server.Do("SLOWLOG", "RESET"))
				start := time.Now()
				run()
				b.Logf("%s took %v", step, time.Since(start).Round(time.Millisecond))
				log := must(server.Do("SLOWLOG", "GET", "-1"))
				for _, entry := range must(log.ToArray()) {
					longest[step] = max(longest[step], time.Duration(must(must(entry.ToArray())[2].AsInt64()))*time.Microsecond)
				}
				b.ReportMetric(milliseconds(longest[step]), step+"-ms")
			}
			act := func(action admin.Action, payload string, want int64) func() {
				return func() {
					equal(b, must(r.ActAll(r.ctx, target, admin.Bulk{Action: action, Filter: admin.Filter{Payload: payload}})).Changed, want)
				}
			}
			for range b.N {
				r.fill(target, million, payloadSize, c.record)
				measure("list", func() {
					n := 0
					for _, err := range r.Jobs(r.ctx, target, admin.Filter{}) {
						n += must(1, err)
					}
					equal(b, n, million)
				})
				measure("search", func() { equal(b, len(r.jobs(target, admin.Filter{Payload: "999999."})), 1) })
				if c.record == died {
					measure("retry", act(admin.Retry, "", million))
				}
				measure("purge-some", act(admin.Delete, "77.", million/100))
				measure("purge", act(admin.Delete, "", million-million/100))
			}
		})
	}
}
