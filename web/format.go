package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/safetext"
)

// maxShown is how much of a payload a page shows. The API has all of it.
const maxShown = 64 << 10

// formats are the templates' functions. All return plain strings, which the templates escape.
var formats = template.FuncMap{
	"link":    link,
	"api":     func(name string, t admin.Target, more ...string) string { return link(apiRoot[1:]+name, t, more...) },
	"label":   label,
	"kind":    kindOf,
	"command": command,
	"alerts":  alerts,
	"idle":    idle,
	"line":    func(text any) string { return safetext.Line(fmt.Sprint(text)) },
	"short":   func(n int, text any) string { return safetext.Short(fmt.Sprint(text), n) },
	"pretty":  pretty,
	"preview": preview,
	"number":  number,
	"rate":    rate,
	"percent": func(share float64) string { return rate(100*share) + "%" },
	"size":    func(bytes any) string { return size(reflect.ValueOf(bytes).Int()) },
	"span":    func(d admin.Duration) string { return span(time.Duration(d)) },
	"when":    when,
	"list":    func(items ...any) []any { return items },
}

func label(t admin.Target) string {
	if t.Group != "" {
		return safetext.Line(t.Name + " › " + t.Group)
	}
	return safetext.Line(t.Name)
}

func kindOf(t admin.Target) string {
	if t.Group != "" {
		return "group"
	}
	return string(t.Kind)
}

// idle reports whether jobs wait with no worker to take them.
func idle(s admin.Stats) bool { return s.HasJobs() && s.Ready > 0 && s.Workers == 0 && !s.Paused }

var plainWord = regexp.MustCompile(`^[\w@%+:,./][\w@%+=:,./-]*$`)

// quote makes a name one word for a POSIX shell. A name that cannot be shown as
// it is, or that would pass for a flag, is left for the reader to fill in.
func quote(name string) string {
	switch {
	case safetext.Line(name) != name || strings.HasPrefix(name, "-"):
		return "NAME"
	case plainWord.MatchString(name):
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// command returns the one that feeds a target, or that works on it.
func command(verb string, t admin.Target) string {
	name := quote(t.Name)
	switch {
	case verb == "work" && t.Kind == admin.Queue:
		return "ferry work " + name + " -- cat"
	case verb == "work" && t.Kind == admin.List:
		return "ferry work --list " + name + " -- cat"
	case verb == "work" && t.Group == "":
		return fmt.Sprintf("ferry work --%s %s --group billing -- cat", t.Kind, name)
	case verb == "work":
		return fmt.Sprintf("ferry work --%s %s --group %s -- cat", t.Kind, name, quote(t.Group))
	case t.Kind == admin.Queue:
		return "ferry push " + name + " hello"
	case t.Kind == admin.List && t.RPush:
		return "redis-cli RPUSH " + name + " hello"
	case t.Kind == admin.List:
		return "redis-cli LPUSH " + name + " hello"
	case t.Kind == admin.Topic:
		return "ferry publish " + name + " hello"
	}
	return "redis-cli XADD " + name + " '*' greeting hello"
}

func pretty(value any) string {
	text := fmt.Sprint(value)
	if len(text) > maxShown {
		return safetext.Block(text[:maxShown]) + "…"
	}
	var indented bytes.Buffer
	// Indents grow with the square of the depth, and nobody reads so deep.
	if strings.Count(text, "[")+strings.Count(text, "{") < 500 && json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	return safetext.Block(text)
}

func preview(job admin.Job) string {
	text := string(job.Payload)
	if job.Fields != nil {
		fields, _ := job.Fields.MarshalJSON() // it has only strings
		text = string(fields)
	}
	return safetext.Short(text, 200)
}

// number groups a count's digits in threes.
func number(count any) string {
	digits := fmt.Sprint(count)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func rate(r float64) string {
	switch {
	case r == 0 || r >= 10:
		return number(int64(r + 0.5))
	case r < 0.1:
		return "<0.1"
	}
	return strconv.FormatFloat(r, 'f', 1, 64)
}

func size(bytes int64) string {
	if bytes < 0 {
		return "unknown"
	}
	amount, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB"}
	for amount >= 1024 && len(units) > 1 {
		amount, units = amount/1024, units[1:]
	}
	return strings.TrimSuffix(rate(amount), ".0") + " " + units[0]
}

// span gives a duration in its two largest units.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, big, little string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/large, big, rest, little)
		}
		return fmt.Sprintf("%d%s", d/large, big)
	}
	switch {
	case d >= day:
		return two(day, time.Hour, "d", "h")
	case d >= time.Hour:
		return two(time.Hour, time.Minute, "h", "m")
	case d >= time.Minute:
		return two(time.Minute, time.Second, "m", "s")
	case d >= time.Second:
		return d.Truncate(time.Second).String()
	}
	return d.Truncate(time.Millisecond).String()
}

func when(t time.Time) string {
	switch d := time.Until(t).Truncate(time.Second); {
	case d > 0:
		return "in " + span(d)
	case d < 0:
		return span(-d) + " ago"
	}
	return "now"
}
