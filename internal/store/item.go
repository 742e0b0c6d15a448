package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

// Item is one job or entry, ready to be sent.
type Item struct {
	payload []byte   // a plain job on a queue, a raw value on a list, or a bare one
	bare    bool     // a large payload without headers, which is sent with no copy made
	body    Body     // any other job
	record  string   // its options
	fields  []string // an entry
	options bool     // the entry has some
	size    int
}

// NewItem prepares a job for a queue or a list, or an entry for a topic. It keeps payload.
func NewItem(kind Kind, payload []byte, headers map[string]string, options Record) (Item, error) {
	item := Item{payload: payload, size: len(payload) + 16}
	packed, err := checkSize(payload, headers)
	if err != nil {
		return item, err
	}
	plain := options == Record{}
	if !plain {
		if err := options.Check(); err != nil {
			return item, err
		}
		item.record = options.encode()
	} else if kind == List && len(headers) > 0 {
		item.record = "{}" // a raw value has no place for them
	}
	item.size += len(packed) + len(item.record)

	if kind == Topic {
		item.fields, item.options = []string{dataField, rueidis.BinaryString(payload)}, !plain
		if packed != "" {
			item.fields = append(item.fields, headersField, packed)
		}
		if !plain {
			item.fields = append(item.fields, optionsField, item.record)
		}
	} else if len(payload) > smallBody && packed == "" && (kind == Queue || item.record != "") {
		item.bare = true
	} else if item.record != "" || packed != "" || kind == Queue && item.size > smallBody {
		item.body, err = NewBody(payload, headers)
		item.payload = nil
	}
	return item, err
}

// NewEntry prepares an entry for a stream from names and values in turn.
func NewEntry(fields []string) (Item, error) {
	item := Item{fields: fields}
	for _, field := range fields {
		item.size += len(field)
	}
	switch {
	case len(fields) == 0:
		return item, fmt.Errorf("%w: a stream's entry needs at least one field", ErrInvalid)
	case len(fields) > 2*callValues:
		return item, fmt.Errorf("%w: the entry has %d fields, and the limit is %d", ErrTooLarge, len(fields)/2, callValues)
	case item.size > MaxPayload:
		return item, fmt.Errorf("%w: the entry is %d bytes, and the limit is %d", ErrTooLarge, item.size, MaxPayload)
	}
	return item, nil
}

// load measures how much of one call some items fill.
type load struct{ bytes, weight int }

func (l *load) add(kind Kind, item *Item) {
	l.bytes += item.size
	switch {
	case item.fields != nil:
		l.weight += 1 + len(item.fields)
	case item.record != "":
		l.weight += 3 * callValues / callRecords
	case kind == List || item.size > smallBody:
		l.weight += 3
	}
}

// full keeps a call to about callBytes, and to fewer arguments than any service refuses.
func (l load) full() bool { return l.bytes >= callBytes || l.weight >= 3*callValues }

// pushArgs appends the arguments of the push script. It also returns the large bodies
// to store before it, as fields and values in turn, and whether all else is chunks.
func (s *Store) pushArgs(head []string, kind Kind, requests []*request) (args, blobs []string, plain bool) {
	var staged, forms []string
	var chunk []byte
	count, index, inChunks := 0, 0, 0
	closeChunk := func() {
		if count > 0 {
			forms = append(forms, "chunk", itoa(count), rueidis.BinaryString(chunk))
			chunk, count = chunk[len(chunk):], 0
		}
	}
	if kind == Queue {
		size := 0
		for _, r := range requests {
			size += min(r.load.bytes, len(r.items)*smallBody)
		}
		chunk = make([]byte, 0, size)
	}

	for _, r := range requests {
		for i := range r.items {
			item := &r.items[i]
			body, payload := item.body, item.payload
			if item.bare || len(body) > smallBody {
				field, value := s.newID(), string(body)
				if item.bare {
					field, value, payload = bareMark+field, rueidis.BinaryString(payload), nil
				}
				blobs, staged = append(blobs, field, value), append(staged, itoa(index), field)
				body = Body("r" + field)
			}
			index++

			switch {
			case item.record != "":
				closeChunk()
				forms = append(forms, "record", item.record, string(body))
			case kind == List:
				forms = append(forms, "value", "", rueidis.BinaryString(item.payload))
			default:
				if len(chunk)+len(body)+len(payload) > smallBody {
					closeChunk()
				}
				if body == "" {
					chunk = appendPlainFrame(chunk, payload)
				} else {
					chunk = appendFrame(chunk, string(body))
				}
				count, inChunks = count+1, inChunks+1
			}
		}
	}
	closeChunk()
	return append(appendList(head, staged...), forms...), blobs, inChunks == index && blobs == nil
}

func appendPlainFrame(dst, payload []byte) []byte {
	return append(append(strconv.AppendInt(dst, int64(len(payload)+1), 10), ":p"...), payload...)
}

// publishArgs appends the arguments of the publish script.
func publishArgs(head []string, requests []*request) []string {
	args := append(slices.Grow(head, 3+3*len(requests)), "", "", "")
	largest, options, count := 1, false, 0
	for _, r := range requests {
		for i := range r.items {
			item := &r.items[i]
			args = appendList(args, item.fields...)
			largest, options, count = max(largest, item.size), options || item.options, count+1
		}
	}
	copy(args[len(head):], []string{itoa(largest), flag(options), itoa(count)})
	return args
}

// Ref names a job that was pushed.
type Ref struct {
	// ID is empty for a raw value on a list, which gets one when a worker takes it.
	ID string
	// Duplicate is set when another job has the unique value. ID is then that job's.
	Duplicate bool
}

// receipt is the answer of the push and publish scripts.
type receipt struct {
	Stored  int            `json:"stored"`
	First   int64          `json:"first"`
	Holders map[int]string `json:"holders"`
	Time    int64          `json:"time"`
	IDs     []string       `json:"ids"`
	// Fresh is set when the target was not there before, so it may be missing from the registry.
	Fresh bool `json:"fresh"`
	// Unlimited is set by the push script itself, not by its shortcut, if the backlog has no limit.
	Unlimited bool `json:"unlimited"`
}

// refs names the items of a call that are stored.
func (rc *receipt) refs(kind Kind, c *call) []Ref {
	refs := make([]Ref, 0, rc.Stored)
	var ids strings.Builder
	ids.Grow(rc.Stored * idLength)
	for _, r := range c.requests {
		for i := range min(len(r.items), rc.Stored-len(refs)) {
			index, start := len(refs), ids.Len()
			holder, taken := rc.Holders[index]
			switch {
			case taken:
				ids.WriteString(holder)
			case kind == Stream:
				ids.WriteString(rc.IDs[index])
			case kind == Topic:
				var id [2 * idLength]byte
				ids.Write(strconv.AppendInt(append(strconv.AppendInt(id[:0], rc.Time, 10), '-'), rc.First+int64(index), 10))
			case kind == Queue || r.items[i].record != "":
				writeID(&ids, rc.First+int64(index), c.salt)
			}
			refs = append(refs, Ref{ID: ids.String()[start:], Duplicate: taken})
		}
	}
	return refs
}
