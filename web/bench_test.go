package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

var benchPayload = strings.Repeat("x", 100)

// aDayOfHistory makes it as if every queue had been busy in every minute.
const aDayOfHistory = `
local now = math.floor(redis.call('TIME')[1] / 60)
local keys = redis.call('KEYS', '*history')
assert(#keys == 200)
for _, key in ipairs(keys) do
  redis.call('DEL', key)
  for i = 0, 1440 do redis.call('RPUSH', key, table.concat({now - 1440 + i, i * 1000, i, 2500}, ' ')) end
end
return #keys`

// BenchmarkPages times each page with 1,000,000 waiting and 200,000 dead jobs in 200
// queues. Queue q has half of each, so that a page which reads a whole queue shows.
// A page that is sent as it is found is timed up to its first results.
func BenchmarkPages(b *testing.B) {
	server := redistest.Start(b)
	r := newRigAt(b, server.URL(), Options{})
	dead := r.fill(q, 502_500, 100_500)
	for _, name := range numbered("queue-%03d", 199) {
		r.fill(admin.Target{Kind: admin.Queue, Name: name}, 2500, 500)
	}
	must(server.Do("EVAL", aDayOfHistory, "0"))
	redistest.Must(b, r.admin.SetPaused(r.ctx, q, true))
	redistest.Must(b, r.admin.SetSchedule(r.ctx, admin.Schedule{Target: q, Name: "s", Cron: "0 0 29 2 *"}))
	r.background(func(ctx context.Context) error { return ferry.NewQueue[string](r.client, "q").Work(ctx, fail) })
	redistest.Eventually(b, "the worker is there", func() bool { return r.stats(q).Workers > 0 })

	for _, page := range []struct{ name, path, until string }{
		{"overview", "", "</html>"},
		{"chart-hour", "api/v1/history", "]"},
		{"chart-day", "api/v1/history?period=day", "]"},
		{"queue", "target?queue=q", "</html>"},
		{"ready", "jobs?queue=q&state=ready", "</html>"},
		{"dead", "jobs?queue=q&state=dead", "</html>"},
		{"errors", "errors?queue=q", "</table>"},
		{"keys", "keys?queue=q", "</html>"},
		{"job", "job?queue=q&id=" + dead, "</html>"},
		{"settings", "settings?queue=q", "</html>"},
		{"search-id", "jobs?id=" + dead, "</html>"},
		{"search-error", "jobs?state=dead&error=user+7", "no user 7"},
		{"search-no-match", "jobs?payload=absent", "Searching…"},
		{"workers", "workers", "</html>"},
		{"worker", "worker?queue=q&id=" + must(r.admin.Workers(r.ctx, q))[0].ID, "</html>"},
		{"schedules", "schedules", "</html>"},
		{"schedule", "schedule?queue=q&schedule=s", "</html>"},
		{"push", "push", "</html>"},
		{"doctor", "doctor", "</html>"},
	} {
		b.Run(page.name, func(b *testing.B) {
			var worst time.Duration
			for b.Loop() {
				start := time.Now()
				redistest.Must(b, r.readUntil(page.path, page.until))
				worst = max(worst, time.Since(start))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms")
			b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		})
	}
}

// fill gives one waiting job in ten a key, and returns the ID of a dead job.
func (r *rig) fill(t admin.Target, waiting, dead int) string {
	id := r.bury(t, numbered("no user %-92d", dead)...)[0].ID
	messages := make([]admin.Message, waiting)
	for i := range messages {
		if messages[i].Payload = admin.Text(benchPayload); i < waiting/10 {
			messages[i].Key = fmt.Sprint("customer-", i%5000)
		}
	}
	must(r.admin.Push(r.ctx, t, messages...))
	return id
}

func (r *rig) readUntil(path, text string) error {
	response, err := r.server.Client().Do(r.request("GET "+path, ""))
	redistest.Must(r.t, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); response.StatusCode == http.StatusOK && lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return nil
		}
	}
	return fmt.Errorf("%s gives %s, without %q", path, response.Status, text)
}

// BenchmarkPush times one push a request over 64 connections, in turns with an empty
// handler on the same server. The client does as little as it can, or its cost would hide the gap.
func BenchmarkPush(b *testing.B) {
	const requests = 64 * 200
	r := newRigAt(b, redistest.Start(b).URL(), Options{})
	handler, listener := New(r.client, Options{}), must(net.Listen("tcp", "127.0.0.1:0"))
	r.background(func(ctx context.Context) error {
		return serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/empty" {
				handler.ServeHTTP(w, r)
			}
		}), defaultPatience)
	})
	conns := make([]net.Conn, 64)
	for i := range conns {
		conns[i] = must(net.Dial("tcp", listener.Addr().String()))
		defer conns[i].Close()
	}
	turn := func(path string) time.Duration {
		var clients errgroup.Group
		start := time.Now()
		for _, conn := range conns {
			clients.Go(func() error { return post(conn, path, requests/len(conns)) })
		}
		redistest.Must(b, clients.Wait())
		return time.Since(start)
	}

	var empty, push time.Duration
	for b.Loop() {
		empty += turn("/empty")
		push += turn("/api/v1/push?queue=q")
	}
	equal(b, r.stats(q).Ready, int64(b.N*requests))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*requests)/empty.Seconds(), "empty/s")
	b.ReportMetric(float64(b.N*requests)/push.Seconds(), "pushes/s")
	b.ReportMetric(empty.Seconds()/push.Seconds(), "of-empty")
}

func post(conn net.Conn, path string, times int) error {
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s", path, len(benchPayload), benchPayload)
	answers := bufio.NewReader(conn)
	for range times {
		if _, err := conn.Write(request); err != nil {
			return err
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, response.Body) // the next read fails too
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
	}
	return nil
}
