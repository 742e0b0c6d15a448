package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// ErrKeyReused means that an idempotency key came with other messages before. It matches ErrRefused too.
var ErrKeyReused = store.ErrKeyReused

// Message is a job to push or an entry to publish. Its options are those of
// package ferry. A stream's entry has Fields and nothing else.
type Message struct {
	Payload Text   `json:"payload"`
	Fields  Fields `json:"fields,omitempty"`
	Headers Fields `json:"headers,omitempty"`

	// At most one of Delay and At is set.
	Delay Duration  `json:"delay,omitempty"`
	At    time.Time `json:"at,omitzero"`

	Key      string `json:"key,omitempty"`
	RateKey  string `json:"rate_key,omitempty"`
	Priority int    `json:"priority,omitempty"`

	// Unique may come with one of the next three. Debounce waits for Delay.
	Unique      string    `json:"unique,omitempty"`
	UniqueFor   Duration  `json:"unique_for,omitempty"`
	UniqueUntil time.Time `json:"unique_until,omitzero"`
	Debounce    bool      `json:"debounce,omitempty"`

	Expire Duration `json:"expire,omitempty"`
	// Keep is needed to wait for the job or to read its result.
	Keep Duration `json:"keep,omitempty"`
}

// Ref is [ferry.Ref].
type Ref struct {
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

// Push stores messages in order in a queue or a list, or publishes them to a topic
// or a stream, with the promises of [ferry.Queue.PushMany]. Its error is a
// [*ferry.PushError]. If any message is invalid, none is stored.
func (a *Admin) Push(ctx context.Context, t Target, messages ...Message) ([]Ref, error) {
	return a.PushOnce(ctx, t, "", messages...)
}

// PushOnce is Push under an idempotency key, unless that is empty. For 24 hours, the
// same key and messages give the same Refs and store only what an earlier call did
// not, even if the jobs have finished. Other messages give [ErrKeyReused].
func (a *Admin) PushOnce(ctx context.Context, t Target, key string, messages ...Message) ([]Ref, error) {
	items, err := itemsOf(t, messages)
	if err != nil {
		return nil, &ferry.PushError{Outcome: ferry.ErrNotStored, Cause: err}
	}
	var stored []store.Ref
	if key == "" {
		stored, err = a.store.Producer(t.stored())(ctx, items)
	} else {
		stored, err = a.store.PushOnce(ctx, t.stored(), key, items)
	}
	refs := make([]Ref, len(stored))
	for i, ref := range stored {
		refs[i] = Ref(ref)
	}
	if failure, ok := errors.AsType[*store.PushError](err); ok {
		err = (*ferry.PushError)(failure)
	}
	return refs, err
}

func itemsOf(t Target, messages []Message) (_ []store.Item, err error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	if t.Group != "" {
		return nil, invalid("a group takes no pushes; publish to its %s", t.Kind)
	}
	items := make([]store.Item, len(messages))
	for i := range messages {
		if items[i], err = messages[i].item(t.Kind); err != nil && len(messages) > 1 {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		} else if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (m *Message) item(kind Kind) (store.Item, error) {
	record, err := m.record()
	switch {
	case err != nil:
		return store.Item{}, err
	case kind != Stream && len(m.Fields) > 0:
		return store.Item{}, invalid("only a stream's entry has fields; give a payload")
	case kind != Stream:
		return store.NewItem(store.Kind(kind), []byte(m.Payload), m.Headers, record)
	case m.Payload != "" || len(m.Headers) > 0 || record != store.Record{}:
		return store.Item{}, invalid("a stream's entry has fields, and no payload, headers or options")
	}
	return store.NewEntry(m.Fields.inTurn())
}

func (m *Message) record() (store.Record, error) {
	r := store.Record{
		Delay: m.Delay.span(), At: instant(m.At), Key: m.Key, Rate: m.RateKey, Priority: m.Priority,
		Unique: m.Unique, Window: m.UniqueFor.span(), Ends: instant(m.UniqueUntil), Debounce: m.Debounce,
		Expire: m.Expire.span(), Keep: m.Keep.span(),
	}
	modes := 0
	for _, set := range []bool{r.Window > 0, r.Ends > 0, r.Debounce} {
		if set {
			modes++
		}
	}
	switch {
	case min(m.Delay, m.UniqueFor, m.Expire, m.Keep) < 0:
		return r, invalid("a duration is negative")
	case r.Delay > 0 && r.At > 0:
		return r, invalid("give a delay or a time, not both")
	case modes > 1:
		return r, invalid("give only one of unique_for, unique_until and debounce")
	case modes == 1 && r.Unique == "":
		return r, invalid("unique_for, unique_until and debounce need a unique value")
	}
	return r, nil
}
