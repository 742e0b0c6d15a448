package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/lines"
	"github.com/ferryq/ferry/internal/store"
)

// input is where payloads come from: arguments, files, or else the lines of standard input.
type input struct {
	files []string

	unit    string // what the numbers of its batches count
	count   int    // how many there are, or 0 for lines
	batches iter.Seq2[lines.Batch, error]
}

func (in *input) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&in.files, "file", nil, "send the whole of `FILE` as one payload, byte for byte; - is stdin; may be repeated")
}

// open reads any files now, so that a wrong name stores nothing.
func (in *input) open(a *app, args []string) error {
	if len(args) > 0 && len(in.files) > 0 {
		return usage("give payloads as arguments or with --file, not both")
	}
	var all lines.Batch
	for i, arg := range args {
		in.unit, all.Lines, all.Numbers = "payload", append(all.Lines, []byte(arg)), append(all.Numbers, i+1)
	}
	for i, name := range in.files {
		payload, err := a.readPayload(name)
		if err != nil {
			return err
		}
		in.unit, all.Lines, all.Numbers = "file", append(all.Lines, payload), append(all.Numbers, i+1)
	}
	in.count = len(all.Lines)
	in.batches = func(yield func(lines.Batch, error) bool) { yield(all, nil) }
	if in.unit == "" {
		in.unit, in.batches = "line", lines.Read(a.stdin, store.MaxPayload)
	}
	return nil
}

func (a *app) openFile(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(a.stdin), nil
	}
	return os.Open(name)
}

func (a *app) readPayload(name string) ([]byte, error) {
	file, err := a.openFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	payload, err := io.ReadAll(io.LimitReader(file, store.MaxPayload+1))
	if len(payload) > store.MaxPayload {
		err = fmt.Errorf("%s is over the limit of %d bytes for one payload", name, store.MaxPayload)
	}
	return payload, err
}

// feed moves payloads to Redis. Reading, sending and printing overlap, and each
// holds only a few batches.
type feed struct {
	// verb is what becomes of a payload, if it is not "stored".
	verb string
	// check, if set, refuses a payload before it is sent.
	check func(payload []byte) error
	// send returns a Ref for each payload that it stored.
	send func(ctx context.Context, payloads [][]byte) ([]ferry.Ref, error)
	// print, if set, replaces the printing of IDs.
	print func(refs []ferry.Ref) error
}

// chunk is a batch, and why none follows it.
type chunk struct {
	lines.Batch
	err error
}

func (f *feed) run(ctx context.Context, a *app, in *input) error {
	if in.unit == "line" && isTerminal(a.stdin) {
		a.note("reading one payload a line; Ctrl-D ends")
	}
	surviveClosedPipes() // or there would be no word of how far the input got
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	chunks, stored, printed := make(chan chunk, 4), make(chan []ferry.Ref, 4), make(chan error)
	go f.read(ctx, in, chunks)
	go func() {
		err := f.printAll(a, stored)
		stop(err)
		for range stored { // unblocks the sender
		}
		printed <- err
	}()
	done, err := f.sendAll(ctx, a.hurry, chunks, stored)
	close(stored)
	if printErr := <-printed; err == nil {
		err = printErr
	}
	if errors.Is(err, context.Canceled) && done.doubt == 0 {
		err = errInterrupted
	}
	if failure, ok := errors.AsType[*ferry.PushError](err); ok && errors.Is(failure.Outcome, ferry.ErrNotStored) {
		err = failure.Cause // its counts are of one batch, not of the input
	}
	if err != nil {
		done.all = done.all || in.count > 0 && max(done.stored, done.doubt) == in.count
		return fmt.Errorf("%w; %s", err, done.describe(in.unit, cmp.Or(f.verb, "stored")))
	}
	return nil
}

func (f *feed) read(ctx context.Context, in *input, chunks chan<- chunk) {
	defer close(chunks)
	for batch, err := range in.batches {
		for i := 0; f.check != nil && i < len(batch.Lines); i++ {
			if refusal := f.check(batch.Lines[i]); refusal != nil {
				err = fmt.Errorf("%s %d: %w", in.unit, batch.Numbers[i], refusal)
				batch.Lines = batch.Lines[:i]
			}
		}
		select {
		case chunks <- chunk{batch, err}:
		case <-ctx.Done():
			return
		}
	}
}

// sendAll stops between calls when ctx ends, so that it knows what is stored. Only hurry cuts a call short.
func (f *feed) sendAll(ctx, hurry context.Context, chunks <-chan chunk, stored chan<- []ferry.Ref) (done extent, err error) {
	for ctx.Err() == nil {
		var c chunk
		var open bool
		select {
		case <-ctx.Done():
			continue
		case c, open = <-chunks:
		}
		if !open && ctx.Err() == nil {
			done.all = true
			return done, nil
		}
		// What gathered during the last call shares the next.
		for n := len(chunks); n > 0 && c.err == nil; n-- {
			more := <-chunks
			c = chunk{lines.Batch{Lines: append(c.Lines, more.Lines...), Numbers: append(c.Numbers, more.Numbers...)}, more.err}
		}
		refs, err := f.send(hurry, c.Lines)
		stored <- refs
		if len(refs) > 0 {
			done.stored = c.Numbers[len(refs)-1]
		}
		if failure, ok := errors.AsType[*ferry.PushError](err); ok && failure.Unknown > 0 {
			done.doubt = c.Numbers[len(refs)+failure.Unknown-1]
		}
		if err = cmp.Or(err, c.err); err != nil {
			return done, err
		}
	}
	return done, context.Cause(ctx)
}

func (f *feed) printAll(a *app, stored <-chan []ferry.Ref) error {
	var ids bytes.Buffer
	duplicates := 0
	for refs := range stored {
		for _, ref := range refs {
			if ref.Duplicate {
				duplicates++
			}
			if ref.ID != "" && f.print == nil {
				ids.WriteString(ref.ID)
				ids.WriteByte('\n')
			}
		}
		_, err := ids.WriteTo(a.stdout)
		if f.print != nil {
			err = f.print(refs)
		}
		if err != nil {
			return err
		}
	}
	if duplicates > 0 {
		a.note("%s met a job with the same unique value, which stands for it", plural(duplicates, "payload"))
	}
	return nil
}

// extent is how far a feed got, by the numbers of its input.
type extent struct {
	stored, doubt int  // the last that is stored, and the last that may be
	all           bool // nothing follows those
}

func (e extent) describe(unit, verb string) string {
	span := func(first, last int) string {
		if first == last {
			return fmt.Sprintf("%s %d", unit, first)
		}
		return fmt.Sprintf("%ss %d to %d", unit, first, last)
	}
	var parts []string
	if e.stored > 0 {
		parts = append(parts, verb+": "+span(1, e.stored))
	}
	if e.doubt > 0 {
		parts = append(parts, "in doubt: "+span(e.stored+1, e.doubt))
	}
	switch {
	case e.all && e.doubt > 0:
		return strings.Join(parts, "; ")
	case e.all:
		return "everything was " + verb
	case parts == nil:
		return "nothing was " + verb
	}
	return fmt.Sprintf("%s; not %s: anything from %s %d on", strings.Join(parts, "; "), verb, unit, max(e.stored, e.doubt)+1)
}
