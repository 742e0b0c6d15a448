package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/ferryq/ferry/admin"
)

const maxWait = 5 * time.Minute

// job does not resolve its target first, since producers call it for each job.
func (a *api) job(p *params) action {
	t, id, wait := p.target(), p.required("id"), time.Duration(p.duration("wait"))
	if wait < 0 || wait > maxWait {
		p.fail("wait must be from 0 to %v", maxWait)
	}
	return func(ctx context.Context) (any, error) {
		if wait > 0 {
			waiting, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			if job, err := a.admin.Wait(waiting, t, id); !errors.Is(err, context.DeadlineExceeded) {
				return job, err
			}
		}
		return a.admin.Job(ctx, t, id)
	}
}

func (a *api) jobs(p *params) action {
	t, filter, cursor, limit := p.target(), p.filter(), p.text("cursor"), p.number("limit")
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) {
		return a.admin.Search(ctx, t, filter, cursor, limit)
	})
}

func (a *api) causes(p *params) action {
	t, cursor, limit := p.target(), p.text("cursor"), p.number("limit")
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) { return a.admin.Causes(ctx, t, cursor, limit) })
}

func (a *api) keys(p *params) action {
	t, limit := p.target(), cmp.Or(p.number("limit"), 50)
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) { return a.admin.Keys(ctx, t, limit) })
}

// listing describes one target, or all if none is named.
func listing[T any](a *api, list func(context.Context, ...admin.Target) ([]T, error)) endpoint {
	return func(p *params) action {
		if t := p.scope(); t.Name != "" {
			return a.on(t, func(ctx context.Context, t admin.Target) (any, error) { return list(ctx, t) })
		}
		return func(ctx context.Context) (any, error) { return list(ctx) }
	}
}

func (a *api) history(p *params) action {
	period := cmp.Or(admin.Period(p.text("period")), admin.Hour)
	return listing(a, func(ctx context.Context, targets ...admin.Target) ([]admin.Point, error) {
		return a.admin.History(ctx, period, targets...)
	})(p)
}

func (a *api) doctor(*params) action {
	return func(ctx context.Context) (any, error) { return a.admin.Doctor(ctx) }
}

func (a *api) export(p *params) action {
	t, filter := p.target(), p.filter()
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) {
		return feed(func(w io.Writer) error {
			_, err := a.admin.Export(ctx, t, filter, w)
			return err
		}), nil
	})
}
