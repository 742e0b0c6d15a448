package ferry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json"

	"github.com/ferryq/ferry/internal/store"
)

// Rule derives a job's key, unique value or rate key from its payload, unless
// its push gave one. A function that returns "" gives none.
//
// Workers apply the rule to whatever arrives without, so producers need not know
// it. The first worker with a rule stores which parts it has. From then on workers
// with other parts, or with no rule, are refused until an operator clears it.
// Before then, a job that such a producer pushes with options has no sure place in its key's order.
type Rule[T any] struct{ set func(*rule[T]) }

func (r Rule[T]) applyQueue(s *shape[T]) { r.set(&s.rule) }
func (r Rule[T]) applyList(s *shape[T])  { r.set(&s.rule) }

// KeyBy gives each job a [Key].
func KeyBy[T any](key func(T) string) Rule[T] {
	return Rule[T]{func(r *rule[T]) { r.key, r.keyField = key, "" }}
}

// KeyField gives each job the [Key] in a top-level field of its JSON, or in a
// field of its stream entry. A number counts by its exact text. A job without
// the field is dead.
func KeyField[T any](name string) Rule[T] {
	return Rule[T]{func(r *rule[T]) {
		if r.key, r.keyField = nil, name; name == "" {
			r.err = fmt.Errorf("%w: KeyField needs the name of a field", ErrInvalid)
		}
	}}
}

// UniqueBy makes each job [Unique].
func UniqueBy[T any](value func(T) string) Rule[T] { return UniqueByFor(value, 0) }

// UniqueByFor makes each job unique for a window, as [UniqueFor] does. With
// no window it is [UniqueBy].
func UniqueByFor[T any](value func(T) string, window time.Duration) Rule[T] {
	return Rule[T]{func(r *rule[T]) {
		if r.unique, r.window = value, store.Span(window); window < 0 {
			r.err = fmt.Errorf("%w: the window of UniqueByFor is negative: %v", ErrInvalid, window)
		}
	}}
}

// RateBy gives each job a [RateKey].
func RateBy[T any](key func(T) string) Rule[T] {
	return Rule[T]{func(r *rule[T]) { r.rate = key }}
}

type rule[T any] struct {
	key, unique, rate func(T) string
	keyField          string
	window            int64
	err               error
}

// name is what workers compare. Functions cannot be, so it says which there are.
func (r *rule[T]) name() string {
	var parts []string
	if r.keyField != "" {
		parts = append(parts, fmt.Sprintf("key field %q", r.keyField))
	}
	for name, derive := range map[string]func(T) string{"key function": r.key, "unique function": r.unique, "rate function": r.rate} {
		if derive != nil {
			parts = append(parts, name)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

func (r *rule[T]) needsValue() bool { return r.key != nil || r.unique != nil || r.rate != nil }

// derive fills in what record lacks.
func (r *rule[T]) derive(kind store.Kind, content store.Content, value T, record *store.Record) (err error) {
	if r.key != nil && record.Key == "" {
		record.Key = r.key(value)
	}
	if r.unique != nil && record.Unique == "" {
		if record.Unique = r.unique(value); record.Unique != "" {
			record.Window = r.window
		}
	}
	if r.rate != nil && record.Rate == "" {
		record.Rate = r.rate(value)
	}
	if r.keyField != "" && record.Key == "" {
		record.Key, err = keyIn(kind, content, r.keyField)
	}
	return err
}

func keyIn(kind store.Kind, content store.Content, field string) (string, error) {
	const empty = `""` // a key like any other
	if kind == store.Stream {
		if key, ok := fieldMap(content.Fields)[field]; ok {
			return cmp.Or(key, empty), nil
		}
		return "", fmt.Errorf("the entry has no key field %q", field)
	}
	var object map[string]json.RawMessage
	if err := decodeJSON(content.Payload, &object); err != nil {
		return "", fmt.Errorf("the payload has no key field %q, as it is not a JSON object: %w", field, err)
	}
	key := string(object[field])
	if key == "" || key == "null" {
		return "", fmt.Errorf("the payload has no key field %q", field)
	}
	if key[0] == '"' {
		_ = json.Unmarshal(object[field], &key) // it has been parsed once
	}
	return cmp.Or(key, empty), nil
}
