package ferry

import (
	"context"
	"slices"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Middleware wraps a push or a handler, which it runs by calling next. What it
// returns is the push's error or the job's outcome. Install it with [Use].
type Middleware func(ctx context.Context, call *Call, next func(context.Context) error) error

// Call describes to a [Middleware] what it wraps.
type Call struct {
	// Push is true around a push or a publish, and false around a handler.
	Push bool
	// Kind is "queue", "list", "topic" or "stream".
	Kind, Name, Group string
	// Headers, in a push, are added to each job. A list's raw values and a
	// stream's entries have no place for them, and go without.
	Headers map[string]string
	// Jobs has one element for each job. In a push only their IDs are set, once next has returned.
	Jobs []CallJob
}

// CallJob is one job of a [Call].
type CallJob struct {
	ID      string
	Attempt int
	Headers map[string]string
	// Age is how long ago the job was pushed.
	Age time.Duration
}

func newCall(t store.Target, jobs int) *Call {
	return &Call{Kind: string(t.Kind), Name: t.Name, Group: t.Group, Jobs: make([]CallJob, jobs)}
}

// around runs last inside the client's middleware.
func (c *Client) around(ctx context.Context, call *Call, last func(context.Context) error) error {
	for _, middleware := range slices.Backward(c.middleware) {
		next := last
		last = func(ctx context.Context) error { return middleware(ctx, call, next) }
	}
	return last(ctx)
}
