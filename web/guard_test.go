package web

import (
	"cmp"
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

// changes returns a request line for every call that is not a read.
func changes() (lines []string) {
	for call := range new(api).endpoints() {
		if strings.HasPrefix(call, "POST") {
			lines = append(lines, call+"?queue=q")
		}
	}
	// These are complete, so only the guard stands in their way.
	return append(lines, "POST delete-all?queue=q&confirm=true", "POST destroy?queue=q&confirm=true")
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestRefusedChangesChangeNothing(t *testing.T) {
	open := newRig(t)
	open.push(q, "kept")
	locked := open.serving(New(open.client, Options{Token: "secret"}))
	readOnly := open.serving(New(open.client, Options{ReadOnly: true}))
	for _, line := range changes() {
		locked.refused(http.StatusUnauthorized, "unauthorized", "", line, "")
		locked.refused(http.StatusUnauthorized, "unauthorized", "", line+"&token=secret", "", "Authorization", "Bearer secre")
		locked.refused(http.StatusForbidden, "foreign_origin", "", line, "", "Authorization", "Bearer secret", "Origin", "https://other.example")
		readOnly.refused(http.StatusForbidden, "read_only", "", line, "")
		open.refused(http.StatusMethodNotAllowed, "wrong_method", "takes POST", strings.Replace(line, "POST", "GET", 1), "")
		open.refused(http.StatusForbidden, "foreign_origin", "", line, "", "Origin", "null")
		open.refused(http.StatusForbidden, "foreign_origin", "", line, "", "Origin", "http://127.0.0.1:1")
		open.refused(http.StatusForbidden, "foreign_origin", "", line, "", "Sec-Fetch-Site", "same-site")
		open.refused(http.StatusForbidden, "foreign_host", "other.example", line, "", "Host", "other.example", "Origin", "http://other.example")
	}
	equal(t, open.payloads(q), []string{"kept"})
	equal(t, open.stats(q).Paused, false)

	open.call("POST pause?queue=q", "", "Origin", open.server.URL)
	equal(t, open.stats(q).Paused, true)
}

func TestReadsSendRedisNoWrite(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRigAt(t, server.URL(), Options{})
	ref := r.bury(q, "dead")[0]
	must(r.admin.Push(r.ctx, q, admin.Message{Key: "k"}, admin.Message{Delay: 1}))
	before := must(server.Info("rdb_changes_since_last_save"))
	queries := map[string]string{"GET doctor": "?", "GET job": "?queue=q&id=" + ref.ID}
	for call := range new(api).endpoints() {
		if strings.HasPrefix(call, "GET") {
			r.call(call+cmp.Or(queries[call], "?queue=q"), "")
		}
	}
	for name := range new(dashboard).pages() {
		r.fetch("GET "+strings.TrimPrefix(name, "overview")+"?queue=q&id="+ref.ID, "")
	}
	equal(t, must(server.Info("rdb_changes_since_last_save")), before)
}

func TestLogin(t *testing.T) {
	t.Parallel()
	metrics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	r := newRigAt(t, redistest.URL(t), Options{Token: "token", Password: "pass:word", Metrics: metrics})
	for login, want := range map[string]int{
		"Bearer token": 200, "bearer token": 200, basic("anyone", "pass:word"): 200, basic("", "token"): 200,
		"": 401, "Bearer": 401, "token": 401, basic("token", ""): 401, basic("", "pass"): 401,
	} {
		for _, path := range []string{"", "metrics", "api/v1/stats", "api/v1/openapi.yaml"} {
			if got := r.fetch("GET "+path, "", "Authorization", login).status; got != want {
				t.Errorf("/%s with %q: got %d, want %d", path, login, got, want)
			}
		}
	}
	contains(t, r.fetch("GET ", "").header.Get("WWW-Authenticate"), "Basic")
	equal(t, r.fetch("GET healthz", "", "Host", "probe.example").body, "ok\n")
}

func TestHostsAndOriginsOfReads(t *testing.T) {
	t.Parallel()
	r := newRigAt(t, redistest.URL(t), Options{Hosts: []string{"Ferry.example:8080"}})
	for host, want := range map[string]int{
		"localhost:1": 200, "[::1]:1": 200, "192.0.2.1": 200, "ferry.example": 200, "FERRY.example.:443": 200,
		"other.example": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403,
	} {
		if got := r.fetch("GET ", "", "Host", host).status; got != want {
			t.Errorf("%s: got %d, want %d", host, got, want)
		}
	}
	r.refused(http.StatusForbidden, "foreign_origin", "", "GET stats", "", "Origin", "https://other.example")
	equal(t, r.fetch("GET ", "", "Sec-Fetch-Site", "cross-site").status, http.StatusOK) // a link in an alert
	contains(t, r.fetch("GET ", "").header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
}

func TestAnExposedAddressNeedsALogin(t *testing.T) {
	r := newRig(t)
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		contains(t, Serve(r.ctx, r.client, addr, Options{}, nil).Error(), ErrExposed.Error())
	}

	// A mounted handler learns its address only from each request.
	arrived := context.WithValue(r.ctx, http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)})
	for ownLogin, want := range map[bool]int{false: http.StatusForbidden, true: http.StatusOK} {
		w := httptest.NewRecorder()
		New(r.client, Options{OwnLogin: ownLogin}).ServeHTTP(w, httptest.NewRequestWithContext(arrived, http.MethodGet, "http://localhost/", nil))
		equal(t, w.Code, want)
	}
}

func TestMountsUnderAnyPath(t *testing.T) {
	r := newRig(t)
	for _, prefix := range []string{"/a/b", "/a/b/"} {
		mux := http.NewServeMux()
		mux.Handle("/a/b/", http.StripPrefix(prefix, New(r.client, Options{})))
		for _, path := range []string{"/a/b/", "/a/b/workers", "/a/b/healthz", "/a/b/api/v1/stats"} {
			w := httptest.NewRecorder()
			mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil))
			equal(t, w.Code, http.StatusOK)
		}
	}
	response, err := r.server.Client().Get(r.server.URL + mount)
	redistest.Must(t, err)
	defer response.Body.Close()
	equal(t, response.Request.URL.Path, mount+"/")
}
