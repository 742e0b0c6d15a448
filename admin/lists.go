package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// ImportList moves the values of the plain list under key, such as an old consumer's
// backup, into a queue or a list as ready or dead jobs, oldest first. It returns how many.
//
// A value leaves the list only once it is stored, so a failure can repeat a few and loses none.
func (a *Admin) ImportList(ctx context.Context, t Target, key string, state ferry.State) (moved int, err error) {
	from, err := t.plainList(key)
	switch {
	case err != nil:
		return 0, err
	case t.Kind == List && t.Name == key:
		return 0, invalid("the list %q cannot be imported into itself", key)
	case state != ferry.Ready && state != ferry.Dead:
		return 0, invalid("values are imported as ready or dead, not as %q", state)
	}
	var record store.Record
	if state == ferry.Dead {
		record = store.Record{State: store.Dead, Error: fmt.Sprintf("imported from the list %q", key)}
	}
	for page := 1; ; {
		var values []string
		if values, page, err = a.store.Peek(ctx, from, page); len(values) == 0 {
			return moved, err
		}
		items := make([]store.Item, len(values))
		for i, value := range values {
			if items[i], err = store.NewItem(store.Kind(t.Kind), []byte(value), nil, record); err != nil {
				return moved, fmt.Errorf("a value of %q, which stays there: %w", key, err)
			}
		}
		refs, err := a.store.Producer(t.stored())(ctx, items)
		if errors.Is(err, ferry.ErrNotReplicated) {
			refs = nil // they are not safe yet
		}
		err = errors.Join(err, a.store.Remove(context.WithoutCancel(ctx), from, values[:len(refs)]))
		if moved += len(refs); err != nil {
			return moved, err
		}
	}
}

// plainList names a list that is pushed to from the same side as t.
func (t Target) plainList(key string) (store.Target, error) {
	if err := t.check(); err != nil {
		return store.Target{}, err
	}
	if t.Kind != Queue && t.Kind != List {
		return store.Target{}, invalid("only a queue or a list trades values with a plain list, and %s is neither", t)
	}
	list := store.Target{Kind: store.List, Name: key, RPush: t.RPush}
	return list, list.Check()
}

// ExportList moves the payload of every unfinished or dead job of a queue or a list to
// the plain list under key, which may be the target's own. They go ahead of what is
// there, oldest first, without their headers and options. It returns how many.
//
// It returns ErrRefused while the target has live workers. A job is deleted only
// once its payload is on the list, so a failure can repeat a few and loses none.
func (a *Admin) ExportList(ctx context.Context, t Target, key string) (moved int, err error) {
	to, err := t.plainList(key)
	if err != nil {
		return 0, err
	}
	if err := a.store.RecoverAll(ctx, t.stored()); err != nil {
		return 0, err
	}
	var jobs []store.Status
	s := &search{admin: a, target: t, states: []ferry.State{ferry.Delayed, ferry.Ready, ferry.Dead}}
	if err := s.each(ctx, func(found []store.Status) error {
		if s.recordless {
			s.states, s.at = s.states[1:], position{} // raw values are on a plain list already
		} else {
			jobs = append(jobs, found...)
		}
		return nil
	}); err != nil {
		return 0, err
	}
	slices.SortFunc(jobs, func(a, b store.Status) int {
		return cmp.Or(cmp.Compare(a.Record.Pushed, b.Record.Pushed), cmp.Compare(a.ID, b.ID))
	})

	// Each step goes ahead of the one before, so they start from the newest.
	for len(jobs) > 0 {
		var ids, values []string
		for size := 0; len(jobs) > 0 && len(ids) < scanSize && size < 1<<20; jobs = jobs[:len(jobs)-1] {
			job := jobs[len(jobs)-1]
			body, err := a.store.Load(ctx, t.stored(), job.Body)
			if err != nil {
				return moved, err
			}
			content, err := body.Open(store.Kind(t.Kind))
			if err != nil {
				return moved, fmt.Errorf("job %s: %w", job.ID, err)
			}
			ids, values, size = append(ids, job.ID), append(values, content.Payload), size+len(content.Payload)
		}
		slices.Reverse(values)
		if err := a.store.PutBack(ctx, to, values); err != nil {
			return moved, err
		}
		moved += len(ids)
		if _, err := a.store.Act(context.WithoutCancel(ctx), t.stored(), store.Delete, ids, nil); err != nil {
			return moved, err
		}
	}
	return moved, nil
}
