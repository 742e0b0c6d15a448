package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

const (
	scanSize = 256
	// searchTime is how long one Search looks, so that a page shows what it has found at once.
	searchTime = 100 * time.Millisecond
)

// Page is part of a listing.
type Page struct {
	Jobs []Job `json:"jobs"`
	// Scanned counts the jobs that were looked at for this page.
	Scanned int `json:"scanned"`
	// Cursor continues the listing, from any process. It is empty at the end.
	Cursor string `json:"cursor,omitempty"`
}

// Search returns up to limit jobs that match, from a cursor or, given "", from the
// start. It looks for about 100 ms, so a page may be short or empty before the end.
// The limit is 50 if zero, and at most 1,000.
//
// Active jobs come first, then delayed, ready, dead and finished ones; the last two
// newest first. A job that keeps its place is listed once. A list's raw values are
// paged by position, so some are passed over while workers take from it.
func (a *Admin) Search(ctx context.Context, t Target, f Filter, cursor string, limit int) (Page, error) {
	page := Page{Jobs: []Job{}}
	if limit < 0 {
		return page, invalid("the limit is negative")
	}
	limit = min(cmp.Or(limit, 50), 1000)
	s, err := a.newSearch(t, f, cursor)
	if err != nil {
		return page, err
	}
	for start := time.Now(); ; {
		found, err := s.next(ctx, limit-len(page.Jobs))
		if err != nil {
			return page, err
		}
		for _, status := range found {
			job, err := a.open(ctx, t, status)
			if err != nil {
				return page, err
			}
			page.Jobs = append(page.Jobs, job.preview())
		}
		if s.ended() || len(page.Jobs) == limit || time.Since(start) > searchTime {
			page.Scanned, page.Cursor = s.scanned, s.cursor()
			return page, nil
		}
	}
}

// Jobs yields all that [Admin.Search] would find, as it finds them.
func (a *Admin) Jobs(ctx context.Context, t Target, f Filter) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		for cursor := ""; ; {
			page, err := a.Search(ctx, t, f, cursor, scanSize)
			if err != nil {
				yield(Job{}, err)
				return
			}
			for _, job := range page.Jobs {
				if !yield(job, nil) {
					return
				}
			}
			if cursor = page.Cursor; cursor == "" {
				return
			}
		}
	}
}

// search walks a target's jobs, one call to Redis at a time.
type search struct {
	admin  *Admin
	target Target
	filter Filter
	states []ferry.State // those that are left
	at     position

	scanned int
	// recordless is set if the last page was of a list's raw values or a group's unread entries.
	recordless bool
}

// position is what a cursor holds.
type position struct {
	State ferry.State  `json:"t"`
	Store store.Cursor `json:"c"`
	// After is the last ID that was returned from a page that the store cannot cut short.
	After string `json:"a,omitempty"`
}

func (a *Admin) newSearch(t Target, f Filter, cursor string) (*search, error) {
	states, err := f.states(t)
	s := &search{admin: a, target: t, filter: f, states: states}
	if err != nil || cursor == "" {
		return s, err
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(data, &s.at) != nil || !slices.Contains(states, s.at.State) {
		return nil, invalid("the cursor is damaged, or is from another listing")
	}
	s.states = states[slices.Index(states, s.at.State):]
	return s, nil
}

func (s *search) ended() bool { return len(s.states) == 0 }

func (s *search) cursor() string {
	if s.ended() {
		return ""
	}
	s.at.State = s.states[0]
	data, _ := json.Marshal(s.at) // it has only strings and numbers
	return base64.RawURLEncoding.EncodeToString(data)
}

// each calls visit with every page of matches, empty ones included.
func (s *search) each(ctx context.Context, visit func([]store.Status) error) error {
	for !s.ended() {
		found, err := s.next(ctx, 1<<30)
		if err == nil {
			err = visit(found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// next reads one page, and returns up to room matches.
func (s *search) next(ctx context.Context, room int) ([]store.Status, error) {
	if s.filter.ID != "" {
		return s.byID(ctx)
	}
	size := scanSize
	if s.filter == (Filter{State: s.filter.State}) {
		size = min(size, room)
	}
	for {
		page, next, err := s.read(ctx, size)
		if err != nil {
			return nil, err
		}
		if next != nil && next.Place != s.at.Store.Place {
			s.at = position{Store: store.Cursor{Place: next.Place}}
		}
		found, end, err := s.sift(ctx, page, room)
		switch {
		case err != nil:
			return nil, err
		case end == len(page) && next == nil:
			s.states, s.at = s.states[1:], position{}
		case end == len(page):
			s.at.Store = *next
		case len(page) > size:
			s.at.After = page[end-1].ID // such pages are in the order of their IDs
		default:
			size = end // only the store can say where a page ends
			continue
		}
		s.scanned, s.recordless = s.scanned+end, next.AtSource()
		return found, nil
	}
}

// sift returns up to room matches, and how far into the page it got.
func (s *search) sift(ctx context.Context, page []store.Status, room int) (found []store.Status, end int, err error) {
	found = make([]store.Status, 0, min(room, len(page)))
	for ; end < len(page) && len(found) < room; end++ {
		if s.at.After != "" && page[end].ID <= s.at.After {
			continue
		}
		job := withEntryOptions(s.target, page[end])
		if match, err := s.admin.matches(ctx, s.target, s.filter, &job); err != nil {
			return nil, 0, err
		} else if match {
			found = append(found, job)
		}
	}
	return found, end, nil
}

func (s *search) read(ctx context.Context, size int) ([]store.Status, *store.Cursor, error) {
	t, state := s.target.stored(), s.states[0]
	if state != Published {
		page, next, err := s.admin.store.Scan(ctx, t, store.State(state), s.at.Store, size)
		if state == ferry.Active {
			slices.SortFunc(page, func(a, b store.Status) int { return strings.Compare(a.ID, b.ID) })
		}
		return page, next, err
	}

	after := cmp.Or(s.at.Store.Score, store.Before(s.filter.Since))
	if err := store.CheckPosition(after); err != nil || after == store.Latest {
		return nil, nil, invalid("the cursor is damaged")
	}
	entries, err := s.admin.store.Read(ctx, t, after, min(size, max(1, s.at.Store.Room)), 0)
	if len(entries) == 0 {
		return nil, nil, err
	}
	page := make([]store.Status, len(entries))
	for i, entry := range entries {
		page[i] = published(entry)
	}
	return page, &store.Cursor{Score: page[len(page)-1].ID, Room: store.NextPage(page)}, nil
}

func (s *search) byID(ctx context.Context) ([]store.Status, error) {
	s.states = nil
	job, err := s.admin.lookup(ctx, s.target, s.filter.ID)
	if errors.Is(err, ferry.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.scanned++
	if match, err := s.admin.matches(ctx, s.target, s.filter, &job); !match {
		return nil, err
	}
	return []store.Status{job}, nil
}
