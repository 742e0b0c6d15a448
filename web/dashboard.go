package web

import (
	"bufio"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/bridge"
)

//go:embed assets templates
var files embed.FS

// pageTime bounds a page's calls to Redis, so that an outage is told and not waited out.
const pageTime = 5 * time.Second

// dashboard only reads. Its buttons and forms call the API.
type dashboard struct {
	admin  *admin.Admin
	assets string // a path that changes with the files, so they can be cached for good
	layout *template.Template
}

// A page gathers what its template shows.
type page func(context.Context, *view) error

// view is one request for a page, and its template's data.
type view struct {
	*params
	// send passes on what is written so far.
	send func()

	Page, Title string
	// Live pages refresh themselves.
	Live   bool
	Target admin.Target
	Stats  admin.Stats
	Data   any
}

// Asked returns a parameter as it was typed.
func (v *view) Asked(name string) string { return v.values.Get(name) }

func newDashboard(client *ferry.Client, options Options) *dashboard {
	d := &dashboard{admin: admin.New(client), assets: "assets/" + assetsDigest() + "/"}
	d.layout = template.Must(template.New("layout.html").Funcs(formats).Funcs(template.FuncMap{
		"asset":    func(name string) string { return d.assets + name },
		"server":   bridge.Store(client).Address,
		"writable": func() bool { return !options.ReadOnly },
	}).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	return d
}

func assetsDigest() string {
	digest := sha256.New()
	names, _ := fs.Glob(files, "assets/*") // embedded files cannot fail
	for _, name := range names {
		content, _ := files.ReadFile(name)
		digest.Write(content)
	}
	return hex.EncodeToString(digest.Sum(nil)[:4])
}

// Every page is one step from the root and takes its names in the query, so one
// relative link works from them all, for any name, under any prefix.
func (d *dashboard) pages() map[string]page {
	return map[string]page{
		"overview": d.overview, "target": d.target, "settings": d.settings, "push": d.push, "doctor": d.doctor,
		"jobs": d.jobs, "job": d.job, "errors": d.errors, "keys": d.keys,
		"workers": d.workers, "worker": d.worker, "schedules": d.schedules, "schedule": d.schedule,
	}
}

func (d *dashboard) route(mux *http.ServeMux) {
	problem := d.template("problem")
	for name, gather := range d.pages() {
		path := name
		if name == "overview" {
			path = "{$}"
		}
		mux.Handle("GET /"+path, render(name, gather, d.template(name), problem))
	}
	mux.HandleFunc("GET /"+d.assets+"{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
		http.ServeFileFS(w, r, files, "assets/"+r.PathValue("name"))
	})
}

func (d *dashboard) template(name string) *template.Template {
	return template.Must(template.Must(d.layout.Clone()).ParseFS(files, "templates/"+name+".html"))
}

func render(name string, gather page, good, bad *template.Template) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		out := bufio.NewWriterSize(&trickle{w: w}, 64<<10)
		v := &view{params: newParams(r), Page: name, send: func() { _ = out.Flush() }} // a client that has gone ends the context
		defer v.send()
		ctx, cancel := context.WithTimeout(r.Context(), pageTime)
		defer cancel()

		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		chosen := good
		if err := gather(ctx, v); err != nil {
			failure := explain(err)
			v.Title, v.Data, v.Live, chosen = http.StatusText(failure.Status), failure, false, bad
			if failure.Status == http.StatusServiceUnavailable {
				v.Title = "Cannot reach Redis"
			}
			w.WriteHeader(failure.Status)
		}
		if err := chosen.Execute(out, v); err != nil {
			fmt.Fprintf(out, "This page broke off: %s", template.HTMLEscapeString(err.Error()))
		}
	}
}

// open resolves a page's target, and counts its jobs.
func (d *dashboard) open(ctx context.Context, v *view, t admin.Target) error {
	if v.err != nil {
		return v.err
	}
	t, err := d.admin.Resolve(ctx, t)
	if err != nil {
		return err
	}
	stats, err := d.admin.Stats(ctx, t)
	if err == nil {
		v.Target, v.Title, v.Stats = t, label(t), stats[0]
	}
	return err
}
