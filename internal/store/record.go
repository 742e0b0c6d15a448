package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-json"
)

// Limits on what a record holds.
const (
	MaxPriority = 1000
	maxLabel    = 256
	maxError    = 2048
	// Times must stay below one step of priority in a score.
	maxTime = 1<<42 - 1
)

// Record is what Redis knows of a job besides its body. It is also the form of
// a push's options and of the changes that an outcome makes. Times are Unix
// milliseconds and spans are milliseconds; zero means none.
type Record struct {
	Pushed   int64  `json:"pushed,omitempty"`
	Priority int    `json:"priority,omitempty"`
	Key      string `json:"key,omitempty"`
	Unique   string `json:"unique,omitempty"`
	Rate     string `json:"rate,omitempty"`
	// Sorted is set once the key rule has been applied.
	Sorted  bool  `json:"sorted,omitempty"`
	Expires int64 `json:"expires,omitempty"`
	// Keep is how long the record and result stay after the job ends; History keeps the body too.
	Keep    int64 `json:"keep,omitempty"`
	History bool  `json:"history,omitempty"`

	// Attempt counts the failed attempts, Crashes the crashes that the job was held in, and Lone those when it ran alone.
	Attempt int    `json:"attempt,omitempty"`
	Crashes int    `json:"crashes,omitempty"`
	Lone    int    `json:"lone,omitempty"`
	Error   string `json:"error,omitempty"`
	// State and Ended are set once the job is dead or finished.
	State State `json:"state,omitempty"`
	Ended int64 `json:"ended,omitempty"`

	// These are acted on when the job is taken in, and not kept.
	Delay    int64 `json:"delay,omitempty"`
	At       int64 `json:"at,omitempty"`
	Window   int64 `json:"window,omitempty"`
	Ends     int64 `json:"ends,omitempty"`
	Expire   int64 `json:"expire,omitempty"`
	Debounce bool  `json:"debounce,omitempty"`
}

// State is where a job is in its life.
type State string

// The states. A job in one of the last five has ended, and is seen only if it is kept.
const (
	Ready     State = "ready"
	Delayed   State = "delayed"
	Active    State = "active"
	Dead      State = "dead"
	Done      State = "done"
	Cancelled State = "cancelled"
	Expired   State = "expired"
	Discarded State = "discarded"
	Skipped   State = "skipped"
)

// Ended reports whether a job in this state will not run again by itself.
func (s State) Ended() bool { return s != Ready && s != Delayed && s != Active }

// Check refuses options that cannot be stored.
func (r *Record) Check() error {
	if r.Priority < -MaxPriority || r.Priority > MaxPriority {
		return fmt.Errorf("%w: the priority is %d, and must be from %d to %d", ErrInvalid, r.Priority, -MaxPriority, MaxPriority)
	}
	if max(r.At, r.Ends, r.Pushed, r.Expires, r.Ended) > maxTime || max(r.Delay, r.Window, r.Expire, r.Keep) > Span(maxSpan) {
		return fmt.Errorf("%w: a time is more than 50 years away", ErrInvalid)
	}
	if int64(max(r.Attempt, r.Crashes)) > maxCount {
		return fmt.Errorf("%w: a count of attempts or crashes is over %d", ErrInvalid, maxCount)
	}
	return nil
}

const maxSpan = 50 * 365 * 24 * time.Hour

// Span is a duration as a Record holds it, rounded up.
func Span(d time.Duration) int64 { return max(0, millis(d)) }

// Instant is a time as a Record holds it, rounded up.
func Instant(t time.Time) int64 { return max(1, t.Add(time.Millisecond-1).UnixMilli()) }

// Time undoes Instant, and gives the zero time for none.
func Time(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

func (r Record) encode() string {
	r.Key, r.Unique, r.Rate = Label(r.Key), Label(r.Unique), Label(r.Rate)
	r.Error = ErrorText(r.Error)
	return marshal(r)
}

// marshal is for Ferry's own types, which always encode.
func marshal(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func parseRecord(data string) (r Record, err error) {
	err = unmarshal(data, &r)
	return r, err
}

func unmarshal(data string, v any) error {
	if err := json.Unmarshal([]byte(data), v); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// Label is a key, unique value or rate key as it is stored. One that is long,
// or is not text, is replaced by its start and a digest, so none is refused.
func Label(s string) string {
	if len(s) <= maxLabel && utf8.ValidString(s) {
		return s
	}
	sum := sha256.Sum256([]byte(s))
	return shorten(s, 64) + "#" + hex.EncodeToString(sum[:16])
}

// ErrorText is an error's text as it is stored and logged.
func ErrorText(s string) string { return shorten(s, maxError) }

// shorten returns valid UTF-8 of at most limit bytes.
func shorten(s string, limit int) string {
	s = strings.ToValidUTF8(s[:min(len(s), 2*limit)], "\uFFFD")
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len("…")], "") + "…"
}
