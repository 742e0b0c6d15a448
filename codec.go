package ferry

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/goccy/go-json"

	"github.com/ferryq/ferry/internal/store"
)

// codec turns values into payloads, and what is stored back into values.
type codec[T any] struct {
	encode func(T) ([]byte, error)
	decode func(store.Content, *T) error
}

// CodecOption is the option that [Codec] returns.
type CodecOption[T any] struct{ codec codec[T] }

// Codec sets how values become payloads and back. By default a string or a
// []byte is its own payload, and anything else is JSON as encoding/json has it.
// decode may keep its argument; encode must not reuse what it returns. A payload
// that cannot be decoded makes its job dead.
func Codec[T any](encode func(T) ([]byte, error), decode func([]byte) (T, error)) CodecOption[T] {
	return CodecOption[T]{codec[T]{encode, func(c store.Content, into *T) (err error) {
		*into, err = decode([]byte(c.Payload))
		return err
	}}}
}

func (o CodecOption[T]) applyQueue(s *shape[T]) { s.codec = o.codec }
func (o CodecOption[T]) applyList(s *shape[T])  { s.codec = o.codec }

func chooseCodec[T any](options []CodecOption[T]) codec[T] {
	if len(options) > 0 {
		return options[len(options)-1].codec
	}
	for _, passThrough := range []any{stringCodec, bytesCodec} {
		if c, ok := passThrough.(codec[T]); ok {
			return c
		}
	}
	return codec[T]{
		func(value T) ([]byte, error) { return json.Marshal(value) },
		func(c store.Content, into *T) error { return decodeJSON(c.Payload, into) },
	}
}

// Both copy: a payload is a small part of a large reply, and must be the same at every attempt.
var (
	stringCodec = codec[string]{
		func(value string) ([]byte, error) { return []byte(value), nil },
		func(c store.Content, into *string) error { *into = strings.Clone(c.Payload); return nil },
	}
	bytesCodec = codec[[]byte]{
		func(value []byte) ([]byte, error) { return bytes.Clone(value), nil },
		func(c store.Content, into *[]byte) error { *into = []byte(c.Payload); return nil },
	}
)

func decodeJSON[T any](payload string, into *T) error {
	if !utf8.ValidString(payload) {
		return errors.New("it is not UTF-8") // the decoder would replace the bytes in silence
	}
	payload = strings.TrimPrefix(payload, "\uFEFF")
	// The library works on a copy of its own.
	if json.Unmarshal(unsafe.Slice(unsafe.StringData(payload), len(payload)), into) == nil {
		return nil
	}
	// The standard library has the last word: the faster one refuses math.MaxFloat32.
	*into = *new(T)
	return stdjson.Unmarshal([]byte(payload), into)
}
