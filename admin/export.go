package admin

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// Export writes the jobs that match as JSON Lines, one whole [Job] a line, and returns
// how many. It changes nothing. Jobs that change state meanwhile may be left out or
// come twice, so pause the target first for an exact copy. It does not carry what
// is the target's and no job's: limits, schedules, and the windows of UniqueFor.
func (a *Admin) Export(ctx context.Context, t Target, f Filter, w io.Writer) (n int, err error) {
	s, err := a.newSearch(t, f, "")
	if err != nil {
		return 0, err
	}
	progressing, err := a.store.Progressing(ctx, t.stored())
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err = s.each(ctx, func(found []store.Status) error {
		for _, status := range found {
			job, err := a.whole(ctx, t, status, progressing[status.ID])
			if errors.Is(err, ferry.ErrNotFound) {
				continue // it has just ended
			} else if err != nil {
				return err
			}
			if err := encoder.Encode(job); err != nil {
				return err
			}
			n++
		}
		return nil
	})
	if flushErr := out.Flush(); err == nil {
		err = flushErr
	}
	return n, err
}

// whole adds what a listing leaves out.
func (a *Admin) whole(ctx context.Context, t Target, status store.Status, hasProgress bool) (_ Job, err error) {
	if hasProgress || status.State == store.Done {
		return a.Job(ctx, t, status.ID)
	}
	if status.Body, err = a.store.Load(ctx, t.stored(), status.Body); err != nil {
		return Job{}, err
	}
	return a.open(ctx, t, status)
}

// Imported counts what an import did.
type Imported struct {
	Stored int `json:"stored"`
	// Duplicates were left out, because another job has their unique value.
	Duplicates int `json:"duplicates"`
}

// Import reads what [Admin.Export] writes, and stores each job under a new ID, in its
// state; an active one becomes ready. A line needs only a payload. For a topic or
// a stream itself it publishes the entries. progress may be nil.
//
// It first checks every line, keeping a copy in a temporary file, so a bad line is
// named and nothing is stored. If Redis then fails, the error names the line to go on from.
func (a *Admin) Import(ctx context.Context, t Target, r io.Reader, progress func(Imported)) (Imported, error) {
	var done Imported
	if err := t.check(); err != nil {
		return done, err
	}
	spool, err := os.CreateTemp("", "ferry-import-*")
	if err != nil {
		return done, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()

	err = eachLine(io.TeeReader(r, spool), func(_ int, job *Job) error {
		_, err := job.restore(t)
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return done, fmt.Errorf("%w; nothing was imported", err)
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return done, err
	}

	var batch []restored
	var lines []int
	var failure error
	size := 0
	flush := func() error {
		before := done.Stored + done.Duplicates
		if err := a.admit(ctx, t, batch, &done); err != nil {
			line := lines[min(done.Stored+done.Duplicates-before, len(lines)-1)]
			doubt := ""
			if !errors.Is(err, ferry.ErrNotStored) && !store.Lasting(err) {
				doubt = fmt.Sprintf(" those up to line %d may have been,", lines[len(lines)-1])
			}
			failure = fmt.Errorf("the lines before line %d were imported,%s and the rest were not: %w", line, doubt, err)
		}
		if batch, lines, size = batch[:0], lines[:0], 0; progress != nil {
			progress(done)
		}
		return failure
	}
	err = eachLine(spool, func(line int, job *Job) error {
		next, _ := job.restore(t) // it has been checked
		if len(batch) == scanSize || size > 1<<20 || len(batch) > 0 && next.raw != batch[0].raw {
			if err := flush(); err != nil {
				return err
			}
		}
		batch, lines, size = append(batch, next), append(lines, line), size+len(job.Payload)
		return nil
	})
	if failure != nil {
		return done, failure
	} else if err == nil && len(batch) > 0 {
		err = flush()
	}
	return done, err
}

// eachLine decodes JSON Lines. Its errors name the line.
func eachLine(r io.Reader, visit func(line int, job *Job) error) error {
	// Escapes can make a payload and a result six times as long.
	const longest = 13 * store.MaxPayload
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), longest)
	n := 1
	for ; lines.Scan(); n++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		var job struct {
			Job
			Payload *Text `json:"payload"`
		}
		err := decodeStrictly(line, &job)
		switch {
		case err != nil:
			err = invalid("it is not a job in JSON: %v", err)
		case job.Payload == nil && job.Fields == nil:
			err = invalid("it has no payload")
		case job.Payload != nil:
			job.Job.Payload = *job.Payload
			fallthrough
		default:
			err = visit(n, &job.Job)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", n, err)
	}
	return nil
}

// restored is a job ready to be stored: as an item if it is raw, and else as a status.
type restored struct {
	raw    bool
	item   store.Item
	status store.Status
}

func (j *Job) restore(t Target) (r restored, err error) {
	record := store.Record{
		Key: j.Key, Unique: j.Unique, Rate: j.RateKey, Priority: j.Priority, Sorted: j.Sorted, Keep: j.Keep.span(),
		Pushed: instant(j.Pushed), At: instant(j.Due), Expires: instant(j.Expires), Attempt: j.Attempts, Crashes: j.Crashes, Error: j.Error,
	}
	switch state := listing(j.State); {
	case j.Truncated:
		return r, invalid("its payload was cut short by a listing; use an export")
	case min(j.Attempts, j.Crashes) < 0 || j.Keep < 0:
		return r, invalid("a count or a duration is negative")
	case (t.Kind == Stream) != (len(j.Fields) > 0) && state != ferry.Done:
		return r, invalid("a stream takes fields, and any other kind a payload")
	case len(j.Result) > store.MaxPayload || len(j.Progress.Note)+len(j.Progress.Checkpoint) > store.MaxProgress:
		return r, fmt.Errorf("%w: its result or progress is over the limit", ferry.ErrTooLarge)
	case state == ferry.Delayed && j.Due.IsZero():
		return r, invalid("it is delayed and has no due time")
	case state == ferry.Dead || state == ferry.Done:
		if !t.HasJobs() {
			return r, invalid("it is %s, and %s has no such jobs; name one of its groups", j.State, t)
		}
		record.State, record.Ended, record.At, record.Expires = store.State(j.State), instant(j.Ended), 0, 0
		record.History = state == ferry.Done && (j.Payload != "" || len(j.Fields)+len(j.Headers) > 0)
	case state != "" && state != Published && !slices.Contains(listed, state):
		return r, invalid("its state %q is not ready, delayed, active, dead or done", j.State)
	}

	// A job with nothing on record goes in as a push would: to a list as a raw value.
	if r.raw = !t.HasJobs() || t.Group == "" && record == (store.Record{}) && j.Progress == (Progress{}); r.raw {
		m := Message{Payload: j.Payload, Fields: j.Fields, Headers: j.Headers, Key: j.Key, Unique: j.Unique, RateKey: j.RateKey, Priority: j.Priority, At: j.Due, Keep: j.Keep}
		r.item, err = m.item(t.Kind)
		return r, err
	}
	p := j.Progress
	r.status = store.Status{Record: record, Result: string(j.Result), Progress: store.Progress{Done: p.Done, Total: p.Total, Note: p.Note, Checkpoint: []byte(p.Checkpoint)}}
	if len(j.Fields) > 0 {
		r.status.Body = store.EntryBody(j.ID, j.Fields.inTurn())
		_, err = store.NewEntry(j.Fields.inTurn())
	} else {
		r.status.Body, err = store.NewBody([]byte(j.Payload), j.Headers)
	}
	return r, errors.Join(err, record.Check())
}

// admit stores jobs that are all raw or all not, and adds them to done.
func (a *Admin) admit(ctx context.Context, t Target, jobs []restored, done *Imported) error {
	items, statuses := make([]store.Item, len(jobs)), make([]store.Status, len(jobs))
	for i, job := range jobs {
		items[i], statuses[i] = job.item, job.status
	}
	if jobs[0].raw {
		refs, err := a.store.Producer(t.stored())(ctx, items)
		done.Stored += len(refs)
		return err
	}
	n, duplicates, err := a.store.Admit(ctx, t.stored(), statuses)
	done.Stored, done.Duplicates = done.Stored+n-duplicates, done.Duplicates+duplicates
	return err
}
