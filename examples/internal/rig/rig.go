// Package rig is what the examples' tests share.
package rig

import (
	"context"
	"log"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// Rig is a real server, a client, and a log that keeps what an example prints.
type Rig struct {
	Server *redistest.Server
	Client *ferry.Client
	Log    *log.Logger

	t     *testing.T
	mu    sync.Mutex
	lines []string
}

// Start returns a Rig that ends with the test.
func Start(t *testing.T) *Rig {
	server := redistest.Start(t)
	c, err := ferry.Open(t.Context(), server.URL(), ferry.Logger(slog.New(slog.DiscardHandler)))
	redistest.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	r := &Rig{Server: server, Client: c, t: t}
	r.Log = log.New(r, "", 0)
	return r
}

// Write keeps one line of the log.
func (r *Rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, strings.TrimSpace(string(line)))
	return len(line), nil
}

// Lines returns the lines so far that contain a text.
func (r *Rig) Lines(containing string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.lines), func(line string) bool { return !strings.Contains(line, containing) })
}

// Expect fails the test unless the lines that contain a text are just these, in this order.
func (r *Rig) Expect(containing string, want ...string) {
	r.t.Helper()
	if got := r.Lines(containing); !slices.Equal(got, want) {
		r.t.Errorf("the lines with %q are\n%q, want\n%q", containing, got, want)
	}
}

// LPush plays a producer that knows nothing of Ferry.
func (r *Rig) LPush(key string, values ...string) {
	r.t.Helper()
	_, err := r.Server.Do("LPUSH", append([]string{key}, values...)...)
	redistest.Must(r.t, err)
}

// Background calls run, and makes sure at the end of the test that it stops cleanly.
func (r *Rig) Background(run func(context.Context) error) {
	ended := make(chan error)
	go func() { ended <- run(r.t.Context()) }()
	r.t.Cleanup(func() { redistest.Must(r.t, <-ended) })
}
