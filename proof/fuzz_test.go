package proof

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/cron"
	"github.com/ferryq/ferry/internal/redistest"
)

// A spec is refused, or its clock moves forward and counts what it passes.
func FuzzCron(f *testing.F) {
	for _, seed := range []string{
		"* * * * *", "*/15 1-3 * * mon-fri", "30 30 2 * * *", "0 0 29 2 *", "0 0 30 2 *", "@daily", "@every 1s", "TZ=UTC", "*/0 * * * *", ", * * * *", " ",
	} {
		f.Add(seed, uint32(1710050000))
	}
	f.Fuzz(func(t *testing.T, spec string, seconds uint32) {
		clock, err := cron.Parse(cron.Spec{Cron: spec, Zone: "America/New_York"})
		if err != nil {
			return
		}
		start := time.Unix(int64(seconds), 0)
		first := clock.Next(start)
		second := clock.Next(first)
		third := clock.Next(second)
		if !first.After(start) || !second.After(first) || !third.After(second) {
			t.Fatalf("%q ticks after %v at %v, %v and %v", spec, start, first, second, third)
		}
		if next, missed := clock.Advance(first, second); !next.Equal(third) || missed != 1 {
			t.Fatalf("%q advances from %v over %v to %v, missing %d", spec, first, second, next, missed)
		}
	})
}

// An import is refused whole, or stores jobs whose export can be imported in turn.
func FuzzImport(f *testing.F) {
	for _, seed := range []string{
		`{"payload":"a"}`, "\uFEFF{\"payload\":\"a\"}\r\n\r\n{\"payload\":\"b\",\"headers\":{\"h\":\"v\"}}", `{"payload":{"base64":"/w=="}}`,
		`{"payload":"a","state":"dead","attempts":3,"error":"no","key":"k","crashes":1}`,
		`{"payload":"a","state":"delayed","due":"2060-01-01T00:00:00Z","unique":"u","rate_key":"r","priority":-1000}`,
		`{"payload":"a","state":"done","keep":"1h","result":"r","progress":{"done":1,"total":2}}`,
		`{"payload":"a","pushed":"2020-01-01T00:00:00Z","expires":"2060-01-01T00:00:00Z","sorted":true}`,
		`{"payload":"a","attempts":1000000000000000}`, `{"payload":"a","pushed":"9999-01-01T00:00:00Z"}`,
		`{"fields":{"a":"b"}}`, `{"payload":"a"}{`, "{}", "null",
	} {
		f.Add(seed)
	}
	url := redistest.URL(f)
	c, err := ferry.Open(f.Context(), url, ferry.Prefix(redistest.Prefix(f)))
	redistest.Must(f, err)
	defer c.Close()
	a, target := admin.New(c), admin.Target{Kind: admin.Queue, Name: "imported"}

	f.Fuzz(func(t *testing.T, lines string) {
		for _, from := range []string{"the input", "its export"} {
			imported, err := a.Import(t.Context(), target, strings.NewReader(lines), nil)
			if err != nil && (from != "the input" || !errors.Is(err, ferry.ErrInvalid) && !errors.Is(err, ferry.ErrTooLarge)) {
				t.Errorf("the import of %s failed with: %v", from, err)
			}
			var export bytes.Buffer
			exported, exportErr := a.Export(t.Context(), target, admin.Filter{}, &export)
			redistest.Must(t, errors.Join(exportErr, a.Destroy(t.Context(), target)))
			if exported > imported.Stored || err != nil && imported.Stored > 0 {
				t.Errorf("the import of %s gave %+v and %v, and left %d jobs", from, imported, err, exported)
			}
			lines = export.String()
		}
	})
}
