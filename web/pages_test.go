package web

import (
	"context"
	"errors"
	"html"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

// markup would end an attribute, run a script, clear a terminal and turn text around. shown is how it must read.
const (
	markup = `"'><img src=x onerror=alert(1)></script>&amp;{{.}}` + "\x1b[2J\u202e"
	shown  = `"'><img src=x onerror=alert(1)></script>&amp;{{.}}\x1b[2J\u202e`
)

// furnish makes one of everything, with markup wherever a user chooses the text.
// It returns an address for each page, and for each kind of target.
func (r *rig) furnish() (paths []string) {
	queue, list := admin.Target{Kind: admin.Queue, Name: markup}, admin.Target{Kind: admin.List, Name: r.prefix + markup}
	topic, stream := admin.Target{Kind: admin.Topic, Name: markup}, admin.Target{Kind: admin.Stream, Name: r.prefix + "s" + markup}
	group := admin.Target{Kind: admin.Topic, Name: markup, Group: markup}
	marked := admin.Message{Payload: markup, Key: markup, RateKey: markup, Headers: admin.Fields{markup: markup}}

	dead := r.bury(queue, markup)[0]
	held := must(r.admin.Push(r.ctx, queue, marked, marked, admin.Message{Delay: admin.Duration(time.Hour), Unique: markup}))[0]
	r.push(list, markup)
	r.push(topic, markup)
	entry := must(r.admin.Push(r.ctx, stream, admin.Message{Fields: admin.Fields{markup: markup}}))[0]
	redistest.Must(r.t, errors.Join(
		r.admin.Seek(r.ctx, group, "oldest"),
		r.admin.SetSchedule(r.ctx, admin.Schedule{Target: queue, Name: markup, Cron: "0 0 29 2 *", Job: marked}),
	))

	r.background(func(ctx context.Context) error {
		return ferry.NewQueue[string](r.client, markup).Work(ctx, func(run context.Context, job *ferry.Job[string]) error {
			_ = job.SaveProgress(context.WithoutCancel(run), ferry.Progress{Done: 1, Total: 2, Note: markup})
			<-ctx.Done()
			return nil
		}, ferry.Timeout(time.Millisecond), ferry.Lease(3*time.Second))
	})
	redistest.Eventually(r.t, "the handler is stuck", func() bool { return r.stats(queue).Stuck > 0 })
	worker := must(r.admin.Workers(r.ctx))[0]

	return []string{
		"", "workers", "schedules", link("push", queue), link("jobs", admin.Target{}, "payload", markup),
		link("target", queue), link("jobs", queue), link("errors", queue), link("keys", queue), link("settings", queue),
		link("job", queue, "id", dead.ID), link("job", queue, "id", held.ID), link("job", stream, "id", entry.ID),
		link("worker", queue, "id", worker.ID), link("schedule", queue, "schedule", markup),
		link("jobs", list), link("target", topic), link("settings", group), "doctor",
	}
}

var hrefs = regexp.MustCompile(`(?:href|src)="([^"#][^"]*)"`)

// crawl follows every link from the overview, and returns the pages by address.
func (r *rig) crawl() map[string]string {
	pages := map[string]string{}
	for todo := []string{"./"}; len(todo) > 0; todo = todo[1:] {
		if _, seen := pages[todo[0]]; seen {
			continue
		}
		got := r.fetch("GET "+strings.TrimPrefix(todo[0], "./"), "")
		if got.status != http.StatusOK {
			r.t.Errorf("the link %s gives %d", todo[0], got.status)
		}
		if pages[todo[0]] = ""; strings.HasPrefix(got.header.Get("Content-Type"), "text/html") {
			pages[todo[0]] = got.body
			for _, match := range hrefs.FindAllStringSubmatch(got.body, -1) {
				todo = append(todo, html.UnescapeString(match[1]))
			}
		}
	}
	maps.DeleteFunc(pages, func(_, body string) bool { return body == "" })
	return pages
}

func TestEveryLinkWorksAndMarkupStaysText(t *testing.T) {
	r := newRig(t)
	r.furnish()
	unvisited := new(dashboard).pages()
	for path, body := range r.crawl() {
		name, _, _ := strings.Cut(path, "?")
		delete(unvisited, strings.Replace(name, "./", "overview", 1))
		contains(t, body, "</html>")
		if strings.Contains(body, "<img src=x") || strings.Contains(body, "ZgotmplZ") {
			t.Errorf("%s has markup or a link that was dropped", path)
		}
		// A form's value must come back as it was, and is never shown as part of a page.
		if text := regexp.MustCompile(`value="[^"]*"`).ReplaceAllString(body, ""); strings.ContainsAny(text, "\x1b\u202e") {
			t.Errorf("%s has control characters", path)
		}
	}
	equal(t, slices.Collect(maps.Keys(unvisited)), nil)
}

func TestReadOnlyPagesOfferNoChange(t *testing.T) {
	t.Parallel()
	r := newRigAt(t, redistest.URL(t), Options{ReadOnly: true})
	for _, path := range r.furnish() {
		body := r.fetch("GET "+path, "").body
		if contains(t, body, "read-only"); strings.Contains(body, "data-call") {
			t.Errorf("%s has a button that changes something", path)
		}
	}
}

func TestEmptyPagesShowTheNextCommand(t *testing.T) {
	r := newRig(t)
	contains(t, r.fetch("GET ", "").body, "ferry push emails hello")
	contains(t, r.fetch("GET workers", "").body, "ferry work emails")
	contains(t, r.fetch("GET schedules", "").body, "ferry schedule add")
	r.push(admin.Target{Kind: admin.Queue, Name: "it's $HOME"}, "x")
	contains(t, html.UnescapeString(r.fetch("GET target?queue=it%27s+$HOME", "").body), `ferry work 'it'\''s $HOME' -- cat`)
}

func TestBadAddressesAreExplained(t *testing.T) {
	r := newRig(t)
	r.push(q, "x")
	for path, want := range map[string]answer{
		"target":                  {status: 400, body: "name the target"},
		"target?queue=typo":       {status: 404, body: "typo"},
		"job?queue=q&id=gone":     {status: 404, body: "leaves no record"},
		"worker?queue=q&id=gone":  {status: 404, body: "may have stopped"},
		"jobs?queue=q&since=noon": {status: 400, body: "an age such as 1h"},
		"jobs?queue=q&state=ded":  {status: 200, body: "The search stopped"},
	} {
		got := r.fetch("GET "+path, "")
		equal(t, got.status, want.status)
		contains(t, got.body, want.body, "</html>")
	}
}

func TestSearchPagesThroughEveryQueue(t *testing.T) {
	r := newRig(t)
	want := numbered("needle-%03d", 130)
	r.push(q, append(numbered("hay %d", 500), want[:70]...)...)
	r.push(admin.Target{Kind: admin.Queue, Name: "r"}, want[70:]...)
	var got []string
	for next := []string{"", "jobs?payload=needle"}; next != nil; {
		body := r.fetch("GET "+html.UnescapeString(next[1]), "").body
		got = append(got, regexp.MustCompile(`needle-\d+`).FindAllString(body, -1)...)
		next = regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(body)
	}
	equal(t, got, want)
}

func TestFormats(t *testing.T) {
	equal(t, []string{number(0), number(999), number(1000), number(-123456), number(1234567)}, []string{"0", "999", "1,000", "-123,456", "1,234,567"})
	equal(t, []string{rate(0), rate(0.01), rate(2.54), rate(1234.5)}, []string{"0", "<0.1", "2.5", "1,235"})
	equal(t, []string{size(-1), size(5), size(1536), size(16 << 20)}, []string{"unknown", "5 B", "1.5 KiB", "16 MiB"})
	equal(t, []string{span(0), span(1500 * time.Millisecond), span(time.Hour), span(49 * time.Hour)}, []string{"0s", "1s", "1h", "2d 1h"})
	equal(t, []string{quote("a.b"), quote("a b"), quote("-rf"), quote("a\nb")}, []string{"a.b", "'a b'", "NAME", "NAME"})
	equal(t, pretty(`{"id":9007199254740993}`), "{\n  \"id\": 9007199254740993\n}")
}
