package cli

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// value is a flag that a function parses.
type value[T any] struct {
	into  *T
	parse func(string) (T, error)
	text  string
}

func (v *value[T]) String() string { return v.text }
func (v *value[T]) Type() string   { return "value" }

func (v *value[T]) Set(text string) (err error) {
	v.text = text
	*v.into, err = v.parse(text)
	return err
}

// parsed defines a flag. Unless initial is empty, it is parsed as the default.
func parsed[T any](flags *pflag.FlagSet, into *T, parse func(string) (T, error), name, initial, help string) {
	v := &value[T]{into: into, parse: parse}
	if initial != "" {
		_ = v.Set(initial) // a constant
	}
	flags.Var(v, name, help)
}

var wholeDays = regexp.MustCompile(`^(\d{1,4})d`)

// parseDuration reads Go's form, with days allowed in front.
func parseDuration(text string) (time.Duration, error) {
	if match := wholeDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		text = strconv.Itoa(24*days) + "h" + text[len(match[0]):]
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("want a duration such as 500ms, 30s, 1h30m or 7d")
	}
	return d, nil
}

// parseSpan is parseDuration for flags where zero would pass for none.
func parseSpan(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("want a duration above zero")
	}
	return d, err
}

// parseCount reads decimal, where pflag would take 010 for octal.
func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, errors.New("want a whole number, 0 or more")
	}
	return n, nil
}

func parsePositive(text string) (int, error) {
	n, err := parseCount(text)
	if err != nil || n == 0 {
		return 0, errors.New("want a whole number, 1 or more")
	}
	return n, nil
}

// parseTime takes a time without a zone for local.
func parseTime(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("want a time such as 2030-01-31T09:00:00Z, or '2030-01-31 09:00' in the local zone")
}

// parsePast reads a time, or how long ago it was.
func parsePast(text string) (time.Time, error) {
	if ago, err := parseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	if t, err := parseTime(text); err == nil {
		return t, nil
	}
	return time.Time{}, errors.New("want how long ago, such as 2h, or a time such as 2030-01-31T09:00:00Z")
}

const positionHelp = "oldest, latest, the ID before it, a time, or how long ago"

var entryID = regexp.MustCompile(`^\d+-\d+$`)

// position is a place in a topic or a stream, as package ferry and as package admin take it.
type position struct {
	ferry.Position
	text string
}

var oldest, latest = position{ferry.Oldest, "oldest"}, position{ferry.Latest, "latest"}

func parsePosition(text string) (position, error) {
	switch {
	case text == "oldest", text == "0":
		return oldest, nil
	case text == "latest", text == "$":
		return latest, nil
	case entryID.MatchString(text):
		return position{ferry.AfterID(text), text}, nil
	}
	t, err := parsePast(text)
	if err != nil {
		return position{}, errors.New("want " + positionHelp)
	}
	return position{ferry.Since(t), t.Format(time.RFC3339Nano)}, nil
}

// parseRate reads 10/s, 600/m or 5/30s. 0 is no limit.
func parseRate(text string) (admin.Rate, error) {
	if text == "0" {
		return admin.Rate{}, nil
	}
	count, per, _ := strings.Cut(text, "/")
	n, err := parsePositive(count)
	if strings.IndexFunc(per, unicode.IsLetter) == 0 {
		per = "1" + per
	}
	span, spanErr := parseSpan(per)
	if err != nil || spanErr != nil {
		return admin.Rate{}, errors.New("want a rate such as 10/s, 600/m or 5/30s, or 0 for none")
	}
	return admin.Rate{Count: n, Per: admin.Duration(span)}, nil
}
