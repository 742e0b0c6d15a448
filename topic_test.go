package ferry_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

// anyLog is a topic or a stream, seen alike.
type anyLog struct {
	orderLog
	publishMany func(context.Context, []order) ([]ferry.Ref, error)
}

type orderLog interface {
	Read(ctx context.Context, from, to ferry.Position) iter.Seq2[ferry.Entry[order], error]
	Follow(ctx context.Context, from ferry.Position) iter.Seq2[ferry.Entry[order], error]
	SetWindow(context.Context, ferry.Window) error
	Group(string, ...ferry.Rule[order]) *ferry.Group[order]
}

type newLog func(c *ferry.Client, name string) anyLog

func topicLog(c *ferry.Client, name string) anyLog {
	topic := ferry.NewTopic[order](c, name)
	return anyLog{topic, func(ctx context.Context, v []order) ([]ferry.Ref, error) { return topic.PublishMany(ctx, v) }}
}

func streamLog(c *ferry.Client, name string) anyLog {
	stream := ferry.NewStream[order](c, name)
	return anyLog{stream, stream.PublishMany}
}

func eachKindOfLog(t *testing.T, test func(*testing.T, newLog)) {
	t.Parallel()
	for kind, build := range map[string]newLog{"topic": topicLog, "stream": streamLog} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, build)
		})
	}
}

func eachLog(t *testing.T, test func(*testing.T, anyLog)) {
	eachKindOfLog(t, func(t *testing.T, build newLog) { test(t, build(open(t), redistest.Prefix(t))) })
}

// publish appends the orders numbered from first up to end, and returns their IDs.
func (l anyLog) publish(t *testing.T, first, end int) (ids []string) {
	for _, ref := range must(l.publishMany(t.Context(), orders(end)[first:])) {
		ids = append(ids, ref.ID)
	}
	return ids
}

func (l anyLog) read(t *testing.T, from, to ferry.Position) (got []order) {
	t.Helper()
	for entry, err := range l.Read(t.Context(), from, to) {
		redistest.Must(t, err)
		got = append(got, entry.Data)
	}
	return got
}

// drainGroup returns what a group has yet to do, in the order that it does it.
func drainGroup[T any](t *testing.T, g *ferry.Group[T], options ...ferry.GroupOption) (got []T) {
	t.Helper()
	redistest.Must(t, g.Work(t.Context(), appendData(&got), append(options, ferry.Concurrency(1), ferry.UntilEmpty())...))
	return got
}

// wantOrders checks that got is the orders numbered from first up to end.
func wantOrders(t *testing.T, got []order, first, end int) {
	t.Helper()
	if !slices.Equal(got, orders(end)[first:]) {
		t.Errorf("got %d orders, beginning with %.20v; want those from %d up to %d", len(got), got[:min(len(got), 1)], first, end)
	}
}

// nextMillisecond returns a time after every entry so far, and before any to come.
func nextMillisecond() time.Time {
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	return time.Now()
}

func TestLogReadsARange(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		wantOrders(t, l.read(t, ferry.Oldest, ferry.Latest), 0, 0)
		ids := l.publish(t, 0, 700)
		between := nextMillisecond()
		l.publish(t, 700, 1000)

		wantOrders(t, l.read(t, ferry.Oldest, ferry.Latest), 0, 1000)
		wantOrders(t, l.read(t, ferry.AfterID(ids[8]), ferry.AfterID(ids[10])), 9, 11)
		wantOrders(t, l.read(t, ferry.Since(between), ferry.Latest), 700, 1000)
		wantOrders(t, l.read(t, ferry.Oldest, ferry.Since(between)), 0, 700)
		wantOrders(t, l.read(t, ferry.Latest, ferry.Latest), 0, 0)
		wantOrders(t, l.read(t, ferry.Oldest, ferry.Oldest), 0, 0)
		for entry, err := range l.Read(t.Context(), ferry.Oldest, ferry.Latest) {
			redistest.Must(t, err)
			if entry.ID != ids[0] || entry.Time.After(between) || time.Since(entry.Time) > time.Hour {
				t.Errorf("the first entry is %s of %v, and was published as %s", entry.ID, entry.Time, ids[0])
			}
			break
		}
	})
}

func TestLogRefusesAPositionThatIsNoID(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		l.publish(t, 0, 1)
		for _, id := range []string{"yesterday", "1-", "1-99999999999999999999"} {
			ctx, bad := bounded(t), ferry.AfterID(id)
			next, stop := iter.Pull2(l.Follow(ctx, bad))
			_, followErr, _ := next()
			stop()
			for _, err := range []error{followErr, l.Group("g").Create(ctx, bad), l.Group("g").Work(ctx, appendData(new([]order)), ferry.StartAt(bad))} {
				if !errors.Is(err, ferry.ErrInvalid) {
					t.Errorf("the position %q gave %v", id, err)
				}
			}
		}
	})
}

// follower returns a function that takes the next n orders.
func follower(t *testing.T, l anyLog, from ferry.Position) func(n int) []order {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull2(l.Follow(ctx, from))
	t.Cleanup(func() {
		cancel()
		stop()
	})
	return func(n int) (got []order) {
		t.Helper()
		for range n {
			entry, err, ok := next()
			if err != nil || !ok {
				t.Fatalf("following ended after %d of %d with %v", len(got), n, err)
			}
			got = append(got, entry.Data)
		}
		return got
	}
}

func TestLogFollowsFromAnyPosition(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		fromEmpty := follower(t, l, ferry.Latest)
		ids := l.publish(t, 0, 10)
		between := nextMillisecond()
		l.publish(t, 10, 20)
		followers := map[int]func(int) []order{
			0: follower(t, l, ferry.Oldest), 5: follower(t, l, ferry.AfterID(ids[4])),
			10: follower(t, l, ferry.Since(between)), 20: follower(t, l, ferry.Latest),
		}
		background(t, func(context.Context) error {
			for n := 20; n < 200; n += 3 {
				l.publish(t, n, n+3)
			}
			return nil
		})
		wantOrders(t, fromEmpty(200), 0, 200)
		for first, take := range followers {
			wantOrders(t, take(200-first), first, 200)
		}
	})
}

func TestLogFollowMissesNothingAcrossReconnects(t *testing.T) {
	eachKindOfLog(t, func(t *testing.T, build newLog) {
		server := redistest.Start(t)
		proxy := redistest.StartProxy(t, server.Addr())
		l := build(openAt(t, server.URL(), "p"), "log")
		take := follower(t, build(openAt(t, proxy.URL(), "p"), "log"), ferry.Latest)
		l.publish(t, 0, 10)
		wantOrders(t, take(10), 0, 10)

		proxy.Refuse()
		l.publish(t, 10, 500)
		drops := proxy.DropReply(3, redistest.Command("XREAD"))
		defer time.AfterFunc(200*time.Millisecond, func() { _ = proxy.Heal() }).Stop()
		wantOrders(t, take(490), 10, 500)
		receive(t, drops.Spent())
	})
}

func TestLogFollowEndsWithItsContext(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		for entry, err := range l.Follow(ctx, ferry.Oldest) {
			t.Errorf("an empty log gave %v and %v", entry, err)
		}
	})
}

func TestTopicReportsEntriesTrimmedBeforeTheyWereRead(t *testing.T) {
	t.Parallel()
	l := topicLog(open(t), "orders")
	ids := l.publish(t, 0, 1000)
	reading, stop := iter.Pull2(l.Follow(t.Context(), ferry.Oldest))
	defer stop()
	_, _, _ = reading()
	redistest.Must(t, l.SetWindow(t.Context(), ferry.Window{MaxLength: 100}))
	resuming, stop := iter.Pull2(l.Follow(t.Context(), ferry.AfterID(ids[0])))
	defer stop()

	for name, next := range map[string]func() (ferry.Entry[order], error, bool){"reading": reading, "resuming": resuming} {
		if entry, err, _ := next(); !errors.Is(err, ferry.ErrGap) {
			t.Errorf("%s: order %d followed order 0 with %v", name, entry.Data.N, err)
		}
		if entry, err, _ := next(); err != nil || entry.Data.N > 901 {
			t.Errorf("%s: after the gap came order %d and %v", name, entry.Data.N, err)
		}
	}
}

func TestTopicReadGoesOnPastABadEntry(t *testing.T) {
	t.Parallel()
	c := open(t)
	refs := must(ferry.NewTopic[string](c, "n").PublishMany(t.Context(), []string{"1", "two", "3"}, ferry.Header("from", "eu")))
	i := 0
	for entry, err := range ferry.NewTopic[int](c, "n").Read(t.Context(), ferry.Oldest, ferry.Latest) {
		if entry.ID != refs[i].ID || entry.Headers["from"] != "eu" || (err != nil) != (i == 1) {
			t.Errorf("entry %d is %+v with %v", i, entry, err)
		}
		i++
	}
	if i != 3 {
		t.Errorf("%d entries were read", i)
	}
}

func TestEachGroupGetsEveryEntryAndResumes(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		oldest := ferry.StartAt(ferry.Oldest)
		l.publish(t, 0, 100)
		wantOrders(t, drainGroup(t, l.Group("a"), oldest), 0, 100)
		l.publish(t, 100, 150)
		awaitStats(t, l.Group("a"), ferry.Stats{Ready: 50, Done: 100})
		wantOrders(t, drainGroup(t, l.Group("a"), oldest), 100, 150)
		wantOrders(t, drainGroup(t, l.Group("b"), oldest), 0, 150)
	})
}

func TestGroupSharesEntriesAmongItsWorkers(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		// Each worker keeps the one job that it has room for, so all three must get one.
		jobs := make(chan *ferry.Job[order], 3)
		for range 3 {
			background(t, func(ctx context.Context) error {
				return l.Group("g").Work(ctx, func(ctx context.Context, job *ferry.Job[order]) error {
					jobs <- job
					<-ctx.Done()
					return nil
				}, ferry.StartAt(ferry.Oldest), ferry.Concurrency(1), ferry.Grace(0))
			})
		}
		ids := l.publish(t, 0, 3)
		for range 3 {
			if job := receive(t, jobs); ids[job.Data.N] != job.ID {
				t.Errorf("order %d ran as %s, and the IDs left are %q", job.Data.N, job.ID, ids)
			} else {
				ids[job.Data.N] = ""
			}
		}
	})
}

func TestGroupStartsWhereItIsTold(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		ids := l.publish(t, 0, 10)
		between := nextMillisecond()
		l.publish(t, 10, 20)
		starts := map[int]ferry.Position{0: ferry.Oldest, 4: ferry.AfterID(ids[3]), 10: ferry.Since(between), 20: ferry.Latest}
		group := func(first int) *ferry.Group[order] { return l.Group(string(rune('a' + first))) }
		for first, start := range starts {
			wantOrders(t, drainGroup(t, group(first), ferry.StartAt(start)), first, 20)
		}
		l.publish(t, 20, 25)
		for first := range starts { // a start is only for a group that does not exist
			redistest.Must(t, group(first).Create(t.Context(), ferry.Oldest))
			wantOrders(t, drainGroup(t, group(first), ferry.StartAt(ferry.Latest)), 20, 25)
			awaitStats(t, group(first), ferry.Stats{Done: int64(25 - first)})
		}
	})
}

func TestGroupSeeksBackAndForth(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		g, ids := l.Group("g"), l.publish(t, 0, 20)
		drainGroup(t, g, ferry.StartAt(ferry.Oldest))
		redistest.Must(t, g.Seek(t.Context(), ferry.AfterID(ids[14])))
		awaitStats(t, g, ferry.Stats{Ready: 5, Done: 20})
		wantOrders(t, drainGroup(t, g), 15, 20)

		l.publish(t, 20, 30)
		redistest.Must(t, g.Seek(t.Context(), ferry.Latest))
		l.publish(t, 30, 32)
		awaitStats(t, g, ferry.Stats{Ready: 2, Done: 25})
		background(t, func(ctx context.Context) error {
			return g.Work(ctx, func(context.Context, *ferry.Job[order]) error { return nil })
		})
		awaitStats(t, g, ferry.Stats{Done: 27})
		redistest.Must(t, g.Seek(t.Context(), ferry.Oldest))
		awaitStats(t, g, ferry.Stats{Done: 27 + 32})
	})
}

func TestReplayKeepsTheEarlierDeadJob(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		l.publish(t, 0, 10)
		for round := int64(1); round <= 2; round++ {
			redistest.Must(t, l.Group("g").Seek(t.Context(), ferry.Oldest))
			redistest.Must(t, l.Group("g").Work(t.Context(), func(context.Context, *ferry.Job[order]) error {
				return errors.New("no")
			}, ferry.Attempts(1), ferry.UntilEmpty()))
			awaitStats(t, l.Group("g"), ferry.Stats{Dead: 10 * round, Failed: 10 * round})
		}
	})
}

func TestDeletedGroupStartsAfresh(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		g, other := l.Group("g"), l.Group("other")
		redistest.Must(t, other.Create(t.Context(), ferry.Oldest))
		l.publish(t, 0, 5)
		stop := background(t, func(ctx context.Context) error {
			return g.Work(ctx, func(context.Context, *ferry.Job[order]) error { return errors.New("no") }, ferry.Attempts(1), ferry.StartAt(ferry.Oldest))
		})
		awaitStats(t, g, ferry.Stats{Dead: 5, Failed: 5})
		if err := g.Delete(t.Context()); !errors.Is(err, ferry.ErrRefused) {
			t.Errorf("deleting a group with a worker returned %v", err)
		}
		redistest.Must(t, stop())
		redistest.Must(t, g.Delete(t.Context()))
		awaitStats(t, g, ferry.Stats{})
		wantOrders(t, drainGroup(t, g, ferry.StartAt(ferry.Oldest)), 0, 5)
		wantOrders(t, drainGroup(t, other), 0, 5)
	})
}

func TestWindowTrimsOnlyWhatEveryGroupHasFinished(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		trim := func() []order {
			redistest.Must(t, l.SetWindow(t.Context(), ferry.Window{MaxLength: 100}))
			return l.read(t, ferry.Oldest, ferry.Latest)
		}
		g, running := l.Group("g"), make(chan struct{})
		redistest.Must(t, g.Create(t.Context(), ferry.Oldest))
		l.publish(t, 0, 1000)
		wantOrders(t, trim(), 0, 1000)

		stop := background(t, func(ctx context.Context) error {
			return g.Work(ctx, func(_ context.Context, job *ferry.Job[order]) error {
				if job.Data.N == 500 {
					<-running
				}
				return nil
			})
		})
		awaitStats(t, g, ferry.Stats{Active: 1, Done: 999})
		if kept := trim(); kept[0].N > 500 || kept[0].N < 300 {
			t.Errorf("order 500 is pending, and the oldest kept is %d", kept[0].N)
		}
		close(running)
		redistest.Must(t, stop())
		if kept := trim(); len(kept) < 100 || len(kept) > 200 {
			t.Errorf("%d entries are kept in a window of 100", len(kept))
		}
	})
}

func TestHugeWindowsAndLimitsAreRefused(t *testing.T) {
	eachLog(t, func(t *testing.T, l anyLog) {
		const huge = math.MaxInt
		g := l.Group("g")
		for i, err := range []error{
			l.SetWindow(t.Context(), ferry.Window{MaxLength: huge}),
			g.SetLimits(t.Context(), ferry.Limits{Concurrency: huge}),
			g.SetLimits(t.Context(), ferry.Limits{MaxBacklog: huge}),
			g.SetLimits(t.Context(), ferry.Limits{Rate: ferry.Rate{Count: huge, Per: time.Second}}),
		} {
			if !errors.Is(err, ferry.ErrInvalid) {
				t.Errorf("call %d returned %v", i, err)
			}
		}
		must(g.Stats(t.Context()))
	})
}

func TestLogsGroupsAndKeysMayHaveAnyName(t *testing.T) {
	eachKindOfLog(t, func(t *testing.T, build newLog) {
		c := open(t)
		for _, name := range []string{"right", "0", "a b\r\n", "%3A:", "é{}", "*", "META", "$", ">", "\x00"} {
			l := build(c, name+redistest.Prefix(t))
			l.publish(t, 0, 3)
			wantOrders(t, drainGroup(t, l.Group(name, ferry.KeyBy(func(order) string { return name })), ferry.StartAt(ferry.Oldest)), 0, 3)
		}
	})
}

func TestOnlyATopicIsTrimmedByDefault(t *testing.T) {
	t.Parallel()
	c := open(t)
	topic, stream := topicLog(c, "orders"), streamLog(c, redistest.Prefix(t))
	kept := func(l anyLog) int {
		l.publish(t, 0, 1)
		return len(l.read(t, ferry.Oldest, ferry.Latest))
	}
	topic.publish(t, 0, 1000)
	stream.publish(t, 0, 1000)
	bridge.Store(c).Skew(23 * time.Hour)
	if n := kept(topic); n != 1001 {
		t.Errorf("after 23 hours the topic has %d entries", n)
	}
	bridge.Store(c).Skew(2 * time.Hour)
	if inTopic, inStream := kept(topic), kept(stream); inTopic > 102 || inStream != 1001 {
		t.Errorf("after 25 hours the topic has %d entries and the stream %d", inTopic, inStream)
	}
	redistest.Must(t, stream.SetWindow(t.Context(), ferry.Window{MaxAge: time.Hour}))
	if n := kept(stream); n > 102 {
		t.Errorf("with a window of an hour the stream has %d entries", n)
	}
}

func TestGroupThatStartsInTheFutureLosesNothing(t *testing.T) {
	t.Parallel()
	topic := ferry.NewTopic[string](open(t), "t")
	group := topic.Group("g")
	redistest.Must(t, group.Create(t.Context(), ferry.Since(time.Now().Add(time.Hour))))
	must(topic.Publish(t.Context(), "too early"))
	redistest.Must(t, group.Work(t.Context(), func(context.Context, *ferry.Job[string]) error { return nil }, ferry.UntilEmpty()))
	awaitStats(t, group, ferry.Stats{})
}

func TestBadGroupNamesAndRulesAreRefused(t *testing.T) {
	t.Parallel()
	c, ctx := open(t), t.Context()
	handler := func(context.Context, *ferry.Job[string]) error { return nil }
	errs := func(_ any, err error) error { return err }
	nameless := ferry.NewTopic[string](c, "t").Group("")
	fieldless := ferry.NewQueue(c, "q", ferry.KeyField[string](""))
	for i, err := range []error{
		nameless.Work(ctx, handler), nameless.Create(ctx, ferry.Oldest), nameless.Seek(ctx, ferry.Latest), nameless.Delete(ctx),
		nameless.Pause(ctx), nameless.SetLimits(ctx, ferry.Limits{}), nameless.Cancel(ctx, "1-1"), errs(nameless.Stats(ctx)), errs(nameless.Get(ctx, "1-1")),
		fieldless.Work(ctx, handler), errs(fieldless.Push(ctx, "{}")),
		errs(ferry.NewQueue(c, "q", ferry.UniqueByFor(func(s string) string { return s }, -time.Hour)).Push(ctx, "a")),
	} {
		if !errors.Is(err, ferry.ErrInvalid) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}
