package ferry_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// open returns a client on the shared server, under a prefix of its own.
func open(t *testing.T, options ...ferry.ClientOption) *ferry.Client {
	t.Helper()
	return openAt(t, redistest.URL(t), redistest.Prefix(t), options...)
}

func openAt(t *testing.T, url, prefix string, options ...ferry.ClientOption) *ferry.Client {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	c, err := ferry.Open(t.Context(), url, append([]ferry.ClientOption{ferry.Prefix(prefix), ferry.Logger(logger)}, options...)...)
	redistest.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// background runs work until the test ends or stop is called, which returns its error.
func background(t *testing.T, work func(context.Context) error) (stop func() error) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	stopped := false
	wait := sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() {
		if err := wait(); err != nil && !stopped {
			t.Errorf("the worker ended with: %v", err)
		}
	})
	return func() error {
		stopped = true
		return wait()
	}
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

type counted interface {
	Stats(context.Context) (ferry.Stats, error)
}

// awaitStats waits until the counts, apart from Workers, are the wanted ones.
func awaitStats(t *testing.T, q counted, want ferry.Stats) {
	t.Helper()
	var got ferry.Stats
	if redistest.Await("the counts", func() bool {
		got, _ = q.Stats(t.Context())
		got.Workers = 0
		return got == want
	}) != nil {
		t.Fatalf("the counts are %+v, want %+v", got, want)
	}
}
