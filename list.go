package ferry

import (
	"context"
	"fmt"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// List is a plain Redis list under your own key, which producers in any language
// fill with LPUSH. Work gives its values all that a [Queue] gives its jobs.
//
// A push adds the raw value, with no envelope. A push that has options, or comes
// under [UniqueBy], makes a job that only Ferry's workers see. It may overtake
// raw values which no worker has taken yet, but not those of its own key.
type List[T any] struct {
	producer[T]
	runner[T]
	control[T]
}

// NewList names a list by its key in Redis.
func NewList[T any](c *Client, key string, options ...ListOption[T]) *List[T] {
	s := newShape[T](c, store.List, key)
	for _, option := range options {
		option.applyList(s)
	}
	return &List[T]{newProducer(s), runner[T]{s}, control[T]{s}}
}

// RPush is for a list whose producers use RPUSH, so that its oldest value is on
// the left. By default they use LPUSH.
func RPush[T any]() ListOption[T] { return rpush[T]{} }

type rpush[T any] struct{}

func (rpush[T]) applyList(s *shape[T]) { s.target.RPush = true }

// TryPop takes the oldest value, or returns false if there is none.
//
// It is at most once: if the reply is lost or the process dies, so is the value.
// Use Work where that matters. A value that cannot be decoded is an error, and
// goes to the list's dead jobs.
func (l *List[T]) TryPop(ctx context.Context) (value T, ok bool, err error) {
	s := l.control.shape
	payload, ok, err := s.client.store.Pop(ctx, s.target)
	if !ok {
		return value, false, err
	}
	var decoded T
	if err = s.decode(store.Content{Payload: payload}, &decoded); err == nil {
		return decoded, true, nil
	}
	if lost := s.client.store.BuryValue(context.WithoutCancel(ctx), s.target, payload, err); lost != nil {
		return value, false, fmt.Errorf("%w; nor could it be kept as a dead job (%s): %.200q", err, lost.Error(), payload)
	}
	return value, false, err
}

// Pop is [List.TryPop], and as much at most once, but it blocks until there is a
// value or ctx ends, through any outage. Ending ctx never loses a value.
func (l *List[T]) Pop(ctx context.Context) (T, error) {
	s := l.control.shape
	var pause store.Backoff
	for {
		value, ok, err := l.TryPop(ctx)
		if ok || err != nil && !store.Passing(err) {
			return value, err
		}
		if err == nil {
			_, err = s.client.store.AwaitValue(ctx, s.target, 10*time.Second)
		}
		if err != nil && !pause.Wait(ctx) {
			return value, ctx.Err()
		}
	}
}
