package web

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestServeTellsItsAddressAndStops(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(r.ctx)
	address, stopped := make(chan string, 1), make(chan error)
	go func() { stopped <- Serve(ctx, r.client, "127.0.0.1:0", Options{}, func(url string) { address <- url }) }()
	url := <-address
	response, err := r.server.Client().Get(url + "healthz")
	redistest.Must(t, err)
	equal(t, response.StatusCode, http.StatusOK)
	response.Body.Close()

	taken := strings.Trim(strings.TrimPrefix(url, "http:"), "/")
	contains(t, Serve(ctx, r.client, taken, Options{}, nil).Error(), taken)
	contains(t, Serve(ctx, r.client, "8080", Options{}, nil).Error(), `cannot listen on "8080"`)
	stop()
	equal(t, <-stopped, nil)
}

func TestBodiesAreBounded(t *testing.T) {
	r := newRig(t)
	const maxPayload = 16 << 20
	equal(t, r.fetch("POST api/v1/push?queue=q", strings.Repeat("x", maxPayload)).status, http.StatusOK)
	r.refused(http.StatusRequestEntityTooLarge, "too_large", "", "POST push?queue=q", strings.Repeat("x", maxPayload+1))

	// One says at once that it is too large, and the other does not say how long it is.
	addr := r.server.Listener.Addr().String()
	contains(t, exchange(t, addr, fmt.Sprintf("POST %s/api/v1/push?queue=q HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", mount, int64(1)<<40)), "413", "up to 24 MiB")
	chunked := fmt.Sprintf("POST %s/api/v1/import?queue=q HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", mount, maxBody+1, strings.Repeat("\n", maxBody+1))
	contains(t, exchange(t, addr, chunked), "413", "up to 24 MiB")
	equal(t, r.stats(q).Ready, 1)
}

// exchange sends text and no more, and returns all that comes until the server hangs up.
func exchange(t *testing.T, addr, text string) string {
	conn := must(net.Dial("tcp", addr))
	defer conn.Close()
	redistest.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	must(io.WriteString(conn, text))
	return string(must(io.ReadAll(conn)))
}

func TestSlowClientsAreBoundedAndSlowWorkIsNot(t *testing.T) {
	r := newRig(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	addr := listener.Addr().String()
	r.background(func(ctx context.Context) error {
		return serve(ctx, listener, New(r.client, Options{}), patience{header: time.Second, body: time.Second, answer: time.Second})
	})
	id := r.push(q, "waits")[0].ID

	var clients sync.WaitGroup
	var noHeaders, noBody, waited string
	clients.Go(func() { noHeaders = exchange(t, addr, "GET / HTTP/1.1\r\nHost: localhost\r\n") })
	clients.Go(func() {
		noBody = exchange(t, addr, "POST /api/v1/push?queue=q HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\nhalf")
	})
	clients.Go(func() {
		waited = exchange(t, addr, "GET /api/v1/job?queue=q&wait=2&id="+id+" HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
	})
	clients.Wait()
	equal(t, noHeaders, "")
	contains(t, noBody, "408", "too_slow")
	contains(t, waited, "200 OK", `"state":"ready"`)
	equal(t, r.payloads(q), []string{"waits"})
}

func TestAWaitOutlastsTheWriteTimeoutOfHTTP2(t *testing.T) {
	r := newRig(t)
	server := httptest.NewUnstartedServer(r.server.Config.Handler)
	server.EnableHTTP2, server.Config.WriteTimeout = true, time.Second
	server.StartTLS()
	defer server.Close()
	r.server = server
	equal(t, as[admin.Job](r.call("GET job?queue=q&wait=1.5&id="+r.push(q, "x")[0].ID, "")).State, ferry.Ready)
}

func TestABrokenExportCannotPassForWhole(t *testing.T) {
	r := newRig(t)
	broken := r.serving(endpoint(func(*params) action {
		return func(context.Context) (any, error) {
			return feed(func(w io.Writer) error {
				fmt.Fprintln(w, "{}")
				return ferry.ErrUnreachable
			}), nil
		}
	}))
	response, err := broken.server.Client().Do(broken.request("GET ", ""))
	redistest.Must(t, err)
	defer response.Body.Close()
	body := bufio.NewReader(response.Body)
	equal(t, must(body.ReadString('\n')), "{}\n")
	_, err = body.ReadByte()
	equal(t, err, io.ErrUnexpectedEOF)
}

func TestAnOutageIsToldWithoutThePassword(t *testing.T) {
	t.Parallel()
	const password = "hunter2-hunter2"
	server := redistest.Start(t)
	must(server.Do("ACL", "SETUSER", "ada", "on", ">"+password, "~*", "&*", "+@all"))
	var logged bytes.Buffer // its handler has a lock, and it is read after Close
	r := newRigAt(t, strings.Replace(server.URL(), "//", "//ada:"+password+"@", 1), Options{},
		ferry.Logger(slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	r.push(q, "x")

	// A request with a short deadline stands for one that waits out the usual one.
	handler := New(r.client, Options{})
	hasty := r.serving(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), 100*time.Millisecond)
		defer cancel()
		handler.ServeHTTP(w, request.WithContext(ctx))
	}))
	var shown string
	visit := func(r *rig, status int) {
		for _, line := range []string{"GET ", "GET doctor", "GET jobs?queue=q", "GET api/v1/stats", "POST api/v1/push?queue=q", "GET healthz"} {
			got := r.fetch(line, "")
			if shown += got.body; got.status != status {
				t.Errorf("%s: got %d, want %d", line, got.status, status)
			}
		}
	}
	visit(r, http.StatusOK)
	server.Close()
	visit(hasty, http.StatusServiceUnavailable)

	redistest.Must(t, r.client.Close())
	contains(t, shown, "Redis at", "Cannot reach Redis", `"outcome":`)
	if strings.Contains(shown+logged.String(), password) {
		t.Errorf("the password is in:\n%s\n%s", shown, &logged)
	}
}
