package ferry

import "github.com/ferryq/ferry/internal/store"

// Queue holds background jobs of type T. Each runs at least once, on one worker at a time.
type Queue[T any] struct {
	producer[T]
	runner[T]
	control[T]
}

// NewQueue names a queue. It comes to be with its first job or worker.
func NewQueue[T any](c *Client, name string, options ...QueueOption[T]) *Queue[T] {
	s := queueShape(c, name, options)
	return &Queue[T]{newProducer(s), runner[T]{s}, control[T]{s}}
}

func queueShape[T any](c *Client, name string, options []QueueOption[T]) *shape[T] {
	s := newShape[T](c, store.Queue, name)
	for _, option := range options {
		option.applyQueue(s)
	}
	return s
}
