package store

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// Whatever is read as frames is written back the same, leading zeros aside.
func FuzzFrames(f *testing.F) {
	for _, seed := range []string{"", "0:", "1:a2:bc", "01:a", "2:a", ":", "1", "-1:a", "99999999999999999999:a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if frame, rest, ok := cutFrame(string(appendFrame(nil, s)) + s); !ok || frame != s || rest != s {
			t.Fatalf("the frame of %q was read as %q and %q", s, frame, rest)
		}
		frame, rest, ok := cutFrame(s)
		if again := string(appendFrame(nil, frame)) + rest; ok && strings.TrimLeft(again, "0") != strings.TrimLeft(s, "0") {
			t.Fatalf("%q was read as %q", s, again)
		}
	})
}

// Another program may write a topic's entries, so any text must open or be refused.
func FuzzOpenBody(f *testing.F) {
	for _, seed := range []string{
		"", "p", "ppayload", "h6:1:a1:bpayload", "h3:1:a", "rfield", "e3:1-1", "e3:1-14:data",
		"e3:1-14:data1:x7:headers6:1:a1:b7:options11:{\"key\":\"k\"}", "e3:1-17:options1:{",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, kind := range []Kind{Queue, Topic, Stream} {
			content, err := Body(s).Open(kind)
			if err != nil {
				continue
			}
			if len(content.Fields)%2 == 1 || !strings.Contains(s, content.Payload) {
				t.Fatalf("%q was opened as %+v", s, content)
			}
			_, _ = content.Options() // it must not panic
		}
	})
}

// What a push packs into chunks, a worker unpacks unchanged and under their numbers.
func FuzzChunkRoundTrip(f *testing.F) {
	f.Add([]byte("payload"), "", "", uint32(1))
	f.Add([]byte{}, "name", "", uint32(255))
	f.Add([]byte("1:p @id 3 3 3 "), "2:", "\x00\xff", uint32(1<<32-1))
	f.Fuzz(func(t *testing.T, payload []byte, name, value string, first uint32) {
		var headers map[string]string
		frame := appendPlainFrame(nil, payload)
		if name != "" {
			headers = map[string]string{name: value, name + "2": ""}
			body, err := NewBody(payload, headers)
			if err != nil {
				return // over the limit
			}
			frame = appendFrame(nil, string(body))
		}
		// The second of three jobs is cancelled.
		const salt = "abcdef"
		jobs, err := parseJobs(nil, itoa(int64(first))+" 3 2 1700000000000 "+salt+" "+string(frame)+"0:"+string(frame))
		if err != nil || len(jobs) != 2 {
			t.Fatalf("got %d jobs and %v", len(jobs), err)
		}
		for i, job := range jobs {
			id := fmt.Sprintf("%012x-%s", int64(first)+int64(2*i), salt)
			content, err := job.Body.Open(Queue)
			if err != nil || job.ID != id || content.Payload != string(payload) || !maps.Equal(content.Headers, headers) {
				t.Fatalf("job %s came as %s with %+v and %v", id, job.ID, content, err)
			}
		}
	})
}

func FuzzParseJobs(f *testing.F) {
	for _, seed := range []string{
		"", "@", "@1-000000000005 @00000000000a-abcdef ", "1 2 1 5 abcdef 2:pa0:", "1 1 1 5 abcdef 6:e3:1-1",
		"1 9223372036854775807 1 5 abcdef 0:", "1 -1 1 5 abcdef ", "x",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		jobs, _ := parseJobs(nil, s)
		if len(jobs) > len(s) {
			t.Fatalf("%q holds %d jobs", s, len(jobs))
		}
		for _, job := range jobs {
			if !strings.Contains(s, string(job.Body)) {
				t.Fatalf("%q holds the body %q", s, job.Body)
			}
		}
	})
}

// Any record that can be read is stored in a form that is read back the same.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{
		"", "{}", "[]", "null", `{"key":"a\/b","priority":-5,"sorted":true,"lane":"1:k"}`, `{"error":"\ud800\u0000"}`,
		`{"pushed":1.7e+12}`, `{"state":"dead","attempt":20}`, `{"key":"`, `{"\`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		read, err := parseRecord(s)
		if err != nil {
			return
		}
		stored, err := parseRecord(read.encode())
		if again, errAgain := parseRecord(stored.encode()); err != nil || errAgain != nil || again != stored {
			t.Fatalf("%q was stored as %+v (%v), and then as %+v (%v)", s, stored, err, again, errAgain)
		}
	})
}

// Users' text survives a record, cut to its limits, and different keys stay different.
func FuzzRecordText(f *testing.F) {
	f.Add("key", "other")
	f.Add("\xff", "\xfe")
	f.Add("\"\\\u2028<\x00", "")
	f.Add(strings.Repeat("é", 2000)+"a", strings.Repeat("é", 2000)+"b")
	f.Fuzz(func(t *testing.T, a, b string) {
		r, err := parseRecord(Record{Key: a, Unique: b, Error: a}.encode())
		switch {
		case err != nil, r.Key != Label(a), r.Unique != Label(b), Label(r.Key) != r.Key:
			t.Fatalf("%q and %q were stored as %+v (%v)", a, b, r, err)
		case len(r.Error) > maxError, !utf8.ValidString(r.Error), len(a) <= maxError && utf8.ValidString(a) && r.Error != a:
			t.Fatalf("the error %q was stored as %q", a, r.Error)
		case r.Key == r.Unique && !slices.Contains([]string{b, Label(b)}, a) && Label(a) != b:
			t.Fatalf("%q and %q are both stored as %q", a, b, r.Key)
		}
	})
}

// An entry's ID comes back from its stored form, which sorts as text in the order of the entries.
func FuzzEntryID(f *testing.F) {
	f.Add(uint64(1700000000000), uint64(0), uint64(1))
	f.Add(uint64(0), uint64(9), uint64(10))
	f.Add(uint64(1<<64-1), uint64(1<<64-1), uint64(100))
	f.Fuzz(func(t *testing.T, ms, m, n uint64) {
		id := func(n uint64) string { return strconv.FormatUint(ms, 10) + "-" + strconv.FormatUint(n, 10) }
		a, b := id(m), id(n)
		if got := publicID(storedID(a)); got != a {
			t.Fatalf("%s came back as %s", a, got)
		}
		if max(m, n) < 1e12 && strings.Compare(storedID(a), storedID(b)) != CompareIDs(a, b) {
			t.Fatalf("%s and %s are stored out of order", a, b)
		}
	})
}

// Each name has keys of its own, in the slot of the user's key where there is one.
func FuzzNames(f *testing.F) {
	for _, seed := range []string{"q", "a:b", "%3A", "{tag}rest", "{}x", "}{", "{open", "a}b{c}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if escaped := escape(name); unescape(escaped) != name || strings.ContainsAny(escaped, "{}:") {
			t.Fatalf("%q is escaped as %q", name, escaped)
		}
		hashed := func(key string) string { // as the Cluster specification has it
			if open := strings.IndexByte(key, '{'); open >= 0 {
				if n := strings.IndexByte(key[open+1:], '}'); n > 0 {
					return key[open+1 : open+1+n]
				}
			}
			return key
		}
		if key := "ferry:{" + slotTag(name) + "}:meta"; name != "" && slot(hashed(key)) != slot(hashed(name)) {
			t.Fatalf("%q is not in the slot of %q", key, name)
		}
	})
}
