package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/ferryq/ferry/internal/store"
)

// Text is any bytes. In JSON it is a string if they are UTF-8, and otherwise {"base64": "..."}.
type Text string

// The JSON decoder would replace such bytes in silence.
var errNotUTF8 = errors.New(`it is not UTF-8; give other bytes as {"base64": "..."}`)

type binaryText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (t Text) MarshalJSON() ([]byte, error) {
	if !utf8.ValidString(string(t)) {
		return json.Marshal(binaryText{[]byte(t)})
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // the caller's encoder decides
	err := encoder.Encode(string(t))
	return out.Bytes(), err
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if !utf8.Valid(data) {
		return errNotUTF8
	}
	if json.Unmarshal(data, (*string)(t)) == nil {
		return nil
	}
	var binary binaryText
	if err := decodeStrictly(data, &binary); err != nil || binary.Base64 == nil {
		return fmt.Errorf(`%.40s is neither a string nor {"base64": "..."}`, data)
	}
	*t = Text(binary.Base64)
	return nil
}

// decodeStrictly refuses fields that into has no place for, and anything after the value.
func decodeStrictly(data []byte, into any) error {
	if !utf8.Valid(data) {
		return errNotUTF8
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("there is more after the JSON value")
	}
	return nil
}

// Fields are a job's headers, or the fields of a stream's entry. In JSON they are
// an object of [Text], or a list of [name, value] pairs if a name is not UTF-8.
type Fields map[string]string

// MarshalJSON implements [json.Marshaler].
func (f Fields) MarshalJSON() ([]byte, error) {
	object, pairs, named := map[string]Text{}, [][2]Text{}, true
	for _, name := range slices.Sorted(maps.Keys(f)) {
		object[name], pairs = Text(f[name]), append(pairs, [2]Text{Text(name), Text(f[name])})
		named = named && utf8.ValidString(name)
	}
	if named {
		return json.Marshal(object)
	}
	return json.Marshal(pairs)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (f *Fields) UnmarshalJSON(data []byte) error {
	var object map[string]Text
	var pairs [][2]Text
	var into any = &object
	if bytes.HasPrefix(data, []byte("[")) {
		into = &pairs
	}
	if err := json.Unmarshal(data, into); err != nil {
		return err
	}
	*f = Fields{}
	for name, value := range object {
		(*f)[name] = string(value)
	}
	for _, pair := range pairs {
		(*f)[string(pair[0])] = string(pair[1])
	}
	return nil
}

// inTurn returns names and values in turn.
func (f Fields) inTurn() []string {
	var flat []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		flat = append(flat, name, f[name])
	}
	return flat
}

// Duration is a span of time. In JSON it is a number of seconds; a string such as "1h30m" is read too.
type Duration time.Duration

// String is that of [time.Duration].
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalJSON implements [json.Marshaler].
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).Seconds()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	if json.Unmarshal(data, &seconds) == nil && math.Abs(seconds) < math.MaxInt64/1e9 {
		*d = Duration(math.Round(seconds * 1e9))
		return nil
	}
	var text string
	_ = json.Unmarshal(data, &text) // anything else stays empty, which is no duration either
	parsed, err := time.ParseDuration(text)
	if err != nil {
		return fmt.Errorf(`%.40s is neither a number of seconds nor a duration such as "1h30m"`, data)
	}
	*d = Duration(parsed)
	return nil
}

func (d Duration) span() int64 { return store.Span(time.Duration(d)) }

func durationOf(ms int64) Duration { return Duration(ms) * Duration(time.Millisecond) }

// instant is a time as a record holds it, where the zero time is none.
func instant(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return store.Instant(t)
}

func timeOf(ms int64) time.Time { return store.Time(ms).UTC() }
