package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// Published is the state of an entry of a topic or a stream itself, apart from any group.
const Published ferry.State = "published"

// Job is a job, or an entry, as Redis has it. It is also one line of an export.
type Job struct {
	// ID is empty for a raw value on a list, which gets one when a worker takes it.
	ID    string      `json:"id,omitempty"`
	State ferry.State `json:"state"`
	// A stream's entry has Fields in place of a Payload. A finished job has neither unless its worker keeps them.
	Payload Text   `json:"payload"`
	Fields  Fields `json:"fields,omitempty"`
	Headers Fields `json:"headers,omitempty"`
	// Size is that of the whole payload, or of all fields. A listing cuts each to 4 KiB, and then sets Truncated.
	Size      int  `json:"size"`
	Truncated bool `json:"truncated,omitempty"`

	Key      string `json:"key,omitempty"`
	Unique   string `json:"unique,omitempty"`
	RateKey  string `json:"rate_key,omitempty"`
	Priority int    `json:"priority,omitempty"`
	// Sorted is set once the key rule has been applied, and Blocked while the job waits for its key.
	Sorted  bool `json:"sorted,omitempty"`
	Blocked bool `json:"blocked,omitempty"`

	// Attempts counts those that failed, Error tells of the last, and Crashes counts the crashes that the job was held in.
	Attempts int    `json:"attempts,omitempty"`
	Error    string `json:"error,omitempty"`
	Crashes  int    `json:"crashes,omitempty"`
	// Worker is the ID of the worker that holds an active job.
	Worker string `json:"worker,omitempty"`

	Pushed time.Time `json:"pushed,omitzero"`
	// Due is when a delayed job becomes ready, and Expires when a perishable one is dropped.
	Due     time.Time `json:"due,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Keep is how long the job stays on record after it has finished.
	Keep Duration `json:"keep,omitempty"`

	// A listing leaves out Progress and Result.
	Progress Progress `json:"progress,omitzero"`
	Result   Text     `json:"result,omitempty"`
}

// Progress is what a handler has saved of its work.
type Progress struct {
	Done       int64  `json:"done"`
	Total      int64  `json:"total,omitempty"`
	Note       string `json:"note,omitempty"`
	Checkpoint Text   `json:"checkpoint,omitempty"`
}

// Job finds one job by its ID, with its progress and result, or returns ErrNotFound.
// For a topic or a stream itself it finds an entry.
func (a *Admin) Job(ctx context.Context, t Target, id string) (Job, error) {
	status, err := a.lookup(ctx, t, id)
	if err == nil && status.State == store.Done {
		status, err = a.store.Await(ctx, t.stored(), id) // which alone reads the result
	}
	if err != nil {
		return Job{}, err
	}
	return a.open(ctx, t, status)
}

// Wait blocks until a job is dead or finished, and returns it with its result. A
// job that was pushed without Keep leaves no record when it finishes, so Wait
// may then return ErrNotFound.
func (a *Admin) Wait(ctx context.Context, t Target, id string) (Job, error) {
	if err := t.checkHasJobs(); err != nil {
		return Job{}, err
	}
	status, err := a.store.Await(ctx, t.stored(), id)
	if err != nil {
		return Job{}, err
	}
	return a.open(ctx, t, status)
}

func (a *Admin) lookup(ctx context.Context, t Target, id string) (store.Status, error) {
	if err := t.check(); err != nil {
		return store.Status{}, err
	}
	if !t.HasJobs() {
		entry, found, err := a.store.Entry(ctx, t.stored(), id)
		if err == nil && !found {
			err = fmt.Errorf("entry %q of %s: %w", id, t, ferry.ErrNotFound)
		}
		return withEntryOptions(t, published(entry)), err
	}
	status, err := a.store.Lookup(ctx, t.stored(), id)
	if err == nil && status.State == store.Active && status.Worker == "" {
		var holders map[string]string
		holders, err = a.holders(ctx, t)
		status.Worker = holders[id]
	}
	return withEntryOptions(t, status), err
}

func published(entry store.Content) store.Status {
	status := store.EntryStatus(entry)
	status.State = store.State(Published)
	return status
}

// withEntryOptions shows a topic's entry that no worker has sorted yet with the options that it was published with.
func withEntryOptions(t Target, status store.Status) store.Status {
	if t.Kind != Topic || status.Record != (store.Record{Pushed: status.Record.Pushed}) {
		return status
	}
	content, _ := status.Body.Open(store.Topic)
	if options, err := content.Options(); err == nil {
		options.Pushed = status.Record.Pushed
		if options.Delay > 0 {
			options.At = options.Pushed + options.Delay
		}
		if options.Expire > 0 {
			options.Expires = options.Pushed + options.Expire
		}
		status.Record, status.Due = options, store.Time(options.At)
	}
	return status
}

// content loads a job's body. One that has just ended, or is damaged, is empty.
func (a *Admin) content(ctx context.Context, t Target, body store.Body) (store.Content, error) {
	body, err := a.store.Load(ctx, t.stored(), body)
	if err != nil && !errors.Is(err, ferry.ErrNotFound) {
		return store.Content{}, err
	}
	content, _ := body.Open(store.Kind(t.Kind))
	return content, nil
}

func (a *Admin) open(ctx context.Context, t Target, s store.Status) (Job, error) {
	content, err := a.content(ctx, t, s.Body)
	r := s.Record
	job := Job{
		ID: s.ID, State: ferry.State(s.State), Payload: Text(content.Payload), Headers: content.Headers, Size: len(content.Payload),
		Key: r.Key, Unique: r.Unique, RateKey: r.Rate, Priority: r.Priority, Sorted: r.Sorted, Blocked: s.Blocked,
		Attempts: r.Attempt, Error: r.Error, Crashes: r.Crashes, Worker: s.Worker,
		Pushed: timeOf(r.Pushed), Due: s.Due.UTC(), Expires: timeOf(r.Expires), Ended: timeOf(r.Ended), Keep: durationOf(r.Keep),
		Progress: Progress{s.Progress.Done, s.Progress.Total, s.Progress.Note, Text(s.Progress.Checkpoint)}, Result: Text(s.Result),
	}
	if t.Kind == Stream {
		job.Fields = Fields{}
		for pair := range slices.Chunk(content.Fields, 2) {
			job.Fields[pair[0]] = pair[1]
			job.Size += len(pair[0]) + len(pair[1])
		}
	}
	return job, err
}

// preview cuts a job down for a listing.
func (j Job) preview() Job {
	const limit = 4096
	cut := func(s string) string {
		if len(s) <= limit {
			return s
		}
		j.Truncated = true
		end := limit
		for end > limit-3 && s[end]&0xC0 == 0x80 { // not inside a character
			end--
		}
		return strings.Clone(s[:end])
	}
	j.Payload = Text(cut(string(j.Payload)))
	for name, value := range j.Fields {
		j.Fields[name] = cut(value)
	}
	j.Progress.Checkpoint, j.Result = "", ""
	return j
}
