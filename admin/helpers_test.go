package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// rig is a client under a prefix of its own, with a queue and a list.
type rig struct {
	*admin.Admin
	t           testing.TB
	ctx         context.Context
	client      *ferry.Client
	url, prefix string
	queue, list admin.Target
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newRigAt(t, redistest.URL(t))
}

func newRigAt(t testing.TB, url string, options ...ferry.ClientOption) *rig {
	prefix := redistest.Prefix(t)
	options = append(options, ferry.Prefix(prefix), ferry.Logger(slog.New(slog.DiscardHandler)))
	c := must(ferry.Open(t.Context(), url, options...))
	t.Cleanup(func() { _ = c.Close() })
	return &rig{admin.New(c), t, t.Context(), c, url, prefix, admin.Target{Kind: admin.Queue, Name: "q"}, admin.Target{Kind: admin.List, Name: prefix + "list"}}
}

func (r *rig) q() *ferry.Queue[string] { return ferry.NewQueue[string](r.client, r.queue.Name) }

func (r *rig) stats(t admin.Target) admin.Stats { return must(r.Stats(r.ctx, t))[0] }

func (r *rig) push(t admin.Target, payloads ...string) []admin.Ref {
	messages := make([]admin.Message, len(payloads))
	for i, payload := range payloads {
		messages[i].Payload = admin.Text(payload)
	}
	return must(r.Push(r.ctx, t, messages...))
}

func (r *rig) jobs(t admin.Target, f admin.Filter) (jobs []admin.Job) {
	for job, err := range r.Jobs(r.ctx, t, f) {
		jobs = append(jobs, must(job, err))
	}
	return jobs
}

func (r *rig) payloads(t admin.Target, f admin.Filter) (payloads []string) {
	for _, job := range r.jobs(t, f) {
		payloads = append(payloads, string(job.Payload))
	}
	return payloads
}

// kill makes every ready job of the queue dead, with its payload as its error.
func (r *rig) kill() {
	redistest.Must(r.t, r.q().Work(r.ctx, fail, ferry.UntilEmpty(), ferry.Attempts(1), ferry.Concurrency(1)))
}

func fail(_ context.Context, job *ferry.Job[string]) error { return errors.New(job.Data) }

// drain returns the queue's payloads in the order in which they run.
func (r *rig) drain() (seen []string) {
	redistest.Must(r.t, r.q().Work(r.ctx, func(_ context.Context, job *ferry.Job[string]) error {
		seen = append(seen, job.Data)
		return nil
	}, ferry.UntilEmpty(), ferry.Concurrency(1)))
	return seen
}

// background runs work until the test ends or stop is called.
func (r *rig) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

// values returns a plain list from left to right.
func (r *rig) values(key string) []string {
	raw := redistest.Raw(r.t, r.url)
	return must(raw.Do(r.ctx, raw.B().Lrange().Key(key).Start(0).Stop(-1).Build()).AsStrSlice())
}

func numbered(format string, n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func fails(t testing.TB, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want %q with %q", err, kind, text)
	}
}
