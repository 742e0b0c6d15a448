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

func report(b *testing.B, took []time.Duration) {
	slices.Sort(took)
	for unit, permille := range map[string]int{"p50-ms": 500, "p99-ms": 990, "p99.9-ms": 999, "max-ms": 1000} {
		b.ReportMetric(took[(len(took)-1)*permille/1000].Seconds()*1000, unit)
	}
}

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
	report(b, took)
}

// BenchmarkLongestCall lists, searches, retries and purges a million jobs, and
// reports how long calls held Redis, by its slow log, which has those over 20 µs.
func BenchmarkLongestCall(b *testing.B) {
	count := func(f admin.Filter, want int) func(*rig, admin.Target) {
		return func(r *rig, t admin.Target) {
			n := 0
			for _, err := range r.Jobs(r.ctx, t, f) {
				n += must(1, err)
			}
			equal(r.t, n, want)
		}
	}
	act := func(action admin.Action, f admin.Filter, want int64) func(*rig, admin.Target) {
		return func(r *rig, t admin.Target) {
			equal(r.t, must(r.ActAll(r.ctx, t, admin.Bulk{Action: action, Filter: f})).Changed, want)
		}
	}
	steps := []struct {
		name string
		run  func(*rig, admin.Target)
	}{
		{"list", count(admin.Filter{}, million)},
		{"search", count(admin.Filter{Payload: "999999."}, 1)},
		{"retry", act(admin.Retry, admin.Filter{}, million)},
		{"purge-some", act(admin.Delete, admin.Filter{Payload: "77."}, million/100)},
		{"purge-all", act(admin.Delete, admin.Filter{}, million)},
	}
	for _, jobs := range []struct {
		name   string
		kind   admin.Kind
		record store.Record
	}{{"plain", admin.Queue, store.Record{}}, {"dead", admin.Queue, died}, {"raw", admin.List, store.Record{}}} {
		for _, step := range steps {
			if step.name == "retry" && jobs.record != died {
				continue
			}
			b.Run(jobs.name+"/"+step.name, func(b *testing.B) {
				server := redistest.Start(b, "--slowlog-log-slower-than", "20", "--slowlog-max-len", "1000000")
				r, target := newRigAt(b, server.URL()), admin.Target{Kind: jobs.kind, Name: "big"}
				var took []time.Duration
				for range b.N {
					b.StopTimer()
					must(server.Do("FLUSHALL"))
					r.fill(target, million, payloadSize, jobs.record)
					must(server.Do("SLOWLOG", "RESET"))
					b.StartTimer()
					step.run(r, target)
					took = append(took, slowLog(server)...)
				}
				report(b, took)
			})
		}
	}
}

func slowLog(server *redistest.Server) (took []time.Duration) {
	log := must(server.Do("SLOWLOG", "GET", "-1"))
	for _, entry := range must(log.ToArray()) {
		// Emptying the log is slow itself, and is none of Ferry's work.
		if fields := must(entry.ToArray()); must(fields[3].AsStrSlice())[0] != "SLOWLOG" {
			took = append(took, time.Duration(must(fields[2].AsInt64()))*time.Microsecond)
		}
	}
	return took
}
