package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/rueidis"
)

// Pop takes the oldest value of a user's list, if it has one. If the reply is
// lost, so is the value; so a call that was sent is not cut short with ctx.
func (s *Store) Pop(ctx context.Context, t Target) (value string, ok bool, err error) {
	if err := errors.Join(t.Check(), ctx.Err()); err != nil {
		return "", false, err
	}
	name := "RPOP"
	if t.RPush {
		name = "LPOP"
	}
	reply, err := s.do(context.WithoutCancel(ctx), arbitrary(name, t.Name))
	return text(reply), err == nil && !reply.IsNil(), err
}

// BuryValue keeps a popped value as a dead job. No limit on new jobs applies: Redis had it already.
func (s *Store) BuryValue(ctx context.Context, t Target, value string, cause error) error {
	var dead Status
	dead.Body, dead.Record = Body("p"+value), Record{State: Dead, Error: cause.Error()}
	_, _, err := s.Admit(ctx, t, []Status{dead})
	return err
}

// AwaitValue blocks for up to wait, until a user's list has a value. It takes nothing.
func (s *Store) AwaitValue(ctx context.Context, t Target, wait time.Duration) (bool, error) {
	reply, err := s.block(ctx, wait, func(b rueidis.Builder) []rueidis.Completed {
		return []rueidis.Completed{b.Blmove().Source(t.Name).Destination(t.Name).Right().Right().Timeout(wait.Seconds()).Build()}
	})
	return err == nil && !reply.IsNil(), err
}

// Sift removes the values of a user's list that contain a text, and tells removed
// of each page's count. It looks at no more values than the list had at the start.
func (s *Store) Sift(ctx context.Context, t Target, containing string, removed func(int64)) error {
	left, err := asInt(s.command(ctx, "LLEN", t.Name))
	for kept, page := int64(0), int64(1); err == nil && left > 0; {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A page is not cut short, so that the count is exact.
		reply, err := s.call(context.WithoutCancel(ctx), siftScript, t, containing, itoa(kept), itoa(min(page, left)), "removed by "+s.newID())
		if err != nil || count(items(reply)[0]) == 0 {
			return err
		}
		seen, gone, largest := count(items(reply)[0]), count(items(reply)[1]), count(items(reply)[2])
		kept, left, page = kept+seen-gone, left-seen, int64(pageAfter(int(seen), int(largest)))
		removed(gone)
	}
	return err
}

// Peek returns up to n of the oldest values of a user's list, oldest first, and how many to ask for next.
func (s *Store) Peek(ctx context.Context, list Target, n int) (values []string, next int, err error) {
	jobs, err := s.scanSource(ctx, list, &Cursor{}, n)
	values = make([]string, len(jobs))
	for i, job := range jobs {
		values[i] = string(job.Body[1:])
	}
	return values, NextPage(jobs), err
}

// Remove takes the oldest of each of the values out of a user's list. It makes
// one attempt at each, since a resend could take an equal value too.
func (s *Store) Remove(ctx context.Context, list Target, values []string) error {
	from := "-1"
	if list.RPush {
		from = "1"
	}
	for _, value := range values {
		if _, err := s.do(ctx, arbitrary("LREM", list.Name, from, value)); err != nil {
			return err
		}
	}
	return nil
}

// PutBack adds values, given oldest first, ahead of all that a user's list has. A resend adds them again.
func (s *Store) PutBack(ctx context.Context, list Target, values []string) error {
	name := "RPUSH"
	if list.RPush {
		name = "LPUSH"
	}
	values = slices.Clone(values)
	slices.Reverse(values)
	_, err := s.command(ctx, name, list.Name, values...)
	return err
}
