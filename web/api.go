package web

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

const apiRoot = "/api/v1/"

//go:embed openapi.yaml
var openAPI []byte

// api turns requests into calls of package admin.
type api struct {
	client *ferry.Client
	admin  *admin.Admin
}

// An endpoint reads its parameters and returns what to do, which is done only
// if they are all good. The result is sent as JSON, unless it is a feed.
type (
	endpoint func(*params) action
	action   func(context.Context) (any, error)
)

// A feed writes JSON Lines as it works.
type feed func(io.Writer) error

// endpoints has every call. openapi.yaml describes each.
func (a *api) endpoints() map[string]endpoint {
	return map[string]endpoint{
		"POST push":         a.push(pushKinds, oneMessage),
		"POST push-many":    a.push(pushKinds, manyMessages),
		"POST publish":      a.push(logKinds, oneMessage),
		"POST publish-many": a.push(logKinds, manyMessages),
		"POST broadcast":    a.broadcast,

		"GET job":       a.job,
		"GET jobs":      a.jobs,
		"GET causes":    a.causes,
		"GET keys":      a.keys,
		"GET stats":     listing(a, a.admin.Stats),
		"GET workers":   listing(a, a.admin.Workers),
		"GET schedules": listing(a, a.admin.Schedules),
		"GET history":   a.history,
		"GET doctor":    a.doctor,
		"GET export":    a.export,

		"POST retry":       a.act(admin.Retry),
		"POST cancel":      a.act(admin.Cancel),
		"POST delete":      a.act(admin.Delete),
		"POST retry-all":   a.actAll(admin.Retry),
		"POST cancel-all":  a.actAll(admin.Cancel),
		"POST delete-all":  a.actAll(admin.Delete),
		"POST free-key":    a.freeKey,
		"POST import":      a.importJobs,
		"POST import-list": a.importList,
		"POST export-list": a.exportList,

		"POST pause":      a.pause(true),
		"POST resume":     a.pause(false),
		"POST set-limits": a.setLimits,
		"POST set-window": a.setWindow,
		"POST seek":       a.seek,
		"POST clear-rule": a.clearRule,
		"POST destroy":    a.destroy,

		"POST set-schedule":    a.setSchedule,
		"POST run-schedule":    a.runSchedule,
		"POST pause-schedule":  a.pauseSchedule(true),
		"POST resume-schedule": a.pauseSchedule(false),
		"POST remove-schedule": a.removeSchedule,
	}
}

func (a *api) route(mux *http.ServeMux) {
	methods := map[string]string{}
	for pattern, e := range a.endpoints() {
		method, name, _ := strings.Cut(pattern, " ")
		mux.Handle(method+" "+apiRoot+name, e)
		methods[apiRoot+name] = method
	}
	mux.HandleFunc("GET "+apiRoot+"openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8") // which a browser shows
		_, _ = w.Write(openAPI)
	})
	mux.HandleFunc(apiRoot, func(w http.ResponseWriter, r *http.Request) {
		if method, known := methods[r.URL.Path]; known {
			w.Header().Set("Allow", method)
			refuse(w, r, &problem{Status: http.StatusMethodNotAllowed, Code: "wrong_method", Message: "this call takes " + method})
			return
		}
		refuse(w, r, &problem{Status: http.StatusNotFound, Code: "not_found", Message: "there is no such call; api/v1/openapi.yaml lists them"})
	})
}

func refuse(w http.ResponseWriter, r *http.Request, p *problem) {
	if strings.HasPrefix(r.URL.Path, apiRoot) {
		writeJSON(w, p.Status, p)
	} else {
		http.Error(w, p.Message, p.Status)
	}
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p, start := newParams(r), time.Now()
	act := e(p)
	var result any
	err := p.finish()
	if err == nil {
		if r.ProtoMajor > 1 { // only HTTP/1 lets a deadline that has passed be set anew
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		}
		result, err = act(r.Context())
	}
	// A slow client is bounded, and slow work is not. Quick work is spared the cost of a new deadline.
	if r.ProtoMajor > 1 || time.Since(start) > 100*time.Millisecond {
		expectTaking(w)
	}
	if lines, ok := result.(feed); ok && err == nil {
		w.Header().Set("Content-Type", "application/x-ndjson")
		out := &trickle{w: w}
		if err = lines(out); err == nil {
			return
		} else if out.begun {
			panic(http.ErrAbortHandler) // what was sent must not pass for the whole
		}
	}
	if err != nil {
		refuse(w, r, explain(err))
		return
	}
	writeJSON(w, http.StatusOK, result)
}

var jsonType = []string{"application/json"}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

func expectTaking(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(defaultPatience.answer))
}

// trickle sends each write at once. It bounds each, and not the time between them.
type trickle struct {
	w     http.ResponseWriter
	begun bool
}

func (t *trickle) Write(data []byte) (int, error) {
	t.begun = true
	expectTaking(t.w)
	n, err := t.w.Write(data)
	control := http.NewResponseController(t.w)
	_ = control.Flush() // behind a writer that cannot, the answer comes whole
	_ = control.SetWriteDeadline(time.Time{})
	return n, err
}

// on acts on a target that exists, so that a mistyped name is an error and creates nothing.
func (a *api) on(t admin.Target, act func(context.Context, admin.Target) (any, error)) action {
	return func(ctx context.Context) (any, error) {
		t, err := a.admin.Resolve(ctx, t)
		if err != nil {
			return nil, err
		}
		return act(ctx, t)
	}
}

// change is on for a call that has nothing to tell but its success.
func (a *api) change(t admin.Target, act func(context.Context, admin.Target) error) action {
	return a.on(t, func(ctx context.Context, t admin.Target) (any, error) { return struct{}{}, act(ctx, t) })
}

// onAny acts on a target that need not exist yet. A list that does keeps its direction.
func (a *api) onAny(p *params, t admin.Target, act func(context.Context, admin.Target) (any, error)) action {
	t.RPush = p.flag("rpush")
	return func(ctx context.Context) (any, error) {
		if t.Kind != admin.List || p.values.Has("rpush") {
			return act(ctx, t)
		}
		known, err := a.admin.Resolve(ctx, t)
		if err != nil && !errors.Is(err, ferry.ErrNotFound) {
			return nil, &ferry.PushError{Outcome: ferry.ErrNotStored, Cause: err}
		}
		return act(ctx, known)
	}
}
