package ferry

import (
	"context"

	"github.com/ferryq/ferry/internal/store"
)

// Topic is a log of messages of type T that Ferry owns and trims. Each [Group]
// gets every message at least once, and anyone can read or replay it.
type Topic[T any] struct {
	log[T]
	out producer[T]
}

// NewTopic names a topic.
func NewTopic[T any](c *Client, name string, codec ...CodecOption[T]) *Topic[T] {
	s := newShape(c, store.Topic, name, codec...)
	return &Topic[T]{log[T]{s}, newProducer(s)}
}

// Publish appends a message, with the promises of [Queue.Push]. Its options take
// effect in each group apart, when the group reads it; so the Ref is never a duplicate.
func (t *Topic[T]) Publish(ctx context.Context, value T, options ...PushOption) (Ref, error) {
	return t.out.Push(ctx, value, options...)
}

// PublishMany is to Publish what [Queue.PushMany] is to Push.
func (t *Topic[T]) PublishMany(ctx context.Context, values []T, options ...PushOption) ([]Ref, error) {
	return t.out.PushMany(ctx, values, options...)
}
