//go:build unix

package failures

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// monitored is one line of MONITOR.
type monitored struct {
	byScript bool
	args     []string
}

// monitor records what the server runs, until stop is called.
func (r *rig) monitor() (stop func() []monitored) {
	conn := must(net.Dial("tcp", r.server.Addr()))
	r.t.Cleanup(func() { _ = conn.Close() })
	must(conn.Write([]byte("MONITOR\r\n")))
	lines := bufio.NewReader(conn)
	must(lines.ReadString('\n'))

	const last = "the end of the record"
	recorded := make(chan []monitored, 1)
	go func() {
		var all []monitored
		for line, err := lines.ReadString('\n'); err == nil && !strings.Contains(line, last); line, err = lines.ReadString('\n') {
			source, rest, _ := strings.Cut(line, "]")
			command := monitored{byScript: strings.HasSuffix(source, "lua")}
			for rest = strings.TrimSpace(rest); rest != ""; {
				quoted := must(strconv.QuotedPrefix(rest))
				command.args, rest = append(command.args, must(strconv.Unquote(quoted))), strings.TrimSpace(rest[len(quoted):])
			}
			all = append(all, command)
		}
		recorded <- all
	}()
	return func() []monitored {
		r.do("ECHO", last)
		return receive(r.t, recorded)
	}
}

func TestScriptsTouchOnlyTheKeysTheyDeclare(t *testing.T) {
	var ran logbook // the source of each script that ran
	t.Cleanup(func() { checkEveryScriptRan(t, ran.String()) })
	each(t, allKinds, func(t *testing.T, r *rig) {
		stop := r.monitor()
		r.do("SCRIPT", "FLUSH") // so that each script is sent in full
		r.useEverything()

		raw := redistest.Raw(t, r.server.URL())
		var declared []string
		checked := 0
		for _, command := range stop() {
			switch name := strings.ToUpper(command.args[0]); {
			case strings.HasPrefix(name, "EVAL"):
				declared = command.args[3 : 3+must(strconv.Atoi(command.args[2]))]
				must(ran.Write([]byte(command.args[1])))
			case command.byScript && name != "TIME" && name != "PUBLISH":
				for _, key := range must(raw.Do(t.Context(), raw.B().Arbitrary("COMMAND", "GETKEYS").Args(command.args...).Build()).AsStrSlice()) {
					if checked++; !slices.Contains(declared, key) {
						t.Fatalf("a script ran %.200q without declaring the key", command.args)
					}
				}
			}
		}
		if checked == 0 {
			t.Error("no key was checked")
		}
	})
}

// checkEveryScriptRan fails the test unless each Lua file is among the sources.
func checkEveryScriptRan(t *testing.T, sources string) {
	keyNames := regexp.MustCompile(`KEYS\[\d+\]|\b[A-Z]+\b`) // which are bound before a script is sent
	sources = keyNames.ReplaceAllString(sources, "")
	redistest.Must(t, filepath.WalkDir("../internal/store/lua", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(sources, keyNames.ReplaceAllString(string(must(os.ReadFile(path))), "")) {
			t.Errorf("%s never ran: add its use to useEverything", path)
		}
		return err
	}))
}

// useEverything takes jobs through every state, by every script.
func (r *rig) useEverything() {
	ctx, s, target := r.t.Context(), r.store, r.target
	if target.Kind == store.Queue { // a wait for a push takes a shortcut
		waiter := s.NewWorker(target, store.Terms{Lease: lease})
		r.must(waiter.Join(ctx, store.WorkerInfo{}))
		must(waiter.Exchange(ctx, &store.Request{Mode: store.FetchRun, Free: 1, Listen: true, Block: time.Millisecond}))
		r.must(waiter.Retire(ctx, waiter.ID))
	}
	if r.group != nil {
		r.must(r.group.Create(ctx, ferry.Oldest))
		r.must(s.SetWindow(ctx, target, store.Window{MaxLength: 1, MaxAge: time.Millisecond}))
	} else {
		r.must(r.schedule(ctx, "tick", ferry.Every(50*time.Millisecond), task{N: 100}))
		r.must(s.RunSchedule(ctx, target, "tick"))
	}
	for range 3 { // plain pushes with no limit set take a shortcut
		r.push(task{N: 7})
	}
	r.must(s.SetLimits(ctx, target, store.Limits{
		Concurrency: 50, KeyConcurrency: 2, MaxBacklog: 1000,
		Rate: store.Rate{Count: 1000, Per: time.Second}, KeyRate: store.Rate{Count: 100, Per: time.Second},
	}))
	for _, option := range []ferry.PushOption{
		ferry.Key("k"), ferry.Unique("u"), ferry.UniqueFor("w", time.Millisecond), ferry.Debounce("d", time.Millisecond), ferry.RateKey("r"),
		ferry.Priority(1), ferry.Expire(time.Millisecond), ferry.Keep(time.Millisecond), ferry.After(time.Hour), ferry.Header("h", "v"),
	} {
		must(r.pushMany(ctx, []task{{N: 1}, {N: 2, Fails: 1}, {N: 3, Fails: 2, Pad: large}}, option))
	}
	refs := r.push(task{N: 4}, task{N: 0, Hangs: true}, task{N: 5, Hangs: true}, task{N: 6, Fails: 2, Pad: large})
	if err := r.Cancel(ctx, refs[0].ID); !errors.Is(err, ferry.ErrNotFound) { // only a queue's has a record so soon
		r.must(err)
	}

	handler := func(ctx context.Context, job *ferry.Job[task]) error {
		return errors.Join(job.SaveProgress(ctx, ferry.Progress{Done: 1}), r.obey(ctx, job))
	}
	doomed := r.open(r.server.URL())
	stop := r.background(func(ctx context.Context) error {
		return doomed.work(ctx, handler, shortLease, ferry.Attempts(2), noBackoff, ferry.KeepDone(time.Hour))
	})
	r.awaitEvent(started, 0)
	id := r.awaitEvent(started, 5).id
	must(s.Lookup(ctx, target, id))
	r.must(r.Cancel(ctx, id))
	r.awaitEvent(interrupted, 5)
	time.Sleep(lease) // for a renewal
	r.crash(doomed, stop)
	stop = r.start(r.shape, shortLease, ferry.Attempts(2), noBackoff)
	r.awaitEvent(succeeded, 0)
	r.await("a job to be dead", func() bool { return r.stats().Dead > 0 })
	r.must(stop())

	r.operate()
	for _, action := range []store.Action{store.Retry, store.SetAside, store.Delete} {
		for _, state := range []ferry.State{ferry.Dead, ferry.Delayed, ferry.Ready, ferry.Active, ferry.Done} {
			for _, job := range r.jobs(state) {
				must(s.Act(ctx, target, action, []string{job.ID}, nil))
			}
		}
	}
	r.must(must(r.client.Lock(ctx, "lock")).Unlock(ctx))
	r.must(s.Pause(ctx, target, true))
	if r.group != nil {
		r.must(r.group.Seek(ctx, ferry.Oldest))
		must(s.Trim(ctx, target, true))
	} else {
		r.must(s.RemoveSchedule(ctx, target, "tick"))
	}
	r.awaitWorkers(0)
	r.must(s.Destroy(ctx, target))
}

// operate runs the scripts that only operators have a use for.
func (r *rig) operate() {
	ctx, s, target := r.t.Context(), r.store, r.target
	must(s.Usage(ctx, target))
	dead, _, err := s.Scan(ctx, target, store.Dead, store.Cursor{}, 1)
	r.must(err)
	body := must(s.Load(ctx, target, dead[0].Body))
	var imported []store.Status
	for _, record := range []store.Record{
		{Key: "k", Attempt: 1, At: store.Instant(time.Now().Add(time.Hour))}, {State: store.Dead}, {State: store.Done, History: true},
	} {
		job := dead[0]
		job.Body, job.Record, job.Progress, job.Result = body, record, store.Progress{Done: 1}, "result"
		imported = append(imported, job)
	}
	_, _, err = s.Admit(ctx, target, imported)
	r.must(err)

	if r.group == nil {
		must(s.PushOnce(ctx, target, "once", []store.Item{must(store.NewItem(target.Kind, []byte("{}"), nil, store.Record{}))}))
	}
	if target.Kind == store.List {
		r.do("LPUSH", name, "kept", "doomed", "kept")
		r.must(s.Sift(ctx, target, "doomed", func(int64) {}))
	}
}
