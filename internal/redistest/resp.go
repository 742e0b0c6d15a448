package redistest

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strconv"
)

// A frame is one whole RESP value: a request, a reply or a push.
type frame struct {
	raw []byte
	// words are the bulk strings in it, in order: for a request, its arguments.
	words []string
}

func readFrame(r *bufio.Reader) (frame, error) {
	var f frame
	for valuesLeft := 1; valuesLeft > 0; valuesLeft-- {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return f, err
		}
		f.raw = append(f.raw, line...)
		size, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
		if err != nil || size < 0 {
			continue // A one-line value or a null.
		}
		switch line[0] {
		case '*', '~', '>':
			valuesLeft += size
		case '%':
			valuesLeft += 2 * size
		case '|': // Attributes come before the value that they describe.
			valuesLeft += 2*size + 1
		case '$', '=', '!':
			start, end := len(f.raw), len(f.raw)+size+len("\r\n")
			f.raw = slices.Grow(f.raw, end-start)[:end]
			if _, err := io.ReadFull(r, f.raw[start:]); err != nil {
				return f, err
			}
			f.words = append(f.words, string(f.raw[start:start+size]))
		}
	}
	return f, nil
}

// pushKind returns "message", "subscribe" and so on, or "" if f is no push.
func (f frame) pushKind() string {
	if f.raw[0] != '>' || len(f.words) == 0 {
		return ""
	}
	return f.words[0]
}
