//go:build unix

package cli

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// bench is a server, and a client for the library's side of a comparison.
type bench struct {
	*testing.B
	server *redistest.Server
	queue  *ferry.Queue[[]byte]
}

func newBench(b *testing.B) bench {
	server := redistest.Start(b)
	client, err := ferry.Open(b.Context(), server.URL())
	redistest.Must(b, err)
	b.Cleanup(func() { client.Close() })
	return bench{b, server, ferry.NewQueue[[]byte](client, "q")}
}

// ferry runs the binary on the queue, with its output thrown away.
func (b bench) ferry(stdin *os.File, args ...string) {
	cmd := exec.Command("ferry", args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "FERRY_URL="+b.server.URL()), stdin, os.Stderr
	redistest.Must(b, cmd.Run())
}

func (b bench) push(payloads [][]byte) {
	_, err := b.queue.PushMany(b.Context(), payloads)
	redistest.Must(b, err)
}

// rate times work, checks the counts that it leaves, and empties the server.
func (b bench) rate(want ferry.Stats, work func()) float64 {
	began := time.Now()
	work()
	elapsed := time.Since(began)
	got, err := b.queue.Stats(b.Context())
	redistest.Must(b, err)
	if got != want {
		b.Fatalf("the counts are %+v, want %+v", got, want)
	}
	_, err = b.server.Do("FLUSHALL")
	redistest.Must(b, err)
	return float64(want.Ready+want.Done) / elapsed.Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func benchPayloads(n int) [][]byte {
	payloads := make([][]byte, n)
	for i := range payloads {
		payloads[i] = fmt.Appendf(nil, `{"id":%d,"to":"user%d@example.com","subject":"Your order has shipped","template":"shipped"}`, i, i)
	}
	return payloads
}

// BenchmarkPush times "ferry push" from a file, start-up included, beside one
// PushMany of the same payloads from memory.
func BenchmarkPush(tb *testing.B) {
	b, payloads := newBench(tb), benchPayloads(1_000_000)
	name := filepath.Join(b.TempDir(), "jobs")
	redistest.Must(b, os.WriteFile(name, bytes.Join(payloads, []byte("\n")), 0o600))
	want := ferry.Stats{Ready: int64(len(payloads))}
	var binary, library []float64
	for b.Loop() {
		file, err := os.Open(name)
		redistest.Must(b, err)
		binary = append(binary, b.rate(want, func() { b.ferry(file, "push", "q") }))
		library = append(library, b.rate(want, func() { b.push(payloads) }))
		file.Close()
	}
	b.ReportMetric(median(binary), "push-jobs/s")
	b.ReportMetric(median(library), "PushMany-jobs/s")
	b.ReportMetric(median(binary)/median(library), "ratio")
}

// BenchmarkWork times "ferry work -- true" beside xargs, which only starts the same program.
func BenchmarkWork(tb *testing.B) {
	const jobs = 1000
	program, err := exec.LookPath("true")
	redistest.Must(tb, err)
	for _, concurrency := range []int{1, 8} {
		tb.Run(fmt.Sprint("concurrency=", concurrency), func(tb *testing.B) {
			b := newBench(tb)
			var worker, bare []float64
			for b.Loop() {
				b.push(benchPayloads(jobs))
				worker = append(worker, b.rate(ferry.Stats{Done: jobs}, func() {
					b.ferry(nil, "work", "q", "--until-empty", "--concurrency", strconv.Itoa(concurrency), "--", program)
				}))

				began := time.Now()
				xargs := exec.Command("xargs", "-n", "1", "-P", strconv.Itoa(concurrency), program)
				xargs.Stdin = bytes.NewReader(bytes.Repeat([]byte("x\n"), jobs))
				redistest.Must(b, xargs.Run())
				bare = append(bare, jobs/time.Since(began).Seconds())
			}
			b.ReportMetric(median(worker), "work-jobs/s")
			b.ReportMetric(median(bare), "xargs-runs/s")
			b.ReportMetric(median(worker)/median(bare), "ratio")
		})
	}
}
