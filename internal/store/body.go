package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Limits on what one job carries.
const (
	MaxPayload = 16 << 20
	MaxHeaders = 64 << 10

	// A body above this size travels by plain commands, since Lua copies and
	// hashes every string it touches. It is also the size of a chunk.
	smallBody = 4096
	// How much one call moves.
	callBytes   = 1 << 20
	callRecords = 256
	callValues  = 1000
)

// Body is what a job carries. Its first byte tells its form, where <x> is "length:x":
//
//	p payload
//	h <<name><value>...> payload
//	e <entry ID> <field><value>...    a stream's entry
//	r field                           a pointer to a large body in the bodies hash
type Body string

// A field of bodies that starts with this holds a bare payload, and not a Body.
const bareMark = "!"

func (b Body) pointsToBare() bool { return strings.HasPrefix(string(b), "r"+bareMark) }

// Content is a Body taken apart.
type Content struct {
	Payload string
	Headers map[string]string
	// Entry and Fields are set for a stream's entry: its ID, and names and values in turn.
	Entry  string
	Fields []string
}

// ErrDamaged means that what is stored cannot be read.
var ErrDamaged = errors.New("the stored job is damaged")

// NewBody packs a payload and its headers.
func NewBody(payload []byte, headers map[string]string) (Body, error) {
	packed, err := checkSize(payload, headers)
	if err != nil || len(headers) == 0 {
		return Body("p" + string(payload)), err
	}
	return Body("h" + string(appendFrame(nil, packed)) + string(payload)), nil
}

// EntryBody packs a stream's entry from its names and values in turn.
func EntryBody(id string, fields []string) Body {
	body := appendFrame([]byte{'e'}, id)
	for _, field := range fields {
		body = appendFrame(body, field)
	}
	return Body(body)
}

// checkSize also returns the headers, packed.
func checkSize(payload []byte, headers map[string]string) (string, error) {
	if len(payload) > MaxPayload {
		return "", fmt.Errorf("%w: the payload is %d bytes, and the limit is %d", ErrTooLarge, len(payload), MaxPayload)
	}
	if len(headers) == 0 {
		return "", nil
	}
	var packed []byte
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		packed = appendFrame(appendFrame(packed, name), headers[name])
	}
	if len(packed) > MaxHeaders {
		return "", fmt.Errorf("%w: the headers are %d bytes, and the limit is %d", ErrTooLarge, len(packed), MaxHeaders)
	}
	return string(packed), nil
}

// IsPointer reports whether the body must be loaded before it can be opened.
func (b Body) IsPointer() bool { return strings.HasPrefix(string(b), "r") }

// Open takes the body of a job of the given kind apart.
func (b Body) Open(kind Kind) (Content, error) {
	if b == "" {
		return Content{}, ErrDamaged
	}
	switch rest := string(b[1:]); b[0] {
	case 'p':
		return Content{Payload: rest}, nil
	case 'h':
		packed, payload, ok := cutFrame(rest)
		headers, err := unpackHeaders(packed)
		if !ok {
			err = ErrDamaged
		}
		return Content{Payload: payload, Headers: headers}, err
	case 'e':
		frames, err := cutFrames(rest)
		if err != nil || len(frames)%2 == 0 {
			return Content{}, ErrDamaged
		}
		return entryContent(kind, frames[0], frames[1:])
	}
	return Content{}, ErrDamaged
}

// The fields of a topic's entry.
const (
	dataField    = "data"
	headersField = "headers"
	optionsField = "options"
)

func entryContent(kind Kind, id string, fields []string) (c Content, err error) {
	c.Entry, c.Fields = id, fields
	if kind == Topic {
		c.Payload = c.field(dataField)
		c.Headers, err = unpackHeaders(c.field(headersField))
	}
	return c, err
}

func (c Content) field(name string) string {
	for i := 0; i+1 < len(c.Fields); i += 2 {
		if c.Fields[i] == name {
			return c.Fields[i+1]
		}
	}
	return ""
}

// Options returns the options that a topic's entry was published with.
func (c Content) Options() (Record, error) {
	if options := c.field(optionsField); options != "" {
		return parseRecord(options)
	}
	return Record{}, nil
}

func unpackHeaders(packed string) (map[string]string, error) {
	if packed == "" {
		return nil, nil
	}
	frames, err := cutFrames(packed)
	if err != nil || len(frames)%2 == 1 {
		return nil, ErrDamaged
	}
	headers := make(map[string]string, len(frames)/2)
	for pair := range slices.Chunk(frames, 2) {
		headers[strings.Clone(pair[0])] = strings.Clone(pair[1])
	}
	return headers, nil
}

func appendFrame(dst []byte, s string) []byte {
	return append(append(strconv.AppendInt(dst, int64(len(s)), 10), ':'), s...)
}

// cutFrame splits "length:text" off the front of s.
func cutFrame(s string) (frame, rest string, ok bool) {
	length := 0
	for i := 0; i < len(s) && length <= len(s); i++ {
		switch c := s[i]; {
		case '0' <= c && c <= '9':
			length = length*10 + int(c-'0')
		case c == ':' && i > 0 && length < len(s)-i:
			return s[i+1 : i+1+length], s[i+1+length:], true
		default:
			return "", "", false
		}
	}
	return "", "", false
}

func cutFrames(s string) ([]string, error) {
	frames := make([]string, 0, 3)
	for s != "" {
		frame, rest, ok := cutFrame(s)
		if !ok {
			return nil, ErrDamaged
		}
		frames, s = append(frames, frame), rest
	}
	return frames, nil
}

// Load returns the body that b points to, or b itself if it is no pointer.
// It returns ErrNotFound if the job has ended since.
func (s *Store) Load(ctx context.Context, t Target, b Body) (Body, error) {
	if !b.IsPointer() {
		return b, nil
	}
	stored, err := s.load(ctx, s.keys(t), b)
	if err == nil && b.pointsToBare() {
		stored = "p" + stored
	}
	return stored, err
}

// load returns what is stored under a pointer.
func (s *Store) load(ctx context.Context, k *keys, b Body) (Body, error) {
	return patiently(ctx, s, func() (Body, error) {
		l, err := s.connect(ctx)
		if err != nil {
			return "", err
		}
		reply, err := s.doOn(ctx, l.solo, arbitrary("HGET", k.key("bodies"), string(b[1:])))
		if err == nil && reply.IsNil() {
			err = fmt.Errorf("the job's body: %w", ErrNotFound)
		}
		return Body(text(reply)), err
	})
}
