package web

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferryq/ferry/internal/redistest"
)

// startBrowser runs headless Chromium until the test ends. chromedp turns its
// background networking off, and its sandbox too if this is root.
func startBrowser(t *testing.T) context.Context {
	for _, name := range []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable",
		"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
		t.Cleanup(release)
		browser, quit := chromedp.NewContext(allocator)
		t.Cleanup(quit)
		redistest.Must(t, chromedp.Do(browser))
		return browser
	}
	t.Fatal("these tests need Chromium or Chrome; scripts/test installs one")
	return nil
}

// tab shows a rig's dashboard. Anything in its console fails the test, which
// covers script errors, missing files and breaches of the content security policy.
type tab struct {
	*rig
	page context.Context
	// expected is part of the one console message that the test provokes.
	expected string
}

func (r *rig) newTab(browser context.Context) *tab {
	page, closeTab := chromedp.NewContext(browser)
	redistest.Must(r.t, chromedp.Do(page))
	page, stop := context.WithTimeout(page, 3*time.Minute)
	b, console := &tab{rig: r, page: page}, chromedp.Console(page)
	var messages []string
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range console {
			if err == nil {
				messages = append(messages, fmt.Sprint(message, " at ", message.URL))
			}
		}
	})
	r.t.Cleanup(func() {
		stop()
		closeTab()
		listening.Wait()
		for _, message := range messages {
			if b.expected == "" || !strings.Contains(message, b.expected) {
				r.t.Error("the console has", message)
			}
		}
	})
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	redistest.Must(b.t, chromedp.Do(b.page, steps...))
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url(path)))
	b.loaded()
}

func (b *tab) loaded() {
	b.t.Helper()
	b.await(`document.readyState === 'complete'`)
}

func (b *tab) prefer(scheme string) {
	must(chromedp.Call(b.page, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

func (b *tab) eval(script string) string {
	return must(chromedp.Run(b.page, chromedp.Evaluate[string]("String("+script+")")))
}

// await outlasts a change of page, during which a script cannot run.
func (b *tab) await(script string) {
	b.t.Helper()
	if err := redistest.Await(script, func() bool {
		holds, _ := chromedp.Run(b.page, chromedp.Evaluate[bool]("Boolean("+script+")"))
		return holds
	}); err != nil {
		b.t.Fatalf("%v; %s shows:\n%s", err, b.eval("location"), b.eval("document.body.innerText"))
	}
}

// sees waits until what a selector picks is visible, and has the text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.innerText.includes(%q))`, selector, text))
}

// click presses the first visible link or button that has the text, once it is enabled.
func (b *tab) click(text string) {
	b.t.Helper()
	b.await(`document.querySelector('#dismiss').onclick`) // the scripts have run
	b.await(fmt.Sprintf(`[...(document.querySelector('dialog[open]') ?? document.querySelector('main')).querySelectorAll('a, button, summary')]
		.some(e => e.checkVisibility() && !e.disabled && e.innerText.includes(%q) && !e.click())`, text))
}

func (b *tab) fill(name, text string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`document.querySelector('[name=%s]').value = %q`, name, text))
}

// press sends each key with its text, as a keyboard does, so that a shortcut can keep it from being typed.
func (b *tab) press(keys string) {
	for _, r := range keys {
		key := kb.Keys[r]
		event := input.DispatchKeyEventParams{Key: key.Key, Code: key.Code, Text: key.Text, WindowsVirtualKeyCode: key.Windows}
		for _, event.Type = range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
			must(chromedp.Call(b.page, input.DispatchKeyEvent, event))
		}
	}
}
