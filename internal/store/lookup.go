package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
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
	entry, found, err := s.Entry(ctx, k.Target, id)
	return EntryStatus(entry), found, err
}

// EntryStatus describes an entry as a ready job.
func EntryStatus(entry Content) Status {
	return statusOf(Job{ID: entry.Entry, Body: EntryBody(entry.Entry, entry.Fields), Pushed: entryTime(entry.Entry)}, Ready)
}

// Await blocks until a job has ended, through any outage.
func (s *Store) Await(ctx context.Context, t Target, id string) (Status, error) {
	return s.await(ctx, t, id, false)
}

// AwaitResult is Await, but sooner: of a job that is done it may tell only the State and the Result.
func (s *Store) AwaitResult(ctx context.Context, t Target, id string) (Status, error) {
	return s.await(ctx, t, id, true)
}

func (s *Store) await(ctx context.Context, t Target, id string, onlyResult bool) (Status, error) {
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
		case result := <-hints:
			if onlyResult && result != "" {
				return Status{ID: id, State: Done, Result: result}, nil
			}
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

// Entry finds one entry of a topic or a stream.
func (s *Store) Entry(ctx context.Context, t Target, id string) (Content, bool, error) {
	if !isEntryID(id) || !strings.Contains(id, "-") {
		return Content{}, false, nil
	}
	reply, err := s.command(ctx, "XRANGE", s.keys(t).source, id, id)
	if err != nil || len(items(reply)) == 0 {
		return Content{}, false, err
	}
	fields, _ := items(items(reply)[0])[1].AsStrSlice()
	return Content{Entry: id, Fields: fields}, true, nil
}
