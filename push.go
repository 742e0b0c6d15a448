package ferry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ferryq/ferry/internal/store"
)

// Ref names a job that was pushed, or an entry that was published.
type Ref struct {
	// ID is empty for a raw value on a List, which gets one when a worker takes it.
	ID string
	// Duplicate is set if another job has the unique value; ID is then that job's.
	// Under [Debounce], that job has taken this push's payload.
	Duplicate bool
}

// producer has the methods that queues, tasks and lists share for adding jobs.
type producer[T any] struct {
	shape *shape[T]
	send  func(context.Context, []store.Item) ([]store.Ref, error)
}

func newProducer[T any](s *shape[T]) producer[T] {
	return producer[T]{s, s.client.store.Producer(s.target)}
}

// Push blocks until Redis has the job, and so does a replica if there is one.
// While Redis is out of reach it tries for 15 seconds, or until ctx ends; it
// never stores the job twice. Its error is a [*PushError].
//
// Concurrent pushes share their calls to Redis. A payload may be up to 16 MiB.
func (p producer[T]) Push(ctx context.Context, value T, options ...PushOption) (Ref, error) {
	refs, err := p.push(ctx, []T{value}, options)
	if len(refs) == 0 {
		return Ref{}, err
	}
	return Ref(refs[0]), err
}

// PushMany pushes values in order, each with the same options. After an error
// it returns the Refs of those that are stored, which are the first so many. If
// any value cannot be encoded, none is stored.
func (p producer[T]) PushMany(ctx context.Context, values []T, options ...PushOption) ([]Ref, error) {
	stored, err := p.push(ctx, values, options)
	refs := make([]Ref, len(stored))
	for i, ref := range stored {
		refs[i] = Ref(ref)
	}
	return refs, err
}

func (p producer[T]) push(ctx context.Context, values []T, options []PushOption) ([]store.Ref, error) {
	var config jobConfig
	if len(options) > 0 {
		config = configurePush(options)
	}
	if len(p.shape.client.middleware) == 0 {
		return p.store(ctx, values, config)
	}
	return p.storeAround(ctx, slices.Clone(values), config) // or every Push would put its value on the heap
}

func configurePush(options []PushOption) (config jobConfig) {
	for _, option := range options {
		option.applyPush(&config)
	}
	return config
}

// storeAround is store inside the client's middleware.
func (p producer[T]) storeAround(ctx context.Context, values []T, config jobConfig) ([]store.Ref, error) {
	var refs []store.Ref
	call := newCall(p.shape.target, len(values))
	call.Push, call.Headers = true, map[string]string{}
	err := p.shape.client.around(ctx, call, func(ctx context.Context) (err error) {
		if p.shape.target.Kind != store.List {
			maps.Copy(call.Headers, config.headers)
			config.headers = call.Headers
		}
		refs, err = p.store(ctx, values, config)
		for i, ref := range refs {
			call.Jobs[i].ID = ref.ID
		}
		return err
	})
	return refs, err
}

func (p producer[T]) store(ctx context.Context, values []T, config jobConfig) ([]store.Ref, error) {
	items := make([]store.Item, len(values))
	for i, value := range values {
		err := config.err
		if err == nil {
			items[i], err = p.item(value, config)
		}
		if err != nil {
			if len(values) > 1 {
				err = fmt.Errorf("value %d: %w", i, err)
			}
			return nil, &PushError{Outcome: ErrNotStored, Cause: err}
		}
	}
	refs, err := p.send(ctx, items)
	if failure, ok := errors.AsType[*store.PushError](err); ok {
		err = (*PushError)(failure)
	}
	return refs, err
}

func (p producer[T]) item(value T, config jobConfig) (store.Item, error) {
	if p.shape.target.Kind == store.Stream {
		fields, err := encodeFields(value)
		if err != nil {
			return store.Item{}, fmt.Errorf("encode: %w", err)
		}
		return store.NewEntry(fields)
	}
	payload, record, err := p.encode(value, config)
	if err != nil {
		return store.Item{}, err
	}
	return store.NewItem(p.shape.target.Kind, payload, config.headers, record)
}

// encode returns a value's payload, and its options with the rule applied.
func (p producer[T]) encode(value T, config jobConfig) ([]byte, store.Record, error) {
	s, record := p.shape, config.record
	if s.rule.err != nil {
		return nil, record, s.rule.err
	}
	payload, err := s.codec.encode(value)
	if err != nil {
		return nil, record, fmt.Errorf("encode: %w", err)
	}
	if record.Keep == 0 {
		record.Keep = s.keep
	}
	// A list's value stays raw, in line with those of outside producers, unless the push must answer for it.
	raw := s.target.Kind == store.List && s.rule.unique == nil && record == store.Record{} && len(config.headers) == 0
	if raw || !s.rule.needsValue() && s.rule.keyField == "" {
		return payload, record, nil
	}
	var content store.Content
	if s.rule.keyField != "" {
		content.Payload = string(payload)
	}
	// A job that the rule fails on is left to a worker, which makes it dead.
	if derived := record; s.rule.derive(s.target.Kind, content, value, &derived) == nil {
		record = derived
		record.Sorted = true
	}
	return payload, record, nil
}
