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
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

// copyOf exports one target into another, and checks that all but the IDs is the same.
func (r *rig) copyOf(from, to admin.Target, want int) {
	r.t.Helper()
	var file strings.Builder
	equal(r.t, must(r.Export(r.ctx, from, admin.Filter{}, &file)), want)
	untidy := "\uFEFF" + strings.ReplaceAll(file.String(), "\n", "\r\n \r\n")
	equal(r.t, must(r.Import(r.ctx, to, strings.NewReader(untidy), nil)), admin.Imported{Stored: want})

	whole := func(t admin.Target) []admin.Job {
		jobs := r.jobs(t, admin.Filter{})
		for i, job := range jobs {
			if job.ID != "" {
				jobs[i] = must(r.Job(r.ctx, t, job.ID))
			}
			if jobs[i].ID = ""; !t.HasJobs() {
				jobs[i].Pushed = time.Time{}
			}
		}
		return jobs
	}
	before, after := whole(from), whole(to)
	equal(r.t, len(after), want)
	for i := range before {
		equal(r.t, after[i], before[i])
	}
}

func TestExportAndImportLoseNothing(t *testing.T) {
	r := newRig(t)
	must(r.Push(r.ctx, r.queue,
		admin.Message{Payload: "dies", Priority: -3, Unique: "free again"},
		admin.Message{Payload: "done", Keep: admin.Duration(time.Hour)},
		admin.Message{Payload: "first", Key: "k"}, admin.Message{Payload: "second", Key: "k"}))
	redistest.Must(t, ferry.NewTask[string, string](r.client, "q").Work(r.ctx, func(ctx context.Context, job *ferry.Job[string]) (string, error) {
		switch job.Data {
		case "dies":
			return "", ferry.Permanent(errors.New("two\nlines"))
		case "first":
			return "", errors.Join(job.SaveProgress(ctx, ferry.Progress{Done: 3, Checkpoint: []byte{0xfe}}), ferry.RetryAfter(time.Hour, errors.New("busy")))
		}
		return "\xffresult", nil
	}, ferry.UntilEmpty()))
	must(r.Push(r.ctx, r.queue,
		admin.Message{Payload: "\x00\xff<\u2028\r\n", Headers: admin.Fields{"a": "\xfe", "\xfd": "b"}, Priority: 9, Unique: "u", Expire: admin.Duration(9 * time.Hour)},
		admin.Message{Payload: admin.Text(strings.Repeat("\x01", 100_000)), Priority: 8},
		admin.Message{Payload: "", Priority: 7},
		admin.Message{Payload: "later", Delay: admin.Duration(48 * time.Hour), RateKey: "host"}))

	original := r.queue
	r.queue.Name = "copy"
	r.copyOf(original, r.queue, 8)
	equal(t, len(r.drain()), 3)
	bridge.Store(r.client).Skew(2 * time.Hour)
	equal(t, r.drain(), []string{"first", "second"})
}

func TestExportAndImportOtherKinds(t *testing.T) {
	r := newRig(t)
	r.push(r.list, "a", "\xff", "a")
	r.copyOf(r.list, admin.Target{Kind: admin.List, Name: r.prefix + "copy"}, 3)
	equal(t, r.values(r.prefix+"copy"), r.values(r.list.Name))

	topic := admin.Target{Kind: admin.Topic, Name: "t"}
	must(r.Push(r.ctx, topic, admin.Message{Payload: "a", Key: "k", Headers: admin.Fields{"h": "v"}}, admin.Message{Payload: "\xff"}))
	r.copyOf(topic, admin.Target{Kind: admin.Topic, Name: "copy"}, 2)

	stream := admin.Target{Kind: admin.Stream, Name: r.prefix + "s"}
	must(r.Push(r.ctx, stream, admin.Message{Fields: admin.Fields{"n": "1", "bin": "\xff"}}))
	r.copyOf(stream, admin.Target{Kind: admin.Stream, Name: r.prefix + "s2"}, 1)

	events := ferry.NewStream[map[string]string](r.client, stream.Name)
	redistest.Must(t, events.Group("old").Work(r.ctx, func(context.Context, *ferry.Job[map[string]string]) error { return errors.New("no") },
		ferry.StartAt(ferry.Oldest), ferry.Attempts(1), ferry.UntilEmpty()))
	from, to := stream, stream
	from.Group, to.Group = "old", "new"
	redistest.Must(t, r.Seek(r.ctx, to, "latest"))
	r.copyOf(from, to, 1)
	must(r.ActAll(r.ctx, to, admin.Bulk{Action: admin.Retry}))
	var got map[string]string
	redistest.Must(t, events.Group("new").Work(r.ctx, func(_ context.Context, job *ferry.Job[map[string]string]) error { got = job.Data; return nil }, ferry.UntilEmpty()))
	equal(t, got, map[string]string{"n": "1", "bin": "\xff"})
}

func TestImportNamesTheBadLineAndStoresNothing(t *testing.T) {
	r := newRig(t)
	for line, text := range map[string]string{
		`{"payload": "cut`:                        "JSON",
		`{"payload": "a"} {"payload": "b"}`:       "more",
		`{"paylaod": "a"}`:                        "paylaod",
		`{"key": "k"}`:                            "no payload",
		`null`:                                    "no payload",
		`{"payload": "a", "state": "lost"}`:       "lost",
		`{"payload": "a", "state": "delayed"}`:    "due",
		`{"payload": "a", "priority": 5000}`:      "priority",
		`{"payload": "a", "truncated": true}`:     "cut short",
		`{"payload": "a", "fields": {"a": "b"}}`:  "stream",
		"{\"payload\": \"caf\xe9\"}":              "UTF-8",
		"{\"payload\": \"a\", \"key\": \"\xe9\"}": "UTF-8",
	} {
		_, err := r.Import(r.ctx, r.queue, strings.NewReader(strings.Repeat(`{"payload": "good"}`+"\n", 300)+"\n"+line), nil)
		fails(t, err, ferry.ErrInvalid, "line 302: ")
		fails(t, err, ferry.ErrInvalid, text)
	}
	equal(t, r.stats(r.queue).Ready, 0)
}

func TestImportSaysWhereItStopped(t *testing.T) {
	r := newRig(t)
	twins := strings.Repeat(`{"payload": "twin", "unique": "u"}`+"\n", 2)
	equal(t, must(r.Import(r.ctx, r.list, strings.NewReader(twins), nil)), admin.Imported{Stored: 1, Duplicates: 1})

	redistest.Must(t, r.SetLimits(r.ctx, r.queue, admin.Limits{MaxBacklog: 300}))
	done, err := r.Import(r.ctx, r.queue, strings.NewReader(strings.Repeat(`{"payload": "x"}`+"\n", 1000)), nil)
	fails(t, err, ferry.ErrBacklog, "the lines before line 301 were imported, and the rest were not")
	equal(t, done.Stored, 300)
}

func TestImportList(t *testing.T) {
	r := newRig(t)
	backup := admin.Target{Kind: admin.List, Name: r.prefix + "backup"}
	values := append(numbered("%d", 150), "twin", "", "twin")
	r.push(backup, values...)
	equal(t, must(r.ImportList(r.ctx, r.queue, backup.Name, ferry.Ready)), 153)
	equal(t, r.drain(), values)

	r.push(backup, "suspect")
	equal(t, must(r.ImportList(r.ctx, r.list, backup.Name, ferry.Dead)), 1)
	equal(t, r.payloads(r.list, admin.Filter{State: ferry.Dead}), []string{"suspect"})
	fails(t, errOf(r.ImportList(r.ctx, r.list, r.list.Name, ferry.Ready)), ferry.ErrInvalid, "itself")

	r.push(backup, "fits", "stays")
	redistest.Must(t, r.SetLimits(r.ctx, r.queue, admin.Limits{MaxBacklog: 1}))
	fails(t, errOf(r.ImportList(r.ctx, r.queue, backup.Name, ferry.Ready)), ferry.ErrBacklog, "")
	equal(t, r.values(backup.Name), []string{"stays"})
}

func TestExportListTakesCrashedWorkersJobsToo(t *testing.T) {
	r := newRig(t)
	want := slices.Concat(numbered("dead %d", 300), []string{strings.Repeat("large", 5000)})
	r.push(r.list, want...)
	redistest.Must(t, ferry.NewList[string](r.client, r.list.Name).Work(r.ctx, fail, ferry.Attempts(1), ferry.UntilEmpty()))

	r.push(r.list, "held")
	doomed := must(ferry.Open(r.ctx, r.url, ferry.Prefix(r.prefix)))
	started := make(chan struct{})
	stop := r.background(func(ctx context.Context) {
		_ = ferry.NewList[string](doomed, r.list.Name).Work(ctx, func(ctx context.Context, _ *ferry.Job[string]) error {
			close(started)
			<-ctx.Done()
			return ctx.Err()
		}, ferry.Concurrency(1), ferry.Lease(time.Minute))
	})
	<-started
	fails(t, errOf(r.ExportList(r.ctx, r.list, r.list.Name)), ferry.ErrRefused, "live workers")
	redistest.Must(t, doomed.Close())
	stop()
	equal(t, r.stats(r.list).Active, 1)
	bridge.Store(r.client).Skew(time.Hour)
	must(r.Push(r.ctx, r.list, admin.Message{Payload: "delayed", Delay: admin.Duration(time.Hour)}, admin.Message{Payload: "raw"}))

	equal(t, must(r.ExportList(r.ctx, r.list, r.list.Name)), 303)
	got := r.values(r.list.Name)
	slices.Reverse(got)
	equal(t, got, append(want, "held", "delayed", "raw"))
	s := r.stats(r.list)
	equal(t, []int64{s.Ready, s.Delayed, s.Active, s.Dead}, []int64{304, 0, 0, 0})
}
