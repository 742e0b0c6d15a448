//go:build unix

package failures

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

func TestMain(m *testing.M) {
	if spec := os.Getenv(workerVariable); spec != "" {
		workerMain(spec)
		return
	}
	// These tests mostly wait for leases, so many more fit than there are cores.
	_ = flag.Set("test.parallel", "16")
	redistest.Main(m)
}

// lease is short enough to wait out, and long enough to survive a loaded machine.
const lease = 1500 * time.Millisecond

var (
	shortLease = ferry.Lease(lease)
	noBackoff  = ferry.Backoff(func(int) time.Duration { return time.Millisecond })
	byKey      = ferry.KeyBy(func(job task) string { return job.Key })

	allKinds = []store.Kind{store.Queue, store.List, store.Topic, store.Stream}
	// A stream's entries have no place for the options of a push.
	kindsWithOptions = allKinds[:3]
	scheduledKinds   = allKinds[:2]
	groupKinds       = allKinds[2:]
)

// rig is one test's private server and ledger, and its direct way to the jobs.
type rig struct {
	*shape
	*ledger
	t      *testing.T
	server *redistest.Server
	log    logbook
	// These apply to the clients that are opened after they are set.
	rules []ferry.Rule[task]
	codec []ferry.CodecOption[task]
}

func newRig(t *testing.T, kind store.Kind, serverArgs ...string) *rig {
	t.Helper()
	r := &rig{t: t, server: redistest.Start(t, serverArgs...), ledger: openLedger(filepath.Join(t.TempDir(), "ledger"))}
	t.Cleanup(func() {
		_ = r.file.Close()
		if t.Failed() {
			t.Logf("the log ends:\n%s", r.log.tail())
		}
	})
	r.shape = newShape(r.connect(r.server.URL()), kind, nil, nil)
	if r.group != nil {
		r.must(r.group.Create(t.Context(), ferry.Oldest))
	}
	return r
}

// each runs a test on each kind, in parallel.
func each(t *testing.T, kinds []store.Kind, test func(*testing.T, *rig), serverArgs ...string) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, kind, serverArgs...))
		})
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	redistest.Must(r.t, err)
}

func (r *rig) connect(url string, options ...ferry.ClientOption) *ferry.Client {
	r.t.Helper()
	logger := ferry.Logger(slog.New(slog.NewTextHandler(&r.log, nil)))
	c, err := ferry.Open(r.t.Context(), url, append([]ferry.ClientOption{logger}, options...)...)
	r.must(err)
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}

// open returns the jobs as a new client sees them.
func (r *rig) open(url string, options ...ferry.ClientOption) *shape {
	r.t.Helper()
	return newShape(r.connect(url, options...), r.target.Kind, r.rules, r.codec)
}

// proxied returns a new client whose links can be broken.
func (r *rig) proxied() (*shape, *redistest.Proxy) {
	r.t.Helper()
	proxy := redistest.StartProxy(r.t, r.server.Addr())
	return r.open(proxy.URL()), proxy
}

// do plays the outside side, with a plain command.
func (r *rig) do(command string, args ...string) rueidis.RedisMessage {
	r.t.Helper()
	reply, err := r.server.Do(command, args...)
	r.must(err)
	return reply
}

func (r *rig) push(tasks ...task) []ferry.Ref {
	r.t.Helper()
	refs, err := r.pushMany(r.t.Context(), tasks)
	r.must(err)
	return refs
}

func (r *rig) pushWith(job task, options ...ferry.PushOption) ferry.Ref {
	r.t.Helper()
	refs, err := r.pushMany(r.t.Context(), []task{job}, options...)
	r.must(err)
	return refs[0]
}

// start runs a worker that obeys its tasks.
func (r *rig) start(s *shape, options ...ferry.WorkOption) (stop func() error) {
	return r.background(func(ctx context.Context) error { return s.work(ctx, r.obey, options...) })
}

// background runs work until the test ends or stop is called, which returns its error.
func (r *rig) background(work func(context.Context) error) func() error {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	asked := false
	r.t.Cleanup(func() {
		if err := stop(); err != nil && !asked {
			r.t.Errorf("the worker ended with: %v", err)
		}
	})
	return func() error {
		asked = true
		return stop()
	}
}

func (r *rig) stats() store.Stats {
	r.t.Helper()
	stats, err := r.store.Stats(r.t.Context(), r.target)
	r.must(err)
	return stats
}

// await waits for a condition for as long as jobs keep ending, and 30 seconds more.
func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for before := r.stats(); redistest.Await(what, holds) != nil; {
		now := r.stats()
		if now.Done+now.Dead <= before.Done+before.Dead {
			r.t.Fatalf("waited in vain for %s; the counts are %+v", what, now)
		}
		before = now
	}
}

// awaitEnd waits until so many jobs are done and dead, and no other is left.
func (r *rig) awaitEnd(done, dead int64) {
	r.t.Helper()
	var s store.Stats
	r.await("every job to end", func() bool {
		s = r.stats()
		return s.Ready+s.Delayed+s.Active == 0 && s.Done+s.Dead >= done+dead
	})
	if s.Done != done || s.Dead != dead {
		r.t.Fatalf("%d jobs are done and %d dead, want %d and %d", s.Done, s.Dead, done, dead)
	}
}

func (r *rig) awaitWorkers(n int64) {
	r.t.Helper()
	r.await("the number of workers", func() bool { return r.stats().Workers == n })
}

// awaitEvent waits for the ledger to have an event of task n.
func (r *rig) awaitEvent(what happening, n int) event {
	r.t.Helper()
	r.await("a job to have "+string(what), func() bool { return len(r.find(what, n)) > 0 })
	return r.find(what, n)[0]
}

// checkDone fails the test unless each of the tasks below n has succeeded.
func (r *rig) checkDone(n int) {
	r.t.Helper()
	counts := r.tally(succeeded)
	for i := range n {
		if counts[i] == 0 {
			r.t.Fatalf("job %d never succeeded; %d of %d did", i, len(counts), n)
		}
	}
}

// checkOnce is checkDone, and also fails the test if any of them started twice.
func (r *rig) checkOnce(n int) {
	r.t.Helper()
	r.checkDone(n)
	for i, count := range r.tally(started) {
		if i < n && count != 1 {
			r.t.Fatalf("job %d started %d times", i, count)
		}
	}
}

func (r *rig) jobs(state ferry.State) (jobs []ferry.Status[task]) {
	r.t.Helper()
	for job, err := range r.Jobs(r.t.Context(), state) {
		r.must(err)
		jobs = append(jobs, job)
	}
	return jobs
}

// changesJobs matches every script but the one-key script that renews a lease.
func changesJobs(args []string) bool { return strings.HasPrefix(args[0], "EVAL") && args[2] != "1" }

// oneIn matches the first of every n requests that match.
func oneIn(n int, match redistest.Match) redistest.Match {
	seen := 0
	return func(args []string) bool {
		if !match(args) {
			return false
		}
		seen++
		return seen%n == 1
	}
}

// logbook keeps what clients and worker processes log.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logbook) count(text string) int { return strings.Count(l.String(), text) }

func (l *logbook) tail() string {
	text := l.String()
	return text[max(0, len(text)-3000):]
}

// receive returns the next value, or ends the test if none comes.
func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came within 30 seconds")
		panic("unreachable")
	}
}

// must returns a value that came without an error. Anything else ends the test binary.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
