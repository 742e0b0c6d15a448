package web

import (
	"cmp"
	"slices"

	"github.com/ferryq/ferry/admin"
)

// alert is one kind of trouble, and the targets that have the most of it.
type alert struct {
	// Level is a class of the style sheet, and Page the one that explains the trouble.
	Level, What, Page string
	Total             int64
	Worst             []share
	Others            int
}

type share struct {
	admin.Target
	Count int64
}

var troubles = []struct {
	level, one, many, page string
	count                  func(admin.Stats) int64
}{
	{"problem", "name that Redis refuses", "names that Redis refuses", "target", func(s admin.Stats) int64 { return int64(min(1, len(s.Error))) }},
	{"problem", "stuck handler", "stuck handlers", "target", func(s admin.Stats) int64 { return s.Stuck }},
	{"problem", "dead job", "dead jobs", "errors", func(s admin.Stats) int64 { return s.Dead }},
	{"warning", "job with no worker", "jobs with no worker", "target", func(s admin.Stats) int64 {
		if idle(s) {
			return s.Ready
		}
		return 0
	}},
}

// alerts returns what the person on call should look at first.
func alerts(all []admin.Stats) (found []alert) {
	for _, trouble := range troubles {
		a := alert{Level: trouble.level, What: trouble.many, Page: trouble.page}
		for _, s := range all {
			if n := trouble.count(s); n > 0 {
				a.Total, a.Worst = a.Total+n, append(a.Worst, share{s.Target, n})
			}
		}
		if a.Total == 0 {
			continue
		} else if a.Total == 1 {
			a.What = trouble.one
		}
		slices.SortStableFunc(a.Worst, func(a, b share) int { return cmp.Compare(b.Count, a.Count) })
		a.Worst, a.Others = a.Worst[:min(2, len(a.Worst))], max(0, len(a.Worst)-2)
		found = append(found, a)
	}
	return found
}
