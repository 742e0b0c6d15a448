package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// Status is a job and where it stands.
type Status struct {
	ID    string
	State State
	// Body may be a pointer; see Load. A finished job has none unless history is kept.
	Body   Body
	Record Record
	// Due is when a delayed job becomes ready.
	Due time.Time
	// Blocked is set for a ready job that waits for its key.
	Blocked bool
	// Worker is set for an active job, except by a Lookup that finds a record.
	Worker string
	// Progress is set by Lookup, and Result by Await.
	Progress Progress
	Result   string
}

func statusOf(job Job, state State) Status {
	status := Status{ID: job.ID, State: state, Body: job.Body, Record: Record{Pushed: job.Pushed}}
	if job.Record != nil {
		status.Record = *job.Record
	}
	return status
}

// Lookup finds a job by its ID, or returns ErrNotFound.
func (s *Store) Lookup(ctx context.Context, t Target, id string) (Status, error) {
	return s.lookup(ctx, t, id, "")
}

// A plain job only moves on, from the inlet to a worker to a record, so a search
// in that order cannot miss it.
func (s *Store) lookup(ctx context.Context, t Target, id, watcher string) (Status, error) {
	status, err := s.lookupStored(ctx, t, id, watcher)
	if !errors.Is(err, ErrNotFound) {
		return status, err
	}
	k := s.keys(t)
	if status, ok, err := s.lookupUnread(ctx, k, id); ok || err != nil {
		return status, err
	}
	active, err := s.Active(ctx, t)
	if err != nil {
		return Status{}, err
	}
	if i := slices.IndexFunc(active, func(job Status) bool { return job.ID == id }); i >= 0 {
		active[i].Progress, err = s.progress(ctx, k, id)
		return active[i], err
	}
	return s.lookupStored(ctx, t, id, watcher)
}

func (s *Store) lookupStored(ctx context.Context, t Target, id, watcher string) (Status, error) {
	reply, err := s.call(ctx, lookupScript, t, storedID(id), watcher)
	if err != nil {
		return Status{}, err
	}
	f := items(reply)
	if len(f) < 6 {
		return Status{}, fmt.Errorf("job %q of %s: %w", id, t, ErrNotFound)
	}
	status := Status{ID: id, State: State(text(f[0])), Due: Time(count(f[1])), Body: Body(text(f[3])), Blocked: count(f[5]) == 1}
	if len(f) > 6 {
		status.Result = text(f[6])
	}
	if status.Record, err = parseRecord(text(f[2])); err == nil {
		status.Progress, err = parseProgress(f[4])
	}
	return status, err
}

// lookupUnread finds an entry that a group has yet to read.
func (s *Store) lookupUnread(ctx context.Context, k *keys, id string) (Status, bool, error) {
	if k.Group == "" || !isEntryID(id) || !strings.Contains(id, "-") {
		return Status{}, false, nil
	}
	groups, err := s.groups(ctx, k)
	if group, ok := groups[k.Group]; err != nil || !ok || CompareIDs(id, group.LastDelivered) <= 0 {
		return Status{}, false, err
	}
	reply, err := s.command(ctx, "XRANGE", k.source, id, id)
	if err != nil || len(items(reply)) == 0 {
		return Status{}, false, err
	}
	fields, _ := items(items(reply)[0])[1].AsStrSlice()
	return unreadStatus(Content{Entry: id, Fields: fields}), true, nil
}

func unreadStatus(entry Content) Status {
	body := appendFrame([]byte{'e'}, entry.Entry)
	for _, field := range entry.Fields {
		body = appendFrame(body, field)
	}
	return statusOf(Job{ID: entry.Entry, Body: Body(body), Pushed: entryTime(entry.Entry)}, Ready)
}

// Await blocks until a job has ended, through any outage.
func (s *Store) Await(ctx context.Context, t Target, id string) (Status, error) {
	hints, stop := s.Signals.Chan(s.keys(t).key("meta") + storedID(id))
	defer stop()
	again := time.NewTicker(5 * time.Second) // in case a hint is lost
	defer again.Stop()
	for {
		status, err := s.lookup(ctx, t, id, s.id)
		if Lasting(err) || err == nil && status.State.Ended() {
			return status, err
		}
		select {
		case <-hints:
		case <-again.C:
		case <-s.life.Done():
			return Status{}, ErrClosed
		case <-ctx.Done():
			return Status{}, ctx.Err()
		}
	}
}

// Active returns the jobs that workers hold.
func (s *Store) Active(ctx context.Context, t Target) ([]Status, error) {
	k := s.keys(t)
	workers, err := s.command(ctx, "ZRANGE", k.key("leases"), "0", "-1")
	if err != nil {
		return nil, err
	}
	var jobs []Status
	for _, worker := range items(workers) {
		batches, err := s.held(ctx, k, text(worker))
		if err != nil {
			return nil, err
		}
		for _, b := range batches {
			for i, job := range b.Jobs {
				if !b.Settled(i) {
					jobs = append(jobs, statusOf(job, Active))
					jobs[len(jobs)-1].Worker = text(worker)
				}
			}
		}
	}
	return jobs, nil
}

// Cursor is a place in a listing. The zero value is its start.
type Cursor struct {
	Place  int    `json:"p,omitempty"`
	Score  string `json:"s,omitempty"`
	Member []byte `json:"m,omitempty"`
}

// places lists where the jobs of each state are. A user's list or stream is "source".
var places = map[State][]string{
	Ready:   {"suspects", "ready", "throttled", "lanes", "inlet", "source"},
	Delayed: {"delayed"},
	Active:  {"held"},
	Dead:    {"dead"},
	Done:    {"done"},
}

// Scan returns about limit jobs in a state, and the cursor after them, which is
// nil at the end. A page may be empty before the end. Done and the states after it
// each list every finished job that is kept. Dead and finished jobs come newest first.
//
// A job that stays in its place throughout is returned once, except for the
// values on a user's list, which have no ID and are paged by position.
func (s *Store) Scan(ctx context.Context, t Target, state State, at Cursor, limit int) ([]Status, *Cursor, error) {
	if slices.Contains([]State{Cancelled, Expired, Discarded, Skipped}, state) {
		state = Done
	}
	if places[state] == nil {
		return nil, nil, fmt.Errorf("%w: there is no state %q", ErrInvalid, state)
	} else if at.Place < 0 || at.Place >= len(places[state]) {
		return nil, nil, fmt.Errorf("%w: the cursor is damaged", ErrInvalid)
	}
	limit = min(max(limit, 1), callValues)
	var jobs []Status
	var err error
	switch place := places[state][at.Place]; place {
	case "held":
		jobs, err = s.Active(ctx, t)
		return jobs, nil, err
	case "inlet":
		jobs, err = s.scanInlet(ctx, t, &at, limit)
	case "source":
		jobs, err = s.scanSource(ctx, t, &at, limit)
	default:
		jobs, err = s.scanSet(ctx, t, state, place, &at, limit)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case jobs != nil:
		return jobs, &at, nil
	case at.Place+1 == len(places[state]):
		return nil, nil, nil
	}
	return s.Scan(ctx, t, state, Cursor{Place: at.Place + 1}, limit)
}

// The three scans move the cursor on, and return nil when their place has no more.

func (s *Store) scanSet(ctx context.Context, t Target, state State, place string, at *Cursor, limit int) ([]Status, error) {
	reverse := state == Dead || state == Done
	if _, err := strconv.ParseFloat(at.Score, 64); err != nil && at.Score != "" {
		return nil, fmt.Errorf("%w: the cursor is damaged", ErrInvalid)
	}
	reply, err := s.call(ctx, scanScript, t, place, at.Score, string(at.Member), itoa(limit), flag(reverse))
	if err != nil || len(items(reply)) == 0 {
		return nil, err
	}
	var members, scores, ids, records, bodies []rueidis.RedisMessage
	for i, column := range []*[]rueidis.RedisMessage{&members, &scores, &ids, &records, &bodies} {
		if *column = items(items(reply)[i]); reverse {
			slices.Reverse(*column)
		}
	}
	jobs := make([]Status, len(ids))
	for i := range jobs {
		job := &jobs[i]
		*job = Status{ID: publicID(text(ids[i])), State: state, Body: Body(text(bodies[i])), Blocked: place == "lanes"}
		if job.Record, err = parseRecord(text(records[i])); err != nil {
			return nil, err
		}
		if job.Record.State != "" {
			job.State = job.Record.State
		}
		if state == Delayed {
			due, _ := strconv.ParseFloat(text(scores[i]), 64)
			job.Due = Time(int64(due))
		}
		at.Score, at.Member = text(scores[i]), []byte(text(members[i]))
	}
	return jobs, nil
}

func (s *Store) scanInlet(ctx context.Context, t Target, at *Cursor, limit int) ([]Status, error) {
	from, _ := strconv.ParseInt(at.Score, 10, 64)
	reply, err := s.call(ctx, scanScript, t, "inlet", itoa(from), "", itoa(limit), "0")
	if err != nil || len(items(reply)) == 0 {
		return nil, err
	}
	jobs := []Status{}
	for _, chunk := range items(reply) {
		found, err := parseJobs(nil, text(chunk))
		var first, count int64
		if _, scanErr := fmt.Sscan(text(chunk), &first, &count); err != nil || scanErr != nil {
			return nil, errDamaged
		}
		for _, job := range found {
			jobs = append(jobs, statusOf(job, Ready))
		}
		at.Score = itoa(first + count)
	}
	return jobs, nil
}

func (s *Store) scanSource(ctx context.Context, t Target, at *Cursor, limit int) (jobs []Status, err error) {
	limit = min(limit, 64) // their size is not known
	if t.Kind == List {
		from, _ := strconv.Atoi(at.Score)
		first, last := -from-limit, -from-1
		if t.RPush {
			first, last = from, from+limit-1
		}
		reply, err := s.command(ctx, "LRANGE", t.Name, itoa(first), itoa(last))
		for _, value := range items(reply) {
			jobs = append(jobs, Status{State: Ready, Body: Body("p" + text(value))})
		}
		if !t.RPush {
			slices.Reverse(jobs)
		}
		at.Score = itoa(from + len(jobs))
		return jobs, err
	}
	if t.Group == "" {
		return nil, nil
	}
	if !isEntryID(at.Score) {
		groups, err := s.Groups(ctx, t)
		if at.Score = groups[t.Group].LastDelivered; err != nil || at.Score == "" {
			return nil, err
		}
	}
	entries, err := s.Read(ctx, t, at.Score, limit, 0)
	for _, entry := range entries {
		jobs, at.Score = append(jobs, unreadStatus(entry)), entry.Entry
	}
	return jobs, err
}
