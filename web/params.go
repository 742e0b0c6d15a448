package web

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// params reads a request's query, and keeps the first fault that it finds.
type params struct {
	request *http.Request
	values  url.Values
	err     error

	asked     []string
	room      [16]string // for asked, which then costs a push no allocation
	takesBody bool
}

func newParams(r *http.Request) *params {
	values, err := url.ParseQuery(r.URL.RawQuery)
	p := &params{request: r, values: values}
	p.asked = p.room[:0]
	if err != nil {
		p.fail("the query: %v", err)
	}
	return p
}

func (p *params) fail(format string, args ...any) { p.err = cmp.Or(p.err, invalid(format, args...)) }

// finish refuses whatever was sent and not read. A misspelt, empty or misplaced
// filter must not pass for no filter, and match every job.
func (p *params) finish() error {
	for name, values := range p.values {
		if !slices.Contains(p.asked, name) {
			return invalid("there is no parameter %q; this call takes: %s", name, strings.Join(p.asked, ", "))
		} else if values[0] == "" {
			return invalid("the parameter %s is empty", name)
		}
	}
	if !p.takesBody && p.request.ContentLength != 0 {
		return invalid("this call takes no body; put its parameters in the query")
	}
	return p.err
}

func (p *params) list(name string) []string {
	p.asked = append(p.asked, name)
	return p.values[name]
}

func (p *params) text(name string) string {
	values := p.list(name)
	if len(values) == 0 {
		return ""
	} else if len(values) > 1 {
		p.fail("the parameter %s is given twice", name)
	}
	return values[0]
}

func (p *params) required(name string) string {
	value := p.text(name)
	if value == "" {
		p.fail("the parameter %s is missing", name)
	}
	return value
}

func parsed[T any](p *params, name, want string, parse func(string) (T, error)) (value T) {
	text := p.text(name)
	if text == "" {
		return value
	}
	value, err := parse(strings.TrimSpace(text))
	if err != nil {
		p.fail("%s is %.40q, and must be %s", name, text, want)
	}
	return value
}

func (p *params) number(name string) int { return parsed(p, name, "a whole number", strconv.Atoi) }
func (p *params) flag(name string) bool  { return parsed(p, name, "true or false", strconv.ParseBool) }

func (p *params) duration(name string) admin.Duration {
	return parsed(p, name, "seconds, or a duration such as 1h30m", func(text string) (d admin.Duration, err error) {
		if _, err := strconv.ParseFloat(text, 64); err != nil {
			text = strconv.Quote(text)
		}
		err = d.UnmarshalJSON([]byte(text))
		return d, err
	})
}

func (p *params) time(name string) time.Time {
	return parsed(p, name, "a time such as 2030-01-02T15:04:05Z", parseTime)
}

func (p *params) past(name string) time.Time {
	return parsed(p, name, "a time such as 2030-01-02T15:04:05Z, or an age such as 1h", func(text string) (time.Time, error) {
		if age, err := time.ParseDuration(text); err == nil {
			return time.Now().Add(-age.Abs()), nil
		}
		return parseTime(text)
	})
}

// parseTime takes a space for the plus of an offset, which is what it becomes if it is not escaped.
func parseTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
}

func (p *params) body() []byte {
	p.takesBody = true
	body, err := readBody(p.request)
	if err != nil {
		p.err = cmp.Or(p.err, bodyError(err))
	}
	return body
}

// maxBody fits the largest payload in base64, with its options.
const maxBody = 24 << 20

func readBody(r *http.Request) ([]byte, error) {
	switch n := r.ContentLength; {
	case n > maxBody:
		return nil, &http.MaxBytesError{Limit: maxBody}
	case n < 0 || n > 64<<10: // more memory is not set aside on a client's word
		return io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	}
	body := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	return body, err
}

var (
	allKinds  = []admin.Kind{admin.Queue, admin.List, admin.Topic, admin.Stream}
	pushKinds = allKinds[:2]
	logKinds  = allKinds[2:]
)

// named reads a name that is given under its kind, as in queue=emails. There may be none.
func (p *params) named(kinds []admin.Kind) (t admin.Target) {
	for _, kind := range kinds {
		if name := p.text(string(kind)); name != "" && t.Name != "" {
			p.fail("give a %s or a %s, not both", t.Kind, kind)
		} else if name != "" {
			t.Kind, t.Name = kind, name
		}
	}
	return t
}

// scope reads a target or a group, or none.
func (p *params) scope() admin.Target {
	t := p.named(allKinds)
	if t.Group = p.text("group"); t.Group != "" && t.Name == "" {
		p.fail("a group needs its topic or stream")
	}
	return t
}

func (p *params) target() admin.Target { return p.needed(p.scope(), allKinds) }

func (p *params) targetOf(kinds []admin.Kind) admin.Target { return p.needed(p.named(kinds), kinds) }

func (p *params) needed(t admin.Target, kinds []admin.Kind) admin.Target {
	if t.Name == "" {
		p.fail("name the target as %s=NAME, or under another of %v", kinds[0], kinds)
	}
	return t
}

func (p *params) filter() admin.Filter {
	return admin.Filter{
		State: ferry.State(p.text("state")), ID: p.text("id"), Key: p.text("key"), Worker: p.text("worker"),
		Error: p.text("error"), Payload: p.text("payload"), Cause: p.text("cause"), Since: p.past("since"), Until: p.past("until"),
	}
}

// link returns a relative address for a target, with more names and values in turn. Empty values are left out.
func link(path string, t admin.Target, more ...string) string {
	var out strings.Builder
	out.WriteString(path)
	separator := "?"
	for pair := range slices.Chunk(append([]string{string(t.Kind), t.Name, "group", t.Group}, more...), 2) {
		if pair[1] != "" {
			out.WriteString(separator + pair[0] + "=" + url.QueryEscape(pair[1]))
			separator = "&"
		}
	}
	return out.String()
}
