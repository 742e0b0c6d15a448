package proof

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) {
	// The driver sleeps for up to a second before it rereads a Cluster's map, even if it is closed meanwhile.
	redistest.Main(m, goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*call).DelayDo.func1"))
}

// patience bounds a wait for something that must come. Only a failure spends it.
const patience = 30 * time.Second

func open(t *testing.T, url string, options ...ferry.ClientOption) *ferry.Client {
	t.Helper()
	logger := ferry.Logger(slog.New(slog.NewTextHandler(t.Output(), nil)))
	c, err := ferry.Open(t.Context(), url, append(options, logger)...)
	redistest.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// got turns a call's results into its value: got(q.Stats(ctx))(t).
func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		redistest.Must(t, err)
		return value
	}
}

// background runs work until the test ends, and fails the test if it returns an error.
func background(t *testing.T, work func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := work(t.Context()); err != nil {
			t.Errorf("background work ended with: %v", err)
		}
	})
	t.Cleanup(running.Wait)
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatalf("nothing came within %v", patience)
		panic("unreachable")
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func matches(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

type counted interface {
	Stats(context.Context) (ferry.Stats, error)
}

// awaitStats waits until the counts, apart from Workers, are the wanted ones.
func awaitStats(t *testing.T, q counted, want ferry.Stats) {
	t.Helper()
	var stats ferry.Stats
	var err error
	if redistest.Await("the counts", func() bool {
		stats, err = q.Stats(t.Context())
		stats.Workers = 0
		return err == nil && stats == want
	}) != nil {
		t.Fatalf("the counts are %+v (%v), want %+v", stats, err, want)
	}
}

func echo(_ context.Context, job *ferry.Job[int]) (int, error) { return job.Data, nil }

// inbox remembers the values that handlers were given.
type inbox[T comparable] struct{ seen sync.Map }

func (in *inbox[T]) handle(_ context.Context, job *ferry.Job[T]) error {
	in.seen.Store(job.Data, nil)
	return nil
}

func (in *inbox[T]) has(value T) bool {
	_, ok := in.seen.Load(value)
	return ok
}

// together runs subtests all at once. They mostly wait, so t.Parallel's limit of one a core would only slow them.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var all sync.WaitGroup
	for name, c := range cases {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	all.Wait()
}
