package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/rueidis"
)

// Cursor is a place in a listing. The zero value is its start.
type Cursor struct {
	Place  int    `json:"p,omitempty"`
	Score  string `json:"s,omitempty"`
	Member []byte `json:"m,omitempty"`
	// Room is how many values or entries the next page may have, by the size of those in the last.
	Room int `json:"r,omitempty"`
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
		jobs, err = s.scanSource(ctx, t, &at, min(limit, max(1, at.Room)))
		at.Room = NextPage(jobs)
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
			return nil, ErrDamaged
		}
		for _, job := range found {
			jobs = append(jobs, statusOf(job, Ready))
		}
		at.Score = itoa(first + count)
	}
	return jobs, nil
}

func (s *Store) scanSource(ctx context.Context, t Target, at *Cursor, limit int) (jobs []Status, err error) {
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
		jobs, at.Score = append(jobs, EntryStatus(entry)), entry.Entry
	}
	return jobs, err
}

// AtSource reports whether the page that a Scan of ready jobs returned with this
// cursor came from the user's list or the stream, whose jobs have no record.
func (c *Cursor) AtSource() bool { return c != nil && places[Ready][c.Place] == "source" }

// NextPage is how many values of a list or entries of a stream to ask for after
// a page. Their size is not known beforehand, so pages grow while they are small.
func NextPage(page []Status) int {
	largest := 1
	for _, job := range page {
		largest = max(largest, len(job.Body))
	}
	return min(pageAfter(len(page), largest), callRecords)
}

func pageAfter(n, largest int) int { return max(1, min(4*n, 2*callValues, callBytes/largest)) }
