package admin_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

// note is a job of any kind: JSON, or the fields of a stream's entry.
type note struct {
	Key  string `json:"key"`
	Text string `json:"text"`
}

// subject is a queue, a list or a group, whose jobs are ordered by their Key.
type subject struct {
	*rig
	target admin.Target
	send   func(...note)
	work   func(context.Context, ferry.Handler[note], ...ferry.WorkOption) error
}

func eachKind(t *testing.T, test func(*testing.T, subject)) {
	t.Parallel()
	for _, kind := range []admin.Kind{admin.Queue, admin.List, admin.Topic, admin.Stream} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t)
			s, rule := subject{rig: r, target: admin.Target{Kind: kind, Name: r.prefix + "name"}}, ferry.KeyField[note]("key")
			var group *ferry.Group[note]
			switch name := s.target.Name; kind {
			case admin.Queue:
				q := ferry.NewQueue[note](r.client, name, rule)
				s.send, s.work = func(notes ...note) { must(q.PushMany(r.ctx, notes)) }, q.Work
			case admin.List:
				list := ferry.NewList[note](r.client, name, rule)
				s.send, s.work = func(notes ...note) { must(list.PushMany(r.ctx, notes)) }, list.Work
			case admin.Topic:
				topic := ferry.NewTopic[note](r.client, name)
				s.send, group = func(notes ...note) { must(topic.PublishMany(r.ctx, notes)) }, topic.Group("g", rule)
			case admin.Stream:
				stream := ferry.NewStream[note](r.client, name)
				s.send, group = func(notes ...note) { must(stream.PublishMany(r.ctx, notes)) }, stream.Group("g", rule)
			}
			if group != nil {
				s.target.Group = "g"
				redistest.Must(t, r.Seek(r.ctx, s.target, "oldest"))
				s.work = func(ctx context.Context, handler ferry.Handler[note], options ...ferry.WorkOption) error {
					var widened []ferry.GroupOption
					for _, option := range options {
						widened = append(widened, option)
					}
					return group.Work(ctx, handler, widened...)
				}
			}
			test(t, s)
		})
	}
}

// run returns the texts of the jobs that can run now, in their order.
func (s subject) run() (texts []string) {
	redistest.Must(s.t, s.work(s.ctx, func(_ context.Context, job *ferry.Job[note]) error {
		texts = append(texts, job.Data.Text)
		return nil
	}, ferry.UntilEmpty(), ferry.Concurrency(1)))
	return texts
}

func (s subject) bulk(b admin.Bulk) admin.Tally { return must(s.ActAll(s.ctx, s.target, b)) }

func TestDeadJobsOfEachKind(t *testing.T) {
	eachKind(t, func(t *testing.T, s subject) {
		s.send(note{"a", "timeout 1"}, note{"a", "timeout 2"}, note{"a", "timeout 3"}, note{"b", "denied"}, note{"c", "junk"})
		equal(t, len(s.jobs(s.target, admin.Filter{State: ferry.Ready, Payload: "timeout"})), 3)
		redistest.Must(t, s.work(s.ctx, func(_ context.Context, job *ferry.Job[note]) error {
			return errors.New(job.Data.Text)
		}, ferry.UntilEmpty(), ferry.Attempts(1)))

		stats := s.stats(s.target)
		equal(t, []any{stats.Dead, stats.Ready, stats.FailureRate, stats.Memory > 0}, []any{int64(5), int64(0), 1.0, true})
		cause := must(s.Causes(s.ctx, s.target, "", 0)).Causes[0]
		equal(t, []any{cause.Pattern, cause.Count}, []any{"timeout #", 3})
		denied := s.jobs(s.target, admin.Filter{Error: "denied"})
		for _, f := range []admin.Filter{{ID: denied[0].ID}, {Key: "b"}, {Payload: "denied", Since: denied[0].Ended, Until: denied[0].Ended.Add(time.Millisecond)}} {
			equal(t, s.jobs(s.target, f), denied)
		}

		var file strings.Builder
		equal(t, must(s.Export(s.ctx, s.target, admin.Filter{Key: "c"}, &file)), 1)
		equal(t, s.bulk(admin.Bulk{Action: admin.Delete, DryRun: true}), admin.Tally{Scanned: 5, Matched: 5})
		equal(t, s.bulk(admin.Bulk{Action: admin.Delete, Filter: admin.Filter{Key: "c"}}).Changed, 1)
		equal(t, s.bulk(admin.Bulk{Action: admin.Retry, Filter: admin.Filter{Cause: cause.Pattern}}).Changed, 3)
		equal(t, s.run(), []string{"timeout 1", "timeout 2", "timeout 3"})

		equal(t, must(s.Import(s.ctx, s.target, strings.NewReader(file.String()), nil)).Stored, 1)
		equal(t, s.bulk(admin.Bulk{Action: admin.Retry, Spread: admin.Duration(time.Hour)}).Changed, 2)
		first := s.run()
		must(s.Act(s.ctx, s.target, admin.Retry, s.jobs(s.target, admin.Filter{State: ferry.Delayed})[0].ID))
		equal(t, slices.Sorted(slices.Values(append(first, s.run()...))), []string{"denied", "junk"})

		redistest.Must(t, s.Destroy(s.ctx, s.target))
		fails(t, errOf(s.Resolve(s.ctx, s.target)), ferry.ErrNotFound, s.target.Name)
	})
}

func TestPauseAndLimitsOfEachKind(t *testing.T) {
	eachKind(t, func(t *testing.T, s subject) {
		s.send(note{"a", "waits"})
		limits := admin.Limits{Concurrency: 2, Rate: admin.Rate{Count: 100, Per: admin.Duration(time.Second)}}
		redistest.Must(t, errors.Join(s.SetPaused(s.ctx, s.target, true), s.SetLimits(s.ctx, s.target, limits)))
		stats := s.stats(s.target)
		equal(t, []any{s.run(), stats.Paused, stats.Limits, stats.Ready}, []any{[]string(nil), true, limits, int64(1)})
		redistest.Must(t, s.SetPaused(s.ctx, s.target, false))
		equal(t, s.run(), []string{"waits"})
	})
}

func TestStuckKeyOfEachKind(t *testing.T) {
	eachKind(t, func(t *testing.T, s subject) {
		s.send(note{"stuck", "hangs"}, note{"stuck", "cancelled"}, note{"stuck", "next"}, note{"stuck", "last"}, note{"failing", "fails"}, note{"failing", "behind"})
		release, ran := make(chan struct{}), make(chan string, 6)
		s.background(func(ctx context.Context) {
			_ = s.work(ctx, func(_ context.Context, job *ferry.Job[note]) error {
				switch job.Data.Text {
				case "hangs":
					<-release
				case "fails":
					return ferry.RetryAfter(time.Hour, errors.New("not yet"))
				default:
					ran <- job.Data.Text
				}
				return nil
			}, ferry.Timeout(time.Second), ferry.Lease(5*time.Second))
		})
		defer close(release)

		redistest.Eventually(t, "a stuck handler", func() bool { stats := s.stats(s.target); return stats.Stuck == 1 && stats.Delayed == 1 })
		hung := s.jobs(s.target, admin.Filter{Payload: "hangs"})[0]
		worker, keys := must(s.Workers(s.ctx))[0], must(s.Keys(s.ctx, s.target, 10))
		equal(t, []any{worker.Target, worker.Alive, worker.Running[0].ID, worker.Running[0].Stuck}, []any{s.target, true, hung.ID, true})
		equal(t, keys[0], admin.Key{Key: "stuck", Waiting: 3, Head: hung, Stuck: true})
		equal(t, []any{keys[1].Head.Error, time.Until(keys[1].Head.Due) > 50*time.Minute}, []any{"not yet", true})
		equal(t, s.jobs(s.target, admin.Filter{Worker: worker.ID}), []admin.Job{must(s.Job(s.ctx, s.target, hung.ID))})
		equal(t, strings.Contains(s.levels(), "workers:warning"), true)
		fails(t, s.Destroy(s.ctx, s.target), ferry.ErrRefused, "live workers")

		equal(t, s.bulk(admin.Bulk{Action: admin.Cancel, Filter: admin.Filter{Payload: "cancelled"}}).Changed, 1)
		equal(t, must(s.FreeKey(s.ctx, s.target, "stuck")), []string{hung.ID})
		redistest.Eventually(t, "the jobs behind it", func() bool { return len(ran) == 2 })
		equal(t, []string{<-ran, <-ran}, []string{"next", "last"})
		equal(t, must(s.Job(s.ctx, s.target, hung.ID)).State, ferry.Dead)
		fails(t, errOf(s.FreeKey(s.ctx, s.target, "other")), ferry.ErrNotFound, "other")
	})
}
