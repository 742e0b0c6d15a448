package ferry

import (
	"context"

	"github.com/ferryq/ferry/internal/store"
)

// Stream is a Redis stream under your own key, shared with other programs. It is
// never trimmed unless you set a window.
//
// T is a map with string keys, or a struct whose fields are named as in JSON.
// Strings, numbers, booleans and times are plain text in the entry, and anything
// nested is JSON.
type Stream[T any] struct {
	log[T]
	out producer[T]
}

// NewStream names a stream by its key in Redis.
func NewStream[T any](c *Client, key string) *Stream[T] {
	s := newShape[T](c, store.Stream, key)
	s.codec = codec[T]{decode: decodeFields[T]}
	return &Stream[T]{log[T]{s}, newProducer(s)}
}

// Publish appends an entry, with the promises of [Queue.Push].
func (s *Stream[T]) Publish(ctx context.Context, value T) (Ref, error) { return s.out.Push(ctx, value) }

// PublishMany is to Publish what [Queue.PushMany] is to Push.
func (s *Stream[T]) PublishMany(ctx context.Context, values []T) ([]Ref, error) {
	return s.out.PushMany(ctx, values)
}
