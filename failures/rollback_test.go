//go:build unix

package failures

import (
	"context"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestWorkerReconcilesWhenRedisLosesItsLastWrites(t *testing.T) {
	t.Parallel()
	for variant, lostReplies := range map[string]int{"told at once": 0, "told in a reply that is lost": 2} {
		t.Run(variant, func(t *testing.T) {
			each(t, allKinds, func(t *testing.T, r *rig) {
				// Each job runs until its gate is closed.
				gates := make([]chan struct{}, 8)
				for i := range gates {
					gates[i] = make(chan struct{})
				}
				all := tasks(len(gates), task{})
				all[1].Fails = 1
				worker, proxy := r.proxied()
				r.push(all...)
				r.background(func(ctx context.Context) error {
					return worker.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
						err := r.obey(ctx, job)
						select {
						case <-gates[job.Data.N]:
						case <-ctx.Done():
						}
						return err
					}, ferry.Concurrency(4), noBackoff, ferry.Grace(0))
				})
				r.awaitEvent(started, 3)
				r.do("SAVE")

				// Redis will forget two outcomes, and the fetches that followed them.
				close(gates[0])
				close(gates[1])
				r.awaitEvent(started, 5)
				proxy.Refuse()
				close(gates[2]) // and this outcome is yet to be sent
				r.must(r.server.Restart(t.Context()))
				proxy.DropReply(lostReplies, changesJobs)
				r.must(proxy.Heal())

				r.await("the worker to notice", func() bool { return r.log.count("lost recent writes") > 0 })
				for _, gate := range gates[3:] {
					close(gate)
				}
				r.awaitEnd(int64(len(all)), 0)
				r.checkDone(len(all))
				r.checkNoBodies()
			})
		})
	}
}

func TestNothingIsStrandedByRepeatedRollbacks(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		const jobs = 1500
		all := tasks(jobs, task{})
		for i := range all {
			all[i].Fails, all[i].Takes = i%5/4, lease/100
		}
		r.push(all...)
		for range 2 {
			worker, proxy := r.proxied()
			proxy.DropReply(redistest.Always, oneIn(10, changesJobs))
			r.start(worker, noBackoff, shortLease)
		}
		progress := func() {
			done := r.stats().Done
			r.await("more jobs to be done", func() bool { return r.stats().Done >= min(done+50, jobs) })
		}
		for range 4 {
			progress()
			r.do("SAVE")
			progress()
			r.must(r.server.Restart(t.Context()))
		}
		r.awaitEnd(jobs, 0)
		r.checkDone(jobs)
		r.checkNoBodies()
	})
}
