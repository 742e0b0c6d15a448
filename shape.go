package ferry

import (
	"github.com/ferryq/ferry/internal/store"
)

// shape is what every typed handle is made of.
type shape[T any] struct {
	client *Client
	target store.Target
	codec  codec[T]
	rule   rule[T]
	// keep is how long jobs stay on record unless a push says otherwise, in milliseconds.
	keep int64
}

func newShape[T any](c *Client, kind store.Kind, name string, codecs ...CodecOption[T]) *shape[T] {
	return &shape[T]{client: c, target: store.Target{Kind: kind, Name: name}, codec: chooseCodec(codecs)}
}

// QueueOption configures a [Queue] or a [Task]: a [Codec] or a [Rule].
type QueueOption[T any] interface{ applyQueue(*shape[T]) }

// ListOption configures a [List]: a [Codec], a [Rule] or [RPush].
type ListOption[T any] interface{ applyList(*shape[T]) }
