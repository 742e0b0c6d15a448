package proof

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/redistest"
)

var fixtureToWrite = flag.String("write-fixture", "", "write what this version stores to a file, such as testdata/format-1.txt")

// Every fixture in testdata must open and finish, and so must what this version writes.
// A released format's fixture never changes; a new format adds its own:
//
//	go test ./proof -run TestStoredFormat -write-fixture testdata/format-1.txt
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	fixtures := map[string]string{"this version": writeFixture(t)}
	if *fixtureToWrite != "" {
		redistest.Must(t, os.WriteFile(*fixtureToWrite, []byte(fixtures["this version"]), 0o600))
	}
	for _, path := range got(filepath.Glob("testdata/format-*.txt"))(t) {
		fixtures[filepath.Base(path)] = string(got(os.ReadFile(path))(t))
	}
	equal(t, "there is a fixture on file", len(fixtures) > 1, true)

	together(t, fixtures, func(t *testing.T, fixture string) {
		written, commands, _ := strings.Cut(fixture, "\n")
		server := redistest.Start(t)
		restore(t, server, commands)
		c := open(t, server.URL())
		bridge.Store(c).Skew(time.Until(got(time.Parse(time.RFC3339Nano, strings.TrimSpace(written)))(t)))
		together(t, exhibits(c), checkStates)
		checkSettings(t, c)

		// By now every lease has run out, and every delay.
		bridge.Store(c).Skew(2 * time.Hour)
		redistest.Must(t, ferry.NewQueue[note](c, "limited").Resume(t.Context()))
		together(t, exhibits(c), finish)
		redistest.Must(t, got(c.TryLock(t.Context(), "lock"))(t).Unlock(t.Context()))
	})
}

// exhibit is one target of the fixture. Its texts are the names of jobs, sorted by key and then in order.
type exhibit struct {
	jobs interface {
		counted
		Jobs(context.Context, ferry.State) iter.Seq2[ferry.Status[note], error]
	}
	work func(context.Context, ferry.Handler[note]) error

	ready, delayed, active, dead string
	// runs are the jobs that are left to run, and end is the counts once they have.
	runs string
	end  ferry.Stats
}

func exhibits(c *ferry.Client) map[string]exhibit {
	queue := func(name string, e exhibit, options ...ferry.QueueOption[note]) exhibit {
		q := ferry.NewQueue(c, name, options...)
		e.jobs, e.work = q, func(ctx context.Context, handler ferry.Handler[note]) error { return q.Work(ctx, handler) }
		return e
	}
	list := func(l *ferry.List[note], e exhibit) exhibit {
		e.jobs, e.work = l, func(ctx context.Context, handler ferry.Handler[note]) error { return l.Work(ctx, handler) }
		return e
	}
	group := func(g *ferry.Group[note], e exhibit) exhibit {
		e.jobs, e.work = g, func(ctx context.Context, handler ferry.Handler[note]) error {
			return g.Work(ctx, handler, ferry.ClaimAfter(time.Millisecond))
		}
		return e
	}
	topic := ferry.NewTopic[note](c, "orders")
	return map[string]exhibit{
		"queue": queue("mail:{eu}", exhibit{
			ready: "header perishable plain plain-large suspect urgent", delayed: "later retry", active: "held held-large recalled", dead: "dead dead-large",
			runs: "header held held-large later plain plain-large retry suspect urgent",
			end:  ferry.Stats{Done: 11, Dead: 2, Failed: 3, Cancelled: 2, Expired: 1},
		}),
		"keys":       queue("keyed", exhibit{ready: "a/2 a/3 b/1 b/2", active: "a/1", runs: "a/1 a/2 a/3 b/1 b/2", end: ferry.Stats{Done: 5}}),
		"mixed keys": queue("mixed", exhibit{ready: "a/1 a/2 a/3", runs: "a/1 a/2 a/3", end: ferry.Stats{Done: 3}}, byKey),
		"unique": queue("unique", exhibit{
			ready: "live once", delayed: "debounced", runs: "debounced live once", end: ferry.Stats{Done: 4, Skipped: 3},
		}),
		"limits":    queue("limited", exhibit{ready: "fast1 fast2 slow1 slow2", runs: "fast1 fast2 slow1 slow2", end: ferry.Stats{Done: 4}}),
		"task":      queue("task", exhibit{ready: "asked", runs: "asked", end: ferry.Stats{Done: 2}}),
		"schedules": queue("scheduled", exhibit{runs: "cron interval-large", end: ferry.Stats{Done: 2}}),
		"list": list(ferry.NewList[note](c, "tasks}"), exhibit{
			ready: "raw raw-large", delayed: "retry", active: "held", dead: "dead",
			runs: "held raw raw-large retry", end: ferry.Stats{Done: 4, Dead: 1, Failed: 2},
		}),
		"keyed list": list(ferry.NewList(c, "{app}keyed", byKey, ferry.RPush[note]()), exhibit{
			ready: "a/2 a/3 b/1 b/2", delayed: "a/1-retry", runs: "a/1-retry a/2 a/3 b/1 b/2", end: ferry.Stats{Done: 5, Failed: 1},
		}),
		"idle group": group(topic.Group("idle"), exhibit{
			ready: "dead done header held retry unread", runs: "dead done header held retry unread", end: ferry.Stats{Done: 6},
		}),
		"busy group": group(topic.Group("busy"), exhibit{
			ready: "header unread", delayed: "retry", active: "held", dead: "dead",
			runs: "header held retry unread", end: ferry.Stats{Done: 5, Dead: 1, Failed: 2},
		}),
		"stream": group(ferry.NewStream[note](c, "events").Group("g", byKey), exhibit{
			ready: "a/2 a/3 b/1", delayed: "a/1-retry", runs: "a/1-retry a/2 a/3 b/1 outside", end: ferry.Stats{Done: 5, Failed: 1},
		}),
	}
}

func checkNote(t *testing.T, n note, headers map[string]string) {
	equal(t, "the value", n, newNote(n.Name))
	equal(t, n.Name+" has its header", headers["trace"] == "\xff", n.Name == "header")
}

func checkStates(t *testing.T, e exhibit) {
	for state, want := range map[ferry.State]string{ferry.Ready: e.ready, ferry.Delayed: e.delayed, ferry.Active: e.active, ferry.Dead: e.dead} {
		var names []string
		for job, err := range e.jobs.Jobs(t.Context(), state) {
			checkNote(t, got(job, err)(t).Data, job.Headers)
			equal(t, job.Data.Name+" died of its error", job.LastError == "no use", state == ferry.Dead)
			names = append(names, job.Data.Name)
		}
		slices.Sort(names)
		equal(t, "the jobs that are "+string(state), strings.Join(names, " "), want)
	}
}

func checkSettings(t *testing.T, c *ferry.Client) {
	ctx, a := t.Context(), admin.New(c)
	stats := map[string]admin.Stats{}
	for _, s := range got(a.Stats(ctx))(t) {
		stats[s.Name+s.Group] = s
	}
	equal(t, "listed targets", len(stats), len(exhibits(c))+2) // and the topic and the stream
	equal(t, "the limits", stats["limited"].Limits, storedLimits)
	equal(t, "paused", stats["limited"].Paused, true)
	equal(t, "the window", stats["orders"].Window.MaxLength, 1000)
	equal(t, "the kept job", stats["mail:{eu}"].Kept, 1)
	matches(t, ferry.NewList(c, "{app}keyed", ferry.RPush[note]()).Work(ctx, asNamed, ferry.UntilEmpty()), ferry.ErrRefused)

	var schedules []string
	for _, s := range got(a.Schedules(ctx))(t) {
		schedules = append(schedules, fmt.Sprint(s.Name, " ", s.Paused))
	}
	slices.Sort(schedules)
	equal(t, "the schedules", strings.Join(schedules, ", "), "cron false, interval false, paused true")

	for _, value := range []string{"window", "live", "debounced"} {
		ref := got(ferry.NewQueue[note](c, "unique").Push(ctx, note{}, ferry.Unique(value)))(t)
		equal(t, value+" is taken", ref.Duplicate, true)
	}
	pushOnce(t, c) // it must not run twice

	task, results := ferry.NewTask[note, string](c, "task"), ""
	for job, err := range task.Jobs(ctx, ferry.Done) {
		results += got(task.Wait(ctx, got(job, err)(t).ID))(t)
	}
	equal(t, "the result", results, "the answer")

	_, err := c.TryLock(ctx, "lock")
	matches(t, err, ferry.ErrLocked)
}

func finish(t *testing.T, e exhibit) {
	var mu sync.Mutex
	var runs []string
	workUntil(t, e.jobs, e.end, func(ctx context.Context) error {
		return e.work(ctx, func(_ context.Context, job *ferry.Job[note]) error {
			checkNote(t, job.Data, job.Headers)
			retried := strings.Contains(e.delayed, job.Data.Name) && strings.Contains(job.Data.Name, "retry")
			equal(t, job.Data.Name+" resumes", job.Attempt == 2 && string(job.Progress.Checkpoint) == "\xff", retried)
			mu.Lock()
			defer mu.Unlock()
			runs = append(runs, job.Data.Name)
			return nil
		})
	})
	slices.SortStableFunc(runs, func(a, b string) int { return strings.Compare(newNote(a).Key, newNote(b).Key) })
	equal(t, "the jobs that ran", strings.Join(runs, " "), e.runs)
}
