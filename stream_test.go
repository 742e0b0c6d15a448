package ferry_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

type readingOrigin struct {
	Site string `json:"site"`
}

type sensorReading struct {
	readingOrigin
	ID       int64          `json:"id"`
	Serial   uint64         `json:"serial,string"`
	Name     string         `json:"name"`
	OK       bool           `json:"ok"`
	Value    float64        `json:"value"`
	At       time.Time      `json:"at"`
	Tags     []string       `json:"tags,omitempty"`
	Extra    map[string]int `json:"extra,omitempty"`
	Raw      []byte         `json:"raw,omitempty"`
	Limit    *int           `json:"limit"`
	Secret   string         `json:"-"`
	Untagged string
}

func firstEntry[T any](t *testing.T, s *ferry.Stream[T]) (T, error) {
	t.Helper()
	for entry, err := range s.Read(t.Context(), ferry.Oldest, ferry.Latest) {
		return entry.Data, err
	}
	t.Fatal("the stream is empty")
	panic("unreachable")
}

func TestStreamWritesAStructAsFlatFields(t *testing.T) {
	t.Parallel()
	key := redistest.Prefix(t)
	s := ferry.NewStream[sensorReading](open(t), key)
	want := sensorReading{
		readingOrigin: readingOrigin{"north"}, ID: 9007199254740993, Serial: 1 << 63, Name: `"<a>" é`, OK: true, Value: 0.25,
		At: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Tags: []string{"a", "b"}, Extra: map[string]int{"n": 1}, Raw: []byte("hi"), Limit: new(3), Untagged: "null",
	}
	must(s.Publish(t.Context(), want))
	fields := must(outsider(t)("XRANGE", key, "-", "+").AsXRange())[0].FieldValues
	if !maps.Equal(fields, map[string]string{
		"site": "north", "id": "9007199254740993", "serial": "9223372036854775808", "name": `"<a>" é`, "ok": "true", "value": "0.25",
		"at": "2030-01-02T03:04:05Z", "tags": `["a","b"]`, "extra": `{"n":1}`, "raw": "aGk=", "limit": "3", "Untagged": "null",
	}) {
		t.Errorf("the fields are %q", fields)
	}
	if got, err := firstEntry(t, s); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it was read as %+v, %v", got, err)
	}
}

func TestStreamReadsFieldsAsOthersWriteThem(t *testing.T) {
	t.Parallel()
	c, do := open(t), outsider(t)
	for fields, want := range map[string]*sensorReading{
		"id,010,ok,1,value,1e3": {ID: 10, OK: true, Value: 1000},
		"NAME,42,ok,True":       {Name: "42", OK: true},
		"id,,at,,unknown,x":     {},
		"-,leak,Secret,leak":    {},
		"id,1.5":                nil,
		"id,ten":                nil,
		"serial,-1":             nil,
		"at,yesterday":          nil,
		"tags,[1":               nil,
	} {
		key := redistest.Prefix(t)
		do("XADD", key, append([]string{"*"}, strings.Split(fields, ",")...)...)
		got, err := firstEntry(t, ferry.NewStream[sensorReading](c, key))
		if field, _, _ := strings.Cut(fields, ","); want == nil && (err == nil || !strings.Contains(err.Error(), field)) {
			t.Errorf("%s gave %v, want an error that names the field", fields, err)
		} else if want != nil && (err != nil || !reflect.DeepEqual(got, *want)) {
			t.Errorf("%s gave %+v and %v", fields, got, err)
		}
	}
}

// roundTrip checks that a value is read as it was published.
func roundTrip[T any](t *testing.T, c *ferry.Client, want T) {
	t.Helper()
	s := ferry.NewStream[T](c, redistest.Prefix(t))
	must(s.Publish(t.Context(), want))
	if got, err := firstEntry(t, s); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v was read as %+v, %v", want, got, err)
	}
}

func TestStreamReadsBackWhatItWrites(t *testing.T) {
	t.Parallel()
	type Part struct{ N int }
	c := open(t)
	roundTrip(t, c, &Part{1})
	roundTrip(t, c, map[string]int{"n": 1})
	roundTrip(t, c, map[string]any{"n": "1"})
	roundTrip(t, c, map[int][]byte{1: {0x9e, 0xe9, 0x65}, 2: {0xd7, 0x6d, 0xf8}}) // "null" and "1234" in base64
	roundTrip(t, c, struct{ *Part }{&Part{1}})
	roundTrip(t, c, struct {
		*Part
		N int
	}{nil, 1})
	roundTrip(t, c, struct {
		Part   `json:"part"`
		Quoted string `json:"quoted,string"`
		Lower  int    `json:"id,omitempty"`
		Upper  int    `json:"ID"`
	}{Part{1}, "text", 0, 2})
	roundTrip(t, c, struct {
		Empty   *string
		Parts   []*Part
		Address netip.Addr
		Raw     json.RawMessage
	}{new(""), []*Part{{1}, nil}, netip.MustParseAddr("192.0.2.1"), json.RawMessage(`{"n":1}`)})
}

func TestStreamTakesIDsThatAreNotTimes(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"0-%d", "%d-0", "1700000000000%03d-0", "18446744073709551%03d-0", "5-18446744073709551%03d"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			const entries, read = 300, 280
			key, raw := redistest.Prefix(t), redistest.Raw(t, redistest.URL(t))
			var adds rueidis.Commands
			for n, o := range orders(entries) {
				adds = append(adds, raw.B().Arbitrary("XADD").Keys(key).Args(fmt.Sprintf(form, n+1), "n", fmt.Sprint(n), "user", o.User, "note", o.Note).Build())
			}
			for _, reply := range raw.DoMulti(t.Context(), adds...) {
				redistest.Must(t, reply.Error())
			}
			l, window := streamLog(open(t), key), ferry.Window{MaxLength: 1}
			redistest.Must(t, l.Group("g").Create(t.Context(), ferry.AfterID(fmt.Sprintf(form, read))))
			redistest.Must(t, l.SetWindow(t.Context(), window))
			wantOrders(t, drainGroup(t, l.Group("g", ferry.KeyBy(func(order) string { return "k" }))), read, entries)
			redistest.Must(t, l.SetWindow(t.Context(), window))
			if kept := len(l.read(t, ferry.Oldest, ferry.Latest)); kept > 100 { // Redis trims whole nodes
				t.Errorf("%d entries are kept in a window of 1", kept)
			}
		})
	}
}

func TestStreamOfMapsKeepsEveryByte(t *testing.T) {
	t.Parallel()
	s := ferry.NewStream[map[string]string](open(t), redistest.Prefix(t))
	want := map[string]string{"": "no name", "empty": "", "binary": "\xff\x00", "3:abc": "1:x"}
	must(s.Publish(t.Context(), want))
	if got := drainGroup(t, s.Group("g"), ferry.StartAt(ferry.Oldest)); len(got) != 1 || !maps.Equal(got[0], want) {
		t.Errorf("got %q", got)
	}
	if _, err := s.Publish(t.Context(), nil); !errors.Is(err, ferry.ErrInvalid) {
		t.Errorf("an entry with no fields gave %v", err)
	}
}

func TestStreamCreatesAGroupOnlyWhenAStartIsNamed(t *testing.T) {
	t.Parallel()
	key, do := redistest.Prefix(t), outsider(t)
	l := streamLog(open(t), key)
	l.publish(t, 0, 3)
	if err := l.Group("typo").Work(t.Context(), appendData(new([]order)), ferry.UntilEmpty()); !errors.Is(err, ferry.ErrRefused) {
		t.Errorf("Work returned %v", err)
	}
	if groups := must(do("XINFO GROUPS", key).ToArray()); len(groups) != 0 {
		t.Errorf("%d groups were created", len(groups))
	}
	do("XGROUP CREATE", key, "theirs", "0")
	wantOrders(t, drainGroup(t, l.Group("theirs")), 0, 3)
}

func TestStreamClaimsFromOutsideConsumersOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	key, do := redistest.Prefix(t), outsider(t)
	l := streamLog(open(t), key)
	ids := l.publish(t, 0, 10)
	do("XGROUP CREATE", key, "g", "0")
	do("XREADGROUP GROUP g java COUNT 4 STREAMS", key, ">")
	do("XCLAIM", key, "g", "java", "0", ids[0], ids[1], "IDLE", "7200000")

	wantOrders(t, drainGroup(t, l.Group("g")), 4, 10)
	wantOrders(t, drainGroup(t, l.Group("g"), ferry.ClaimAfter(time.Hour)), 0, 2)
	if pending := must(do("XPENDING", key, "g", "-", "+", "10").ToArray()); len(pending) != 2 {
		t.Errorf("%d entries are pending, want the 2 that the outside consumer has had for a moment", len(pending))
	}
}

func TestStreamKeepsALongRunFromAnOutsideClaim(t *testing.T) {
	t.Parallel()
	key, do := redistest.Prefix(t), outsider(t)
	l, release := streamLog(open(t), key), make(chan struct{})
	const jobs = 2500 // more than one call refreshes
	l.publish(t, 0, jobs)
	background(t, func(ctx context.Context) error {
		return l.Group("g").WorkBatch(ctx, jobs, time.Hour, func(ctx context.Context, _ []*ferry.Job[order]) error {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return nil
		}, ferry.StartAt(ferry.Oldest), ferry.Lease(time.Second), ferry.Grace(0))
	})
	awaitStats(t, l.Group("g"), ferry.Stats{Active: jobs})

	const minIdle = 4 * time.Second
	time.Sleep(minIdle + time.Second)
	reply := must(do("XAUTOCLAIM", key, "g", "thief", "4000", "0", "COUNT", "10000", "JUSTID").ToArray())
	if stolen := must(reply[1].ToArray()); len(stolen) > 0 {
		t.Errorf("an outside consumer claimed %d running jobs", len(stolen))
	}
	close(release)
	awaitStats(t, l.Group("g"), ferry.Stats{Done: jobs})
	if pending := must(do("XPENDING", key, "g", "-", "+", "10").ToArray()); len(pending) != 0 {
		t.Errorf("%d entries are still pending", len(pending))
	}
}

func TestStreamBacklogIsRightOrUnknown(t *testing.T) {
	t.Parallel()
	c, do := open(t), outsider(t)
	for change, apply := range map[string]func(key string, ids []string){
		"nothing":                func(string, []string) {},
		"an unread one deleted":  func(key string, ids []string) { do("XDEL", key, ids[500]) },
		"a read one deleted":     func(key string, ids []string) { do("XDEL", key, ids[5]) },
		"the last deleted":       func(key string, ids []string) { do("XDEL", key, ids[999]) },
		"trimmed behind":         func(key string, _ []string) { do("XTRIM", key, "MAXLEN", "995") },
		"trimmed past the group": func(key string, _ []string) { do("XTRIM", key, "MAXLEN", "600") },
		"emptied":                func(key string, _ []string) { do("XTRIM", key, "MAXLEN", "0") },
		"moved":                  func(key string, ids []string) { do("XGROUP SETID", key, "g", ids[300]) },
		"moved near the end":     func(key string, ids []string) { do("XGROUP SETID", key, "g", ids[990]) },
	} {
		key := redistest.Prefix(t)
		l := streamLog(c, key)
		ids := l.publish(t, 0, 1000)
		redistest.Must(t, l.Group("g").Create(t.Context(), ferry.Oldest))
		do("XREADGROUP GROUP g java COUNT 10 NOACK STREAMS", key, ">")
		apply(key, ids)
		stats := must(l.Group("g").Stats(t.Context()))
		truth := int64(len(drainGroup(t, l.Group("g"))))
		if stats.Ready > truth || stats.Ready < truth && (!stats.ReadyUnknown || change == "nothing") {
			t.Errorf("%s: the backlog was %d, and was given as %d (unknown: %v)", change, truth, stats.Ready, stats.ReadyUnknown)
		}
	}
}

type fieldCount struct{ N int }

func (f *fieldCount) UnmarshalJSON(data []byte) error {
	f.N = strings.Count(string(data), ":")
	return nil
}

func TestStreamTypeMayDecodeItself(t *testing.T) {
	t.Parallel()
	c, key := open(t), redistest.Prefix(t)
	must(ferry.NewStream[map[string]string](c, key).Publish(t.Context(), map[string]string{"a": "1", "b": "2"}))
	var got []fieldCount
	for entry, err := range ferry.NewStream[fieldCount](c, key).Read(t.Context(), ferry.Oldest, ferry.Latest) {
		got = append(got, must(entry, err).Data)
	}
	if len(got) != 1 || got[0].N != 2 {
		t.Errorf("read %+v", got)
	}
}
