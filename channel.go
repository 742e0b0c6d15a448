package ferry

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Channel is a Redis pub/sub channel, under its plain name. A message reaches
// whoever listens at that moment, and is not stored.
type Channel[T any] struct{ source[T] }

// NewChannel names a channel.
func NewChannel[T any](c *Client, name string, codec ...CodecOption[T]) *Channel[T] {
	return &Channel[T]{source[T]{newShape(c, "channel", name, codec...), false}}
}

// Publish sends a message. It is not sent again if the reply is lost.
func (c *Channel[T]) Publish(ctx context.Context, value T) error {
	payload, err := c.shape.codec.encode(value)
	if err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	return c.shape.client.store.Broadcast(ctx, c.shape.target.Name, payload)
}

// Pattern stands for every channel whose name matches, such as "alerts.*".
type Pattern[T any] struct{ source[T] }

// NewPattern names a pattern, in the syntax of PSUBSCRIBE.
func NewPattern[T any](c *Client, pattern string, codec ...CodecOption[T]) *Pattern[T] {
	return &Pattern[T]{source[T]{newShape(c, "pattern", pattern, codec...), true}}
}

// Source is a [*Channel] or a [*Pattern].
type Source[T any] interface{ addTo(*store.Subscription) T }

type source[T any] struct {
	shape   *shape[T]
	pattern bool
}

// addTo returns a T only so that sources of other types do not compile.
func (s source[T]) addTo(sub *store.Subscription) (_ T) {
	if s.pattern {
		sub.Patterns = append(sub.Patterns, s.shape.target.Name)
	} else {
		sub.Channels = append(sub.Channels, s.shape.target.Name)
	}
	return
}

// Subscribe listens to this source and to more, all with this one's codec, on a
// connection of its own. It blocks until Redis has confirmed, so whatever is
// published after it returns is received. The subscription lasts until ctx ends
// or it is closed, and reconnects by itself.
func (s source[T]) Subscribe(ctx context.Context, more ...Source[T]) (*Subscription[T], error) {
	sub := &Subscription[T]{shape: s.shape, arrived: make(chan struct{}, 1), ended: make(chan struct{})}
	ctx, sub.cancel = context.WithCancelCause(ctx)
	confirmed, began := make(chan struct{}), time.Now()
	first := true
	wanted := store.Subscription{
		Message: func(channel, pattern, payload string) { sub.add(received{channel, pattern, payload, nil}) },
		Subscribed: func() {
			if first {
				first = false
				close(confirmed)
			} else { // only now, so that whatever the reader does about it leaves no new gap
				sub.add(received{gap: fmt.Errorf("%w: the connection broke", ErrGap)})
			}
		},
		Lost: func(err error) {
			if first && (store.Lasting(err) || time.Since(began) > store.Patience) {
				sub.cancel(err)
			}
		},
	}
	for _, source := range append([]Source[T]{s}, more...) {
		source.addTo(&wanted)
	}
	go func() {
		defer close(sub.ended)
		sub.cancel(s.shape.client.store.Subscribe(ctx, wanted))
		sub.err = context.Cause(ctx)
	}()
	select {
	case <-confirmed:
		return sub, nil
	case <-sub.ended:
		return nil, sub.err
	}
}

// Message is one message of a [Subscription].
type Message[T any] struct {
	Channel string
	// Pattern is the one that matched, if the message came by a pattern.
	Pattern string
	Data    T
}

// A subscription holds this much for a slow reader before it drops messages.
const (
	bufferMessages = 1 << 16
	bufferBytes    = 64 << 20
)

// Subscription receives messages. A slow reader stalls nothing else: past 65,536
// messages or 64 MiB, new ones are dropped and reported as a gap.
type Subscription[T any] struct {
	shape   *shape[T]
	cancel  context.CancelCauseFunc
	arrived chan struct{}
	ended   chan struct{}
	err     error // why it ended

	mu     sync.Mutex
	buffer []received
	bytes  int
}

type received struct {
	channel, pattern, payload string
	gap                       error
}

var errOverflow = fmt.Errorf("%w: the reader fell too far behind", ErrGap)

func (s *Subscription[T]) add(r received) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.buffer) >= bufferMessages || s.bytes >= bufferBytes {
		r = received{gap: errOverflow}
	}
	if n := len(s.buffer); r.gap == nil || n == 0 || s.buffer[n-1].gap == nil {
		s.buffer, s.bytes = append(s.buffer, r), s.bytes+len(r.payload)
	}
	s.signal()
}

func (s *Subscription[T]) signal() {
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *Subscription[T]) take() (r received, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ok = len(s.buffer) > 0; ok {
		r, s.buffer[0] = s.buffer[0], received{}
		s.buffer, s.bytes = s.buffer[1:], s.bytes-len(r.payload)
	}
	if len(s.buffer) > 0 {
		s.signal() // for another reader
	}
	return r, ok
}

// Next blocks for the next message. It returns [ErrGap] where messages may have
// been missed, and an error with the channel's name for a message that cannot be
// decoded; after either, reading can go on. Once the subscription has ended it
// returns [ErrClosed].
func (s *Subscription[T]) Next(ctx context.Context) (Message[T], error) {
	for {
		if r, ok := s.take(); ok {
			message := Message[T]{Channel: r.channel, Pattern: r.pattern}
			if r.gap != nil {
				return message, r.gap
			}
			err := s.shape.decode(store.Content{Payload: r.payload}, &message.Data)
			return message, err
		}
		select {
		case <-s.arrived:
		case <-ctx.Done():
			return Message[T]{}, ctx.Err()
		case <-s.ended:
			return Message[T]{}, fmt.Errorf("%w: %w", ErrClosed, s.err)
		}
	}
}

// Close ends the subscription, and returns once its connection is closed.
func (s *Subscription[T]) Close() {
	s.cancel(nil)
	<-s.ended
}
