package store

import (
	"context"
	"errors"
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
