package admin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferryq/ferry"
)

// Cause is the dead jobs whose errors differ only in numbers and IDs.
type Cause struct {
	// Pattern is the first line of the error, with # for each number and ID. A [Filter] takes it.
	Pattern string `json:"pattern"`
	Count   int    `json:"count"`
	// Example is the whole error of the newest such job, and ExampleID that job.
	Example   string `json:"example"`
	ExampleID string `json:"example_id"`
	// First and Last are when the oldest and the newest died.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Causes are dead jobs, grouped.
type Causes struct {
	// Causes has the commonest first.
	Causes []Cause `json:"causes"`
	// Scanned counts the dead jobs that were looked at.
	Scanned int `json:"scanned"`
	// Cursor continues with older ones. It is empty if there are none.
	Cursor string `json:"cursor,omitempty"`
}

// Add merges the causes of older jobs into c, and takes on their cursor.
func (c *Causes) Add(older Causes) {
	index := make(map[string]int, len(c.Causes))
	for i, cause := range c.Causes {
		index[cause.Pattern] = i
	}
	for _, cause := range older.Causes {
		if i, known := index[cause.Pattern]; known {
			c.Causes[i].Count, c.Causes[i].First = c.Causes[i].Count+cause.Count, cause.First
		} else {
			index[cause.Pattern], c.Causes = len(c.Causes), append(c.Causes, cause)
		}
	}
	slices.SortStableFunc(c.Causes, func(a, b Cause) int { return cmp.Compare(b.Count, a.Count) })
	c.Scanned, c.Cursor = c.Scanned+older.Scanned, older.Cursor
}

// Causes groups up to limit dead jobs by their errors, newest first, from a cursor
// or, given "", from the start. With a limit of zero it groups all; 5,000 is quick enough for a page.
func (a *Admin) Causes(ctx context.Context, t Target, cursor string, limit int) (Causes, error) {
	causes := Causes{Causes: []Cause{}}
	s, err := a.newSearch(t, Filter{State: ferry.Dead}, cursor)
	if err != nil {
		return causes, err
	}
	if limit <= 0 {
		limit = math.MaxInt
	}
	var found []Cause
	index := map[string]int{}
	for !s.ended() && s.scanned < limit {
		jobs, err := s.next(ctx, limit-s.scanned)
		if err != nil {
			return causes, err
		}
		for _, job := range jobs {
			p, ended := pattern(job.Record.Error), timeOf(job.Record.Ended)
			if _, known := index[p]; !known {
				index[p], found = len(found), append(found, Cause{Pattern: p, Example: job.Record.Error, ExampleID: job.ID, Last: ended})
			}
			cause := &found[index[p]]
			cause.Count, cause.First = cause.Count+1, ended
		}
	}
	causes.Add(Causes{found, s.scanned, s.cursor()})
	return causes, nil
}

// pattern replaces each word that has a digit or an @ in it. It keeps a status
// code, since a 429 and a 500 are different causes.
func pattern(message string) string {
	rest, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	var out strings.Builder
	out.Grow(len(rest))
	for previous := ""; rest != ""; {
		n := wordLength(rest)
		if n == 0 {
			out.WriteByte(rest[0])
			rest = rest[1:]
			continue
		}
		word := rest[:n]
		if strings.ContainsAny(word, "0123456789@") && (n > 3 || !namesCode(previous)) {
			out.WriteByte('#')
		} else {
			out.WriteString(word)
		}
		previous, rest = word, rest[n:]
	}
	return cmp.Or(strings.TrimSpace(out.String()), "(no error)")
}

func namesCode(word string) bool {
	return strings.EqualFold(word, "status") || strings.EqualFold(word, "code") || strings.EqualFold(word, "http")
}

// wordLength measures the word at the start of s. Punctuation between two
// letters or digits is part of it, as in a UUID, an address or a duration.
func wordLength(s string) int {
	letter := func(i int) bool {
		return i < len(s) && (s[i] >= '0' && s[i] <= '9' || s[i]|0x20 >= 'a' && s[i]|0x20 <= 'z' || s[i] >= utf8.RuneSelf)
	}
	n := 0
	for letter(n) || n > 0 && letter(n+1) && strings.IndexByte("-_.+@", s[n]) >= 0 {
		n++
	}
	return n
}
