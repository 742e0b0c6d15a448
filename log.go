package ferry

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Position is a place between two entries of a [Topic] or a [Stream].
type Position struct{ after string }

var (
	// Oldest is before the oldest entry that is kept.
	Oldest = Position{}
	// Latest is after the newest entry.
	Latest = Position{store.Latest}
)

// Since is before the first entry published at t or later.
func Since(t time.Time) Position { return Position{store.Before(t)} }

// AfterID is just after the entry with that ID.
func AfterID(id string) Position { return Position{id} }

func (p Position) id() string { return cmp.Or(p.after, store.Oldest) }

// Entry is one message of a [Topic] or a [Stream].
type Entry[T any] struct {
	ID      string
	Time    time.Time
	Data    T
	Headers map[string]string
}

// log has the methods that topics and streams share.
type log[T any] struct{ shape *shape[T] }

// Read lists the entries between two positions. An entry that cannot be decoded
// comes with its ID and an error, and reading can go on.
func (l log[T]) Read(ctx context.Context, from, to Position) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		last, err := l.shape.client.store.Resolve(ctx, l.shape.target, to.id())
		if err != nil {
			yield(Entry[T]{}, err)
			return
		}
		l.entries(ctx, from, last)(yield)
	}
}

// Follow is Read without an end: it blocks for new entries until ctx ends, and
// goes on from where it was after an outage. [Latest] is the latest when Follow
// is called. If a Topic has trimmed entries that it had yet to read, it yields [ErrGap].
func (l log[T]) Follow(ctx context.Context, from Position) iter.Seq2[Entry[T], error] {
	return l.entries(ctx, from, "")
}

// entries reads up to the entry last or, without one, for ever.
func (l log[T]) entries(ctx context.Context, from Position, last string) iter.Seq2[Entry[T], error] {
	s := l.shape
	start, err := s.client.store.Resolve(ctx, s.target, from.id())
	return func(yield func(Entry[T], error) bool) {
		if err != nil {
			yield(Entry[T]{}, err)
			return
		}
		previous := start
		for content, err := range s.client.store.Entries(ctx, s.target, start, last) {
			if err != nil {
				yield(Entry[T]{}, err)
				return
			}
			if missed := store.Missed(s.target, previous, content.Entry); missed > 0 &&
				!yield(Entry[T]{}, fmt.Errorf("%w: %d entries were trimmed before they were read", ErrGap, missed)) {
				return
			}
			previous = content.Entry
			entry := Entry[T]{ID: content.Entry, Time: store.EntryTime(content.Entry), Headers: content.Headers}
			if err = s.decode(content, &entry.Data); err != nil {
				err = fmt.Errorf("entry %s: %w", entry.ID, err)
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// Window is how much a [Topic] or a [Stream] keeps for replay. Whatever any
// group has not finished is kept besides.
type Window struct {
	// MaxAge is, if zero, 24 hours for a Topic and no limit for a Stream.
	MaxAge time.Duration
	// MaxLength is, if zero, 1 million entries for a Topic and no limit for a Stream.
	MaxLength int64
}

// SetWindow stores the window in Redis, where publishers and workers trim to it.
func (l log[T]) SetWindow(ctx context.Context, w Window) error {
	return l.shape.client.store.SetWindow(ctx, l.shape.target, store.Window(w))
}

// Group names a group of workers that gets every entry.
func (l log[T]) Group(name string, rules ...Rule[T]) *Group[T] {
	s := *l.shape
	if s.target.Group = name; name == "" {
		s.target = store.Target{Kind: "group"} // which every call refuses, or it would stand for the whole log
	}
	for _, rule := range rules {
		rule.set(&s.rule)
	}
	return &Group[T]{control[T]{&s}}
}
