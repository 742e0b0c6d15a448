package admin_test

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

var died = store.Record{State: store.Dead, Attempt: 20, Error: "dial tcp 10.0.0.7:443: connect: connection refused"}

// fill stores n jobs with the same record, whose payloads are their numbers padded to size, and returns their IDs.
func (r *rig) fill(t admin.Target, n, size int, record store.Record) (ids []string) {
	kind, padding := store.Kind(t.Kind), strings.Repeat(".", size)
	push := bridge.Store(r.client).Producer(store.Target{Kind: kind, Name: t.Name})
	for payloads := range slices.Chunk(numbered("%d", n), 10_000) {
		items := make([]store.Item, len(payloads))
		for i, payload := range payloads {
			items[i] = must(store.NewItem(kind, []byte(payload+padding[len(payload):]), nil, record))
		}
		for _, ref := range must(push(r.ctx, items)) {
			ids = append(ids, ref.ID)
		}
	}
	return ids
}

// info reads numbers from a section of INFO.
func info(raw rueidis.Client, section string, fields ...string) (values []int) {
	text := must(raw.Do(context.Background(), raw.B().Info().Section(section).Build()).ToString())
	for _, field := range fields {
		values = append(values, must(strconv.Atoi(regexp.MustCompile(field + `:(\d+)`).FindStringSubmatch(text)[1])))
	}
	return values
}

// The time of a call depends on the machine, so this bounds its work: the commands
// that it runs and the bytes that it returns. BenchmarkLongestCall has the time.
func TestNoCallDoesMuch(t *testing.T) {
	const mostCommands, mostBytes = 1500, 1<<20 + 200<<10
	for name, c := range map[string]struct {
		kind    admin.Kind
		n, size int
		record  store.Record
	}{
		"dead":             {admin.Queue, 4000, 500, died},
		"large dead":       {admin.Queue, 40, 100_000, died},
		"plain":            {admin.Queue, 4000, 500, store.Record{}},
		"one key":          {admin.Queue, 4000, 500, store.Record{Key: "k"}},
		"raw values":       {admin.List, 4000, 500, store.Record{}},
		"large raw values": {admin.List, 100, 100_000, store.Record{}},
		"large entries":    {admin.Topic, 100, 100_000, store.Record{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			proxy, raw := redistest.StartProxy(t, server.Addr()), redistest.Raw(t, server.URL())
			r, target := newRigAt(t, proxy.URL()), admin.Target{Kind: c.kind, Name: "big"}
			r.fill(target, c.n, c.size, c.record)

			// Calls are made one at a time, so the server's totals between two are the work of one.
			work := func() []int { return info(raw, "stats", "total_commands_processed", "total_net_output_bytes") }
			before, previous := work(), "nothing"
			defer proxy.Watch(func(args []string) bool {
				after := work()
				if commands, bytes := after[0]-before[0], after[1]-before[1]; commands > mostCommands || bytes > mostBytes {
					t.Errorf("%s ran %d commands and returned %d bytes", previous, commands, bytes)
				}
				before, previous = after, args[0]
				return true
			}).Remove()

			equal(t, len(r.jobs(target, admin.Filter{})), c.n)
			equal(t, len(r.jobs(target, admin.Filter{Payload: "needle"})), 0)
			if c.kind == admin.Topic {
				target.Group = "g"
				redistest.Must(t, r.Seek(r.ctx, target, "oldest"))
				equal(t, must(r.Export(r.ctx, target, admin.Filter{}, io.Discard)), c.n)
				return
			}
			must(r.ActAll(r.ctx, target, admin.Bulk{Action: admin.Retry}))
			equal(t, r.stats(target).Ready, int64(c.n))
			some := must(r.ActAll(r.ctx, target, admin.Bulk{Action: admin.Delete, Filter: admin.Filter{Payload: "7."}})).Changed
			rest := must(r.ActAll(r.ctx, target, admin.Bulk{Action: admin.Delete})).Changed
			equal(t, []int64{some, some + rest, r.stats(target).Ready}, []int64{int64(c.n / 10), int64(c.n), 0})
		})
	}
}

func TestBulkStopsAndResumes(t *testing.T) {
	r := newRig(t)
	const n = 3000
	r.fill(r.queue, n, 10, died)
	r.fill(r.list, n, 10, store.Record{})
	for _, c := range []struct {
		target admin.Target
		action admin.Action
		left   func(admin.Stats) int64
	}{
		{r.queue, admin.Retry, func(s admin.Stats) int64 { return s.Dead }},
		{r.queue, admin.Delete, func(s admin.Stats) int64 { return s.Ready }},
		{r.list, admin.Delete, func(s admin.Stats) int64 { return s.Ready }},
	} {
		ctx, stop := context.WithCancel(r.ctx)
		first, err := r.ActAll(ctx, c.target, admin.Bulk{Action: c.action, Progress: func(tally admin.Tally) {
			if tally.Changed > 0 {
				stop()
			}
		}})
		stop()
		fails(t, err, context.Canceled, fmt.Sprintf("stopped after changing %d jobs", first.Changed))
		equal(t, c.left(r.stats(c.target)), n-first.Changed)
		equal(t, must(r.ActAll(r.ctx, c.target, admin.Bulk{Action: c.action})).Changed, n-first.Changed)
		equal(t, c.left(r.stats(c.target)), 0)
	}
}

func TestPurgeLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r, raw := newRigAt(t, server.URL()), redistest.Raw(t, server.URL())
	keys := func() []string {
		return slices.Sorted(slices.Values(must(raw.Do(r.ctx, raw.B().Keys().Pattern("*").Build()).AsStrSlice())))
	}

	// Every tenth job has a part in another key of the queue.
	variants := []admin.Message{{Key: "k"}, {RateKey: "host"}, {Priority: 1, Keep: admin.Duration(time.Hour)}, {Expire: admin.Duration(time.Hour)}, {Payload: admin.Text(strings.Repeat("large", 1000))}}
	failAndPurge := func(n int) (peak int64) {
		messages := make([]admin.Message, n)
		for i := 0; i < n; i += 10 {
			messages[i] = variants[i/10%len(variants)]
			messages[i].Unique = strconv.Itoa(i)
		}
		must(r.Push(r.ctx, r.queue, messages...))
		redistest.Must(t, r.q().Work(r.ctx, func(ctx context.Context, job *ferry.Job[string]) error {
			if job.Key != "" {
				if err := job.SaveProgress(ctx, ferry.Progress{Done: 1}); err != nil {
					t.Error(err)
				}
			}
			return fail(ctx, job)
		}, ferry.Attempts(1), ferry.UntilEmpty()))
		peak = r.stats(r.queue).Memory
		equal(t, must(r.ActAll(r.ctx, r.queue, admin.Bulk{Action: admin.Delete, Filter: admin.Filter{State: ferry.Dead}})).Changed, int64(n))
		return peak
	}

	failAndPurge(1) // the queue's counters, and the producer's receipt, now exist
	keysBefore, memoryBefore := keys(), r.stats(r.queue).Memory
	peak := failAndPurge(10_000)
	equal(t, keys(), keysBefore)
	if memory := r.stats(r.queue).Memory; memory > memoryBefore+2000 || peak < 1<<20 {
		t.Errorf("the queue took %d bytes, then %d, and now %d", memoryBefore, peak, memory)
	}
	redistest.Must(t, r.Destroy(r.ctx, r.queue))
	equal(t, keys(), nil)
}
