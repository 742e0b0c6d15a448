package web

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

// The flows take turns in one browser, since only the tab in front has the keyboard.
func TestInABrowser(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for name, flow := range map[string]func(*tab){
		"every page": everyPage, "live update": liveUpdate, "search": searchShowsAsItFinds, "errors": errorsShowAsTheyAreCounted,
		"bulk repair": bulkRepair, "one job": repairOneJob, "push form": pushForm, "settings": settingsForms, "keyboard": keyboard,
	} {
		t.Run(name, func(t *testing.T) { flow(newRigAt(t, redistest.URL(t), Options{}).newTab(browser)) })
	}
}

func everyPage(b *tab) {
	b.do(chromedp.EmulateViewport(375, 700))
	for _, path := range b.furnish() {
		b.open(path)
		if !strings.HasPrefix(path, "push") { // which has it only in a field
			b.sees("main", shown[:30])
		}
		b.await(`document.querySelectorAll('canvas').length === document.querySelectorAll('figure').length`)
		if b.eval(`document.querySelector('main img')`) != "null" {
			b.t.Errorf("%s has markup from a user", path)
		}
		if b.eval(`document.documentElement.scrollWidth > innerWidth`) != "false" {
			b.t.Errorf("%s is wider than a phone", path)
		}
	}
}

func liveUpdate(b *tab) {
	var down atomic.Bool
	handler := New(b.client, Options{})
	b.rig = b.serving(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	b.open("")
	b.sees("main", "No queues yet")
	b.push(q, numbered("%d", 1234)...)
	b.sees(".tile.ready", "1,234")
	b.sees(".alert", "1,234 jobs with no worker")
	b.click("Day")
	b.sees("output", "1,234 waiting")

	b.expected = "502"
	down.Store(true)
	b.sees("#live", "Stale")
	b.sees(".tile.ready", "1,234")
}

// stalled holds a page back once it has sent a text.
type stalled struct {
	http.ResponseWriter
	after  string
	resume <-chan struct{}
}

func (s stalled) Write(data []byte) (int, error) {
	n, err := s.ResponseWriter.Write(data)
	if bytes.Contains(data, []byte(s.after)) && http.NewResponseController(s.ResponseWriter).Flush() == nil {
		<-s.resume
	}
	return n, err
}

func (b *tab) stallAfter(text string) chan<- struct{} {
	handler, resume := New(b.client, Options{}), make(chan struct{})
	b.rig = b.serving(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(stalled{w, text, resume}, r)
	}))
	return resume
}

func errorsShowAsTheyAreCounted(b *tab) {
	b.bury(q, numbered("no user %d", causesStep+1)...)
	resume := b.stallAfter("and counting")
	defer close(resume)
	b.eval(`location = '` + b.url("errors?queue=q") + `'`)
	b.sees("h2", "the newest 2,000 of 2,001")
	b.click("Retry…") // buttons work meanwhile
	b.sees("dialog", "2,001 jobs match")
	resume <- struct{}{}
	b.sees("h2", "all 2,001")
}

func searchShowsAsItFinds(b *tab) {
	b.push(q, "hay", "first needle")
	later := admin.Target{Kind: admin.Queue, Name: "r"}
	b.push(later, "hay")
	resume := b.stallAfter("first needle")
	defer close(resume)

	b.open("jobs")
	b.press("/needle" + kb.Enter)
	b.sees("#found", "first needle")
	b.sees("#found", "Searching… 1 found among 2")
	b.push(later, "second needle") // the search has yet to look there
	resume <- struct{}{}
	b.sees("#found", "second needle")
	b.sees("#found", "2 shown, of 4 looked at. That is all.")
}

func bulkRepair(b *tab) {
	b.bury(q, append(numbered("timeout after %ds", 30), numbered("no user %d", 10)...)...)
	b.open("")
	b.sees(".alert", "40 dead jobs")
	b.click("q")
	b.sees("tr", "timeout after #")
	b.loaded()

	b.click("Delete…")
	b.sees("dialog", "Dry run: 30 jobs match")
	b.press(kb.Enter) // the focus is on Back
	b.await(`!document.querySelector('dialog').open`)
	b.click("Delete…")
	b.sees("dialog", "Dry run: 30 jobs match")
	b.press(kb.Escape)
	b.await(`!document.querySelector('dialog').open`)
	equal(b.t, b.stats(q).Dead, 40)

	b.click("Retry…")
	b.sees("#spread", "Start them")
	equal(b.t, b.stats(q).Dead, 40)
	b.eval(`document.querySelector('#spread select').value = '24h'`)
	b.click("Retry")
	b.sees("#toast", "Retried 30 jobs")
	stats := b.stats(q)
	equal(b.t, []int64{stats.Ready, stats.Delayed, stats.Dead}, []int64{1, 29, 10})

	b.open("jobs?queue=q&error=user+7")
	b.click("dead")
	b.sees("main [aria-current]", "dead")
	b.loaded()
	b.click("Delete all…")
	b.sees("dialog", "Dry run: 1 job matches")
	b.click("Delete all")
	b.sees("#toast", "Deleted 1 job.")
	equal(b.t, b.stats(q).Dead, 9)
}

func repairOneJob(b *tab) {
	head := must(b.admin.Push(b.ctx, q, admin.Message{Key: markup}, admin.Message{Key: markup}))[0]
	b.open("keys?queue=q")
	b.click("Free key…")
	b.sees("dialog", shown)
	b.click("Free key")
	b.sees("#toast", "Freed the key")
	equal(b.t, b.job(head.ID).State, ferry.Dead)

	b.open("job?queue=q&id=" + head.ID)
	b.click("Retry")
	b.sees("#toast", "Retried "+head.ID)
	equal(b.t, b.job(head.ID).State, ferry.Ready)
}

func pushForm(b *tab) {
	b.open("push")
	b.click("More options")
	for name, text := range map[string]string{"name": "q", "payload": "two\nlines", "delay": "soon", "key": "k & k", "header": "a=1\n\nb=2"} {
		b.fill(name, text)
	}
	b.expected = "400"
	b.click("Push")
	b.sees("#toast", `delay is "soon"`)
	b.fill("delay", "1h")
	b.click("Push")
	b.sees("#toast", "Pushed")
	jobs := as[admin.Page](b.call("GET jobs?queue=q&state=delayed", "")).Jobs
	equal(b.t, []any{len(jobs), jobs[0].Payload, jobs[0].Key, jobs[0].Headers}, []any{1, admin.Text("two\nlines"), "k & k", admin.Fields{"a": "1", "b": "2"}})

	b.open("push?topic=t")
	b.fill("payload", "news")
	b.click("Push")
	b.sees("#toast", "Pushed")
	equal(b.t, b.payloads(admin.Target{Kind: admin.Topic, Name: "t"}), []string{"news"})
}

func settingsForms(b *tab) {
	b.push(q, "x")
	b.open("settings?queue=q")
	b.fill("rate", "5")
	b.click("Save limits")
	b.sees("#toast", "Saved")
	equal(b.t, b.stats(q).Limits, admin.Limits{Rate: admin.Rate{Count: 5, Per: admin.Duration(time.Second)}})

	b.open("settings?queue=q")
	b.fill("rate", "") // its period is still filled in
	b.click("Save limits")
	b.sees("#toast", "Saved")
	equal(b.t, b.stats(q).Limits, admin.Limits{})

	file := filepath.Join(b.t.TempDir(), "jobs.jsonl")
	redistest.Must(b.t, os.WriteFile(file, []byte(`{"payload": "y"}`), 0o600))
	b.loaded()
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	b.click("Import")
	b.sees("#toast", "Imported 1 job")

	b.click("Delete queue…")
	b.sees("dialog", "It has 2 ready")
	b.click("Delete queue")
	b.sees("main", "No queues yet")
}

func keyboard(b *tab) {
	for _, name := range []string{"alpha", "beta", "betamax"} {
		b.push(admin.Target{Kind: admin.Queue, Name: name}, "x")
	}
	b.prefer("light")
	b.open("")
	b.press(kb.Tab)
	b.sees(":focus", "Skip to the content")

	const background = `getComputedStyle(document.documentElement).backgroundColor`
	light := b.eval(background)
	b.press("t")
	b.await(background + ` !== '` + light + `'`)

	b.press("/bet" + kb.Tab + "jj")
	b.sees(":focus", "betamax")
	b.push(admin.Target{Kind: admin.Queue, Name: "betamax"}, numbered("%d", 76)...)
	b.sees("#targets", "77") // an update keeps the filter and the focus
	b.press("k" + kb.Enter)
	b.sees("h1", "beta")
	b.loaded()
	equal(b.t, b.eval("location.search"), "?queue=beta")
	b.await(background + ` !== '` + light + `'`)
	b.press("w")
	b.sees("h1", "Workers")
}
