package ferry_test

import (
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferryq/ferry"
)

type parcelBase struct {
	Origin string `json:"origin"`
	Name   string `json:"name"` // hidden by parcel's
}

// ParcelExtra is exported because JSON cannot fill a pointer to an embedded type that is not.
type ParcelExtra struct{ Weight float32 }

type parcel struct {
	parcelBase
	*ParcelExtra
	Name    string `json:"name"`
	ID      int64  `json:"id"`
	Serial  uint64 `json:"serial,string"`
	Small   int8   `json:"small,omitempty"`
	Ratio   float64
	Flag    *bool
	Bytes   []byte
	Pair    [2]int16
	Tags    []string
	Counts  map[string]int
	ByID    map[int]string
	Sent    time.Time `json:"sent,omitzero"`
	Wait    time.Duration
	Address netip.Addr
	Raw     json.RawMessage `json:",omitempty"`
	Any     any
	Next    *parcel `json:"next,omitempty"`
	Secret  string  `json:"-"`
}

func parcels(depth int) *rapid.Generator[parcel] {
	return rapid.Custom(func(t *rapid.T) parcel {
		text := rapid.String()
		p := parcel{
			parcelBase: parcelBase{Origin: text.Draw(t, "origin")}, Name: text.Draw(t, "name"),
			ID: rapid.Int64().Draw(t, "id"), Serial: rapid.Uint64().Draw(t, "serial"), Small: rapid.Int8().Draw(t, "small"),
			Ratio: rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(t, "ratio"), Flag: rapid.Ptr(rapid.Bool(), true).Draw(t, "flag"),
			Bytes: rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), Pair: rapid.Make[[2]int16]().Draw(t, "pair"), Tags: rapid.SliceOf(text).Draw(t, "tags"),
			Counts: rapid.MapOf(text, rapid.Int()).Draw(t, "counts"), ByID: rapid.MapOf(rapid.Int(), text).Draw(t, "by ID"),
			Any: rapid.SampledFrom([]any{nil, 1.5, "<&>", []any{true, nil}, map[string]any{"a": 1e21}}).Draw(t, "any"),
		}
		if rapid.Bool().Draw(t, "full") {
			p.ParcelExtra = &ParcelExtra{rapid.Float32Range(-math.MaxFloat32, math.MaxFloat32).Draw(t, "weight")}
			p.Sent, p.Address, p.Raw = time.Unix(0, p.ID).UTC(), netip.MustParseAddr("192.0.2.1"), json.RawMessage(`{"a":[1,2]}`)
			if depth > 0 {
				p.Next = new(parcels(depth-1).Draw(t, "next"))
			}
		}
		return p
	})
}

// through pushes a value of one type and reads it as another.
func through[Out, In any](t *testing.T, c *ferry.Client, value In) (out Out, decoded bool) {
	ref := must(ferry.NewQueue[In](c, "q").Push(t.Context(), value))
	q := ferry.NewQueue[*Out](c, "q")
	if raw, ok := any(&out).(*[]byte); ok {
		*raw = must(ferry.NewQueue[[]byte](c, "q").Get(t.Context(), ref.ID)).Data
		return out, true
	}
	data := must(q.Get(t.Context(), ref.ID)).Data
	if data == nil {
		return out, false
	}
	return *data, true
}

// The default codec is a faster library than encoding/json, and must mean the same.
func TestTheDefaultCodecAgreesWithEncodingJSON(t *testing.T) {
	t.Parallel()
	c := open(t)
	check := func(payload []byte) {
		var want *parcel
		valid := json.Unmarshal(payload, &want) == nil && want != nil
		if got, decoded := through[parcel](t, c, payload); decoded != valid || valid && !reflect.DeepEqual(got, *want) {
			t.Errorf("%s\ndecodes (%v) as %+v\n   want (%v)    %+v", payload, decoded, got, valid, want)
		}
	}
	for seed := range 300 {
		value := parcels(2).Example(seed)
		payload, _ := through[[]byte](t, c, value)
		var got, want any
		if json.Unmarshal(payload, &got) != nil || json.Unmarshal(must(json.Marshal(value)), &want) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("encoded as %s\nwant       %s", payload, must(json.Marshal(value)))
		}
		check(payload)
	}
	for _, payload := range []string{
		``, `{`, `{"id":1`, `{"id":1}}`, `{"id":1} x`, `{"id":1,}`, `{"id":01}`, `{"id":-}`, `{"id":1.5}`, `{"id":1e3}`, `{"id":"1"}`, `{"id":null}`,
		`{"id":9223372036854775807}`, `{"id":9223372036854775808}`, `{"id":-9223372036854775809}`, `{"id":99999999999999999999}`,
		`{"serial":"18446744073709551616"}`, `{"serial":"-1"}`, `{"small":128}`, `{"Weight":1e39}`, `{"Ratio":1e999}`, `{"Ratio":1.}`,
		`{"ID":1,"NAME":"a","oRiGiN":"b","ratio":2}`, `{"id":1,"id":2}`, `{"\u0069d":1}`, `{"Secret":"a","-":"b"}`, " {\r\n\t\"id\" : 1 }\r\n",
		`{"name":"\ud83d\ude00 \ud83d \u0000 \/"}`, `{"name":"\x"}`, `{"name":"\u12"}`, "{\"name\":\"a\nb\"}", "{\"id\":1}\x00",
		`{"other":{"a":[1,"}",{"b":"\""}]},"id":1}`, `{"other":[1,,2],"id":1}`, `{"other":tru,"id":1}`,
		`{"Pair":[1,2,3]}`, `{"Pair":[1]}`, `{"Tags":[]}`, `{"Tags":null}`, `{"Bytes":"!"}`, `{"ByID":{"x":"a"}}`, `{"sent":"today"}`, `[]`, `1`,
	} {
		check([]byte(payload))
	}
}
