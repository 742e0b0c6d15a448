//go:build unix

package failures

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// consumers returns how many entries each consumer of the group has pending.
func (r *rig) consumers() map[string]int64 {
	r.t.Helper()
	pending := map[string]int64{}
	for _, consumer := range must(new(r.do("XINFO", "CONSUMERS", r.source(), groupName)).ToArray()) {
		fields := must(consumer.AsMap())
		pending[must(new(fields["name"]).ToString())] = must(new(fields["pending"]).AsInt64())
	}
	return pending
}

func TestDeadWorkerIsRemovedOnlyWhenItOwnsNothing(t *testing.T) {
	each(t, groupKinds, func(t *testing.T, r *rig) {
		const jobs = 700
		r.push(tasks(jobs, task{})...)
		doomed := r.open(r.server.URL())
		stop := r.background(func(ctx context.Context) error { return doomed.work(ctx, blocked, shortLease, ferry.Concurrency(jobs)) })
		r.await("the jobs to be fetched", func() bool { return r.stats().Active == jobs })
		r.crash(doomed, stop)
		owners := r.consumers()
		if len(owners) != 1 {
			t.Fatalf("the consumers are %v", owners)
		}

		// With the recovery held up half way, the consumer must stay.
		rescuer, proxy := r.proxied()
		calls := 0
		stall := proxy.Fail(redistest.Always, func(args []string) bool {
			if strings.HasPrefix(args[0], "EVALSHA") && redistest.Containing("crashes")(args) {
				calls++
				return calls > 1
			}
			return false
		}, "LOADING not yet")
		r.start(rescuer, shortLease)
		r.await("the recovery to be tried again", func() bool { return stall.Hits() > 1 })
		for owner := range owners {
			if left := r.consumers()[owner]; left == 0 || left != jobs-r.stats().Recovered {
				t.Errorf("it owns %d entries when %d are recovered", left, r.stats().Recovered)
			}
			stall.Remove()
			r.awaitEnd(jobs, 0)
			r.await("the consumer to be removed", func() bool { _, there := r.consumers()[owner]; return !there })
		}
		r.checkOnce(jobs)
	})
}

func TestAllThatADeadOutsideConsumerHeldIsRedelivered(t *testing.T) {
	each(t, groupKinds, func(t *testing.T, r *rig) {
		const jobs = 1000
		r.push(tasks(jobs, task{})...)
		r.do("XREADGROUP", "GROUP", groupName, "outsider", "STREAMS", r.source(), ">")
		r.background(func(ctx context.Context) error { return r.group.Work(ctx, r.obey, shortLease, ferry.ClaimAfter(lease)) })
		r.awaitEnd(jobs, 0)
		r.checkOnce(jobs)
		for consumer, pending := range r.consumers() {
			if pending != 0 {
				t.Errorf("%s still owns %d entries", consumer, pending)
			}
		}
	})
}

func TestConsumersOfDeadWorkersDoNotPileUp(t *testing.T) {
	each(t, []store.Kind{store.Stream}, func(t *testing.T, r *rig) {
		const deaths = 500
		// The survivor's one slot is taken, so it reads nothing while the others come and go.
		release := make(chan struct{})
		r.background(func(ctx context.Context) error {
			return r.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
				select {
				case <-release:
				case <-ctx.Done():
				}
				return r.obey(ctx, job)
			}, shortLease, ferry.Concurrency(1), ferry.Grace(0))
		})
		r.push(task{N: deaths})
		r.await("the survivor to take its job", func() bool { return r.stats().Active == 1 })

		var held sync.Map
		for n := range deaths {
			r.push(task{N: n})
			doomed, holding := r.open(r.server.URL()), make(chan struct{}, 1)
			stop := r.background(func(ctx context.Context) error {
				return doomed.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
					if _, again := held.LoadOrStore(job.ID, true); again {
						return r.obey(ctx, job)
					}
					holding <- struct{}{}
					return blocked(ctx, job)
				}, shortLease, ferry.Concurrency(1))
			})
			receive(t, holding)
			r.crash(doomed, stop)
		}
		close(release)
		r.awaitEnd(deaths+1, 0)
		r.checkDone(deaths + 1)
		r.await("one consumer and one lease to be left", func() bool {
			return len(r.consumers()) == 1 && len(must(r.store.Workers(t.Context(), r.target))) == 1
		})
	})
}

func TestSlowGroupGetsEverythingButWhatIsTrimmedByHand(t *testing.T) {
	each(t, groupKinds, func(t *testing.T, r *rig) {
		const window = 500
		r.must(r.store.SetWindow(t.Context(), r.target, store.Window{MaxLength: window}))
		var quick *ferry.Group[task]
		if quick = ferry.NewTopic[task](r.client, name).Group("quick"); r.target.Kind == store.Stream {
			quick = ferry.NewStream[task](r.client, name).Group("quick")
		}
		r.background(func(ctx context.Context) error {
			return quick.Work(ctx, func(context.Context, *ferry.Job[task]) error { return nil }, shortLease, ferry.StartAt(ferry.Oldest))
		})
		publish := func(first, n int) {
			for page := range slices.Chunk(tasks(n, task{N: first}), 100) {
				r.push(page...)
			}
			r.await("the quick group", func() bool { return must(quick.Stats(t.Context())).Done == int64(first+n) })
		}

		publish(0, 10*window)
		if s := r.stats(); s.Ready != 10*window || s.Length != 10*window {
			t.Fatalf("the stopped group has %d of %d entries to read", s.Ready, s.Length)
		}
		stop := r.start(r.shape, shortLease)
		r.awaitEnd(10*window, 0)
		r.checkOnce(10 * window)
		r.await("the finished entries to be trimmed", func() bool { return r.stats().Length < 2*window })
		r.must(stop())

		publish(10*window, 100)
		r.do("XTRIM", r.source(), "MAXLEN", "30")
		if ready := r.stats().Ready; ready != 30 {
			t.Errorf("the backlog is %d after a trim to 30", ready)
		}
		for range 2 { // a second run must not count them again
			r.must(r.work(t.Context(), r.obey, ferry.UntilEmpty()))
			r.awaitEnd(10*window+30, 0)
			if lost, logged := r.stats().Lost, r.log.count("count=70"); r.target.Kind == store.Topic && (lost != 70 || logged != 1) {
				t.Errorf("%d entries count as lost, want 70; it was logged %d times", lost, logged)
			}
		}
	})
}

func TestWorkerOutlivesAFlush(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.start(r.open(r.server.URL()), shortLease)
		r.push(task{N: 10})
		r.awaitEnd(1, 0)
		r.must(r.server.Flush())
		r.push(tasks(10, task{})...)
		r.awaitEnd(10, 0)
		r.checkOnce(10)
		if r.log.count("Redis lost its data") != 1 {
			t.Error("the loss was not logged once")
		}
		if !slices.Contains(must(r.store.Targets(t.Context())), r.target) {
			t.Error("operators can no longer find it")
		}
	})
}

func TestGroupThatBeganAtTheLatestSkipsNothingAfterAFlush(t *testing.T) {
	each(t, groupKinds, func(t *testing.T, r *rig) {
		worker, proxy := r.proxied()
		r.background(func(ctx context.Context) error {
			return worker.group.Work(ctx, r.obey, shortLease, ferry.StartAt(ferry.Latest))
		})
		r.push(task{N: 10})
		r.awaitEnd(1, 0)
		proxy.Refuse()
		r.must(r.server.Flush())
		r.push(tasks(10, task{})...)
		r.must(proxy.Heal())
		r.awaitEnd(10, 0)
		r.checkOnce(10)
	})
}

func TestWorkerOutlivesItsGroup(t *testing.T) {
	each(t, groupKinds, func(t *testing.T, r *rig) {
		r.start(r.shape, shortLease)
		r.push(task{N: 10})
		r.awaitEnd(1, 0)
		r.do("XGROUP", "DESTROY", r.source(), groupName)
		r.push(tasks(10, task{})...)
		r.awaitEnd(11, 0)
		r.checkOnce(11)
		if r.log.count("the group was gone") != 1 {
			t.Error("the loss was not logged once")
		}
	})
}

func TestSubscriberReportsAGapAndGoesOn(t *testing.T) {
	t.Parallel()
	flood := strings.Repeat("x", 2<<20)
	for fault, harm := range map[string]func(*rig, *redistest.Proxy){
		"cut":    func(_ *rig, p *redistest.Proxy) { p.Cut() },
		"silent": func(_ *rig, p *redistest.Proxy) { p.SilenceOpen() },
		"dropped by Redis for stalling": func(r *rig, p *redistest.Proxy) {
			r.do("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0")
			p.Silence()
			r.await("Redis to drop the subscriber", func() bool { return must(new(r.do("PUBLISH", "news", flood)).AsInt64()) == 0 })
			r.must(p.Heal())
		},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, store.Queue)
			listener, proxy := r.proxied()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			sub := must(ferry.NewChannel[string](listener.client, "news").Subscribe(ctx, ferry.NewPattern[string](listener.client, "alerts.*")))
			defer sub.Close()

			harm(r, proxy)
			message, err := sub.Next(ctx)
			for message.Data == flood { // these fitted in the socket's buffers
				message, err = sub.Next(ctx)
			}
			if !errors.Is(err, ferry.ErrGap) {
				t.Fatalf("got %.20q and %v, want a gap", message.Data, err)
			}
			for _, channel := range []string{"news", "alerts.eu"} {
				r.do("PUBLISH", channel, "back")
				if message, err := sub.Next(ctx); err != nil || message.Channel != channel {
					t.Errorf("got %v and %v, want a message on %s", message, err, channel)
				}
			}
		})
	}
}

func TestJobsAndCancelsNeedNoWakeUpMessage(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		worker, proxy := r.proxied()
		dropped := proxy.DropMessages(redistest.Always, redistest.Any)
		r.start(worker, shortLease)
		r.await("the worker to subscribe", func() bool { return len(must(new(r.do("PUBSUB", "CHANNELS")).ToArray())) > 0 })

		r.push(task{N: 1, Hangs: true})
		r.must(r.Cancel(t.Context(), r.awaitEvent(started, 1).id))
		if cause := r.awaitEvent(interrupted, 1).cause; cause != ferry.ErrCancelled.Error() {
			t.Errorf("the context ended with %q", cause)
		}
		r.pushWith(task{N: 0}, ferry.After(100*time.Millisecond))
		r.awaitEnd(1, 0)
		if cancelled := r.stats().Cancelled; cancelled != 1 || dropped.Hits() == 0 {
			t.Errorf("%d jobs were cancelled, and %d messages dropped", cancelled, dropped.Hits())
		}
	})
}
