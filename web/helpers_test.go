package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// mount is where every test has the handler, so each also shows that a sub-path works.
const mount = "/ops/ferry"

var q = admin.Target{Kind: admin.Queue, Name: "q"}

// rig is a server over a client with a prefix of its own.
type rig struct {
	t      testing.TB
	ctx    context.Context
	client *ferry.Client
	admin  *admin.Admin
	server *httptest.Server
	prefix string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newRigAt(t, redistest.URL(t), Options{})
}

func newRigAt(t testing.TB, url string, options Options, more ...ferry.ClientOption) *rig {
	prefix := redistest.Prefix(t)
	more = append([]ferry.ClientOption{ferry.Prefix(prefix), ferry.Logger(slog.New(slog.DiscardHandler))}, more...)
	client := must(ferry.Open(t.Context(), url, more...))
	t.Cleanup(func() { _ = client.Close() })
	return rig{t: t, ctx: t.Context(), client: client, admin: admin.New(client), prefix: prefix}.serving(New(client, options))
}

// serving returns a rig with the same jobs behind another handler.
func (r rig) serving(handler http.Handler) *rig {
	r.server = httptest.NewServer(http.StripPrefix(mount, handler))
	r.t.Cleanup(r.server.Close)
	return &r
}

func (r *rig) url(path string) string { return r.server.URL + mount + "/" + path }

// request takes a line such as "GET jobs?queue=q", and headers as names and values in turn.
func (r *rig) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(r.ctx, method, r.url(path), strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return request
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (r *rig) send(request *http.Request) answer {
	response, err := r.server.Client().Do(request)
	redistest.Must(r.t, err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (r *rig) fetch(line, body string, headers ...string) answer {
	return r.send(r.request(line, body, headers...))
}

func apiLine(line string) string { return strings.Replace(line, " ", " api/v1/", 1) }

// call makes an API call that must succeed, and holds both directions against openapi.yaml.
func (r *rig) call(line, body string, headers ...string) answer {
	r.t.Helper()
	request := r.request(apiLine(line), body, headers...)
	checkRequest(r.t, request)
	got := r.send(request)
	if checkAnswer(r.t, request, got); got.status != http.StatusOK {
		r.t.Fatalf("%s: %d %s", line, got.status, got.body)
	}
	return got
}

// refused makes an API call that must fail with this status and code, and with text in its message.
func (r *rig) refused(status int, code, text, line, body string, headers ...string) problem {
	r.t.Helper()
	request := r.request(apiLine(line), body, headers...)
	got := r.send(request)
	if got.status != status {
		r.t.Fatalf("%s: got %d %.500s, want %d", line, got.status, got.body, status)
	}
	checkAnswer(r.t, request, got)
	p := as[problem](got)
	if p.Code != code || !strings.Contains(p.Message, text) {
		r.t.Fatalf("%s: got %.500s, want %s with %q", line, got.body, code, text)
	}
	return p
}

func (r *rig) invalid(text, line, body string) {
	r.t.Helper()
	r.refused(http.StatusBadRequest, "invalid", text, line, body)
}

func as[T any](a answer) (value T) {
	err := json.Unmarshal([]byte(a.body), &value)
	return must(value, err)
}

func (r *rig) stats(t admin.Target) admin.Stats { return must(r.admin.Stats(r.ctx, t))[0] }

func (r *rig) push(t admin.Target, payloads ...string) []admin.Ref {
	messages := make([]admin.Message, len(payloads))
	for i, payload := range payloads {
		messages[i].Payload = admin.Text(payload)
	}
	return must(r.admin.Push(r.ctx, t, messages...))
}

// bury adds dead jobs to a queue that has no others, each with its payload for its error.
func (r *rig) bury(t admin.Target, payloads ...string) []admin.Ref {
	refs := r.push(t, payloads...)
	redistest.Must(r.t, ferry.NewQueue[string](r.client, t.Name).Work(r.ctx, fail, ferry.UntilEmpty(), ferry.Attempts(1)))
	return refs
}

func fail(_ context.Context, job *ferry.Job[string]) error { return errors.New(job.Data) }

func (r *rig) payloads(t admin.Target) (payloads []string) {
	for job, err := range r.admin.Jobs(r.ctx, t, admin.Filter{}) {
		payloads = append(payloads, string(must(job, err).Payload))
	}
	return payloads
}

// background runs work until the test ends.
func (r *rig) background(work func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := work(r.ctx); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(running.Wait)
}

func numbered(format string, n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text[max(0, len(text)-4000):])
		}
	}
}
