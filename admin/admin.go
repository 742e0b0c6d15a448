// Package admin inspects and repairs what Ferry keeps in Redis, without knowing
// the types of payloads. The CLI, the dashboard and the HTTP API all call it.
//
// A call names a [Target]. No call holds Redis for long: large listings and
// repairs go a page at a time, and stop when their context ends. Errors match
// those of package ferry: ErrNotFound, ErrInvalid, ErrRefused and the rest.
package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/store"
)

// Admin works on everything under one client's prefix. It is safe for concurrent use.
type Admin struct{ store *store.Store }

// New returns an Admin that uses c, and lasts as long as c is open.
func New(c *ferry.Client) *Admin { return &Admin{bridge.Store(c)} }

// Kind is the shape of a [Target].
type Kind string

// The kinds. A task is a queue.
const (
	Queue  Kind = "queue"
	List   Kind = "list"
	Topic  Kind = "topic"
	Stream Kind = "stream"
)

// Target names a queue, a list, a topic or a stream, or a group of either of the last two.
type Target struct {
	Kind  Kind   `json:"kind"`
	Name  string `json:"name"`
	Group string `json:"group,omitempty"`
	// RPush is set for a list whose producers push on the right. [Admin.Resolve] fills it in.
	RPush bool `json:"rpush,omitempty"`
}

// String names the target for people, with its names quoted.
func (t Target) String() string { return t.stored().String() }

// HasJobs is false for a topic or a stream itself: it has entries, and its groups have the jobs.
func (t Target) HasJobs() bool { return t.Group != "" || !t.stored().IsLog() }

func (t Target) stored() store.Target {
	return store.Target{Kind: store.Kind(t.Kind), Name: t.Name, Group: t.Group, RPush: t.RPush}
}

func targetOf(t store.Target) Target { return Target{Kind(t.Kind), t.Name, t.Group, t.RPush} }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ferry.ErrInvalid, fmt.Sprintf(format, args...))
}

func refused(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ferry.ErrRefused, fmt.Sprintf(format, args...))
}

func (t Target) check() error {
	switch {
	case !slices.Contains([]Kind{Queue, List, Topic, Stream}, t.Kind):
		return invalid("the kind %q is not queue, list, topic or stream", t.Kind)
	case t.Group != "" && !t.stored().IsLog():
		return invalid("a %s has no groups", t.Kind)
	case t.RPush && t.Kind != List:
		return invalid("only a list is pushed to on the right")
	}
	return t.stored().Check()
}

func (t Target) checkHasJobs() error {
	if err := t.check(); err != nil || t.HasJobs() {
		return err
	}
	return invalid("%s has entries and no jobs; name one of its groups", t)
}

// Targets lists all that was ever pushed to or worked on, and not deleted, by name.
func (a *Admin) Targets(ctx context.Context) ([]Target, error) { return a.Match(ctx, Target{}) }

// Match lists the targets that agree with each field that like has. A topic's
// name therefore matches its groups too.
func (a *Admin) Match(ctx context.Context, like Target) ([]Target, error) {
	all, err := a.store.Targets(ctx)
	targets := []Target{}
	for _, stored := range all {
		if t := targetOf(stored); t.agrees(like) {
			targets = append(targets, t)
		}
	}
	return targets, err
}

func (t Target) agrees(like Target) bool {
	return (like.Kind == "" || like.Kind == t.Kind) && (like.Name == "" || like.Name == t.Name) && (like.Group == "" || like.Group == t.Group)
}

// Resolve finds the one target with like's name and group, and its kind if it has one.
// It returns ErrNotFound if there is none, and ErrInvalid if several kinds share the name.
func (a *Admin) Resolve(ctx context.Context, like Target) (Target, error) {
	if like.Name == "" {
		return like, invalid("the name is empty")
	}
	targets, err := a.Match(ctx, like)
	targets = slices.DeleteFunc(targets, func(t Target) bool { return t.Group != like.Group })
	switch {
	case err != nil:
		return like, err
	case len(targets) == 1:
		targets[0].RPush = targets[0].RPush || like.RPush
		return targets[0], nil
	case len(targets) > 1:
		names := make([]string, len(targets))
		for i, t := range targets {
			names[i] = t.String()
		}
		return like, invalid("the name fits %s; say which kind", strings.Join(names, " and "))
	}
	missing := like
	if missing.Kind == "" {
		missing.Kind = "queue, list, topic or stream"
	}
	return like, fmt.Errorf("%s: %w", missing, ferry.ErrNotFound)
}

// gather calls get for many targets at once, or for all if none is given, and joins the results in order.
func gather[T any](ctx context.Context, a *Admin, targets []Target, get func(context.Context, Target) ([]T, error)) (_ []T, err error) {
	if len(targets) == 0 {
		if targets, err = a.Targets(ctx); err != nil {
			return nil, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	results := make([][]T, len(targets))
	for i, t := range targets {
		group.Go(func() (err error) {
			if err = t.check(); err == nil {
				results[i], err = get(ctx, t)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return append([]T{}, slices.Concat(results...)...), nil
}
