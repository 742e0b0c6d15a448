// Package lines reads text that has one item a line, as people and programs save it.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const readSize = 256 << 10

// Batch is the lines that one read completed. The caller may keep it.
type Batch struct {
	Lines [][]byte
	// Numbers has the number in the input of each line, from 1.
	Numbers []int
}

// Read yields the lines of r as soon as each is whole, in batches that are never
// empty. It leaves out byte-order marks, LF and CRLF endings, and blank lines.
// A line of more than limit bytes ends it with an error, and so does text whose
// only line endings are CR.
func Read(r io.Reader, limit int) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		in, s := decode(r), splitter{limit: limit}
		var buffer []byte
		for {
			if cap(buffer)-len(buffer) < readSize/8 {
				// Lines that were yielded point into the old buffer.
				buffer = append(make([]byte, 0, readSize+2*len(buffer)), buffer...)
			}
			old := len(buffer)
			n, readErr := in.Read(buffer[old:min(cap(buffer), old+readSize)])
			buffer = buffer[:old+n]

			whole := 0
			if readErr == io.EOF || len(buffer) > limit+len(bom+"\r") && bytes.IndexByte(buffer[old:], '\n') < 0 {
				whole = len(buffer)
			} else if i := bytes.LastIndexByte(buffer[old:], '\n'); i >= 0 {
				whole = old + i + 1
			}
			batch, err := s.split(buffer[:whole])
			buffer = buffer[whole:]
			if err == nil {
				err = readErr
			}
			if len(batch.Lines) > 0 && !yield(batch, nil) || errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(Batch{}, err)
				return
			}
		}
	}
}

// decode turns the UTF-16 that Windows tools write into UTF-8. The decoder
// waits for three bytes, which would hold back a short first line, so it gets
// only input that may start with a mark.
func decode(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	if first, err := buffered.Peek(1); err != nil {
		return failed{err}
	} else if first[0] < 0xFE {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// failed repeats an error, since a terminal reports its end only once.
type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }

// Any line may have one, where files were joined.
const bom = "\uFEFF"

type splitter struct{ limit, number int }

func (s *splitter) split(text []byte) (Batch, error) {
	n := bytes.Count(text, []byte{'\n'}) + 1
	batch := Batch{make([][]byte, 0, n), make([]int, 0, n)}
	for line := range bytes.Lines(text) {
		s.number++
		// Text with no LF at all would become one item, in silence.
		if s.number == 1 && !bytes.HasSuffix(line, []byte("\n")) && bytes.Contains(bytes.TrimRight(line, "\r"), []byte("\r")) {
			return batch, errors.New(`the lines end in CR alone; convert them, as with tr '\r' '\n'`)
		}
		line = bytes.TrimPrefix(line, []byte(bom))
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) > s.limit {
			return batch, fmt.Errorf("line %d is over the limit of %d bytes", s.number, s.limit)
		}
		if len(bytes.TrimLeft(line, " \t\r")) > 0 {
			batch.Lines, batch.Numbers = append(batch.Lines, line), append(batch.Numbers, s.number)
		}
	}
	return batch, nil
}
