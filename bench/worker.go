package main

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// A worker process is this program with workerEnv set. Over its standard
// input it gets an order, then a signal to start, and stops when that closes.
// Over its standard output it sends a note when ready, and then as it works.
const workerEnv = "FERRY_BENCH_WORKER"

type order struct {
	Contender, URL string
	Load           load
}

type note struct {
	Done   []int
	Memory uint64 // What Go has taken from the system; in the last note only.
}

// A worker is the parent's end of a worker process.
type worker struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	orders *gob.Encoder
	notes  *gob.Decoder
	done   int
	memory uint64
}

// startWorker returns once the process has connected.
func startWorker(c contender, url string, l load) (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), workerEnv+"=1"), os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	w := &worker{cmd: cmd, stdin: stdin, orders: gob.NewEncoder(stdin), notes: gob.NewDecoder(stdout)}
	if err := errors.Join(w.orders.Encode(order{c.name, url, l}), w.notes.Decode(new(note))); err != nil {
		w.kill()
		return nil, fmt.Errorf("start a worker process: %w", err)
	}
	return w, nil
}

// work lets the process work until the context ends, and records what it does.
func (w *worker) work(ctx context.Context, l *ledger) error {
	defer context.AfterFunc(ctx, func() { w.stdin.Close() })()
	err := w.orders.Encode(true)
	for {
		var n note
		if w.notes.Decode(&n) != nil {
			return errors.Join(err, w.cmd.Wait())
		}
		for _, job := range n.Done {
			l.record(job)
		}
		w.done, w.memory = w.done+len(n.Done), n.Memory
	}
}

// kill ends the process if it still runs.
func (w *worker) kill() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}

func isWorker() bool { return os.Getenv(workerEnv) != "" }

func workerMain(ctx context.Context) error {
	orders, notes := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	var o order
	if err := orders.Decode(&o); err != nil {
		return err
	}
	d, err := contenderNamed(o.Contender).open(ctx, o.URL, o.Load)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := errors.Join(notes.Encode(note{}), orders.Decode(new(bool))); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()

	var mu sync.Mutex
	var done []int
	send := func(memory uint64) error {
		mu.Lock()
		n := note{done, memory}
		done = nil
		mu.Unlock()
		return notes.Encode(n)
	}
	stopped := make(chan error, 1)
	go func() {
		stopped <- d.work(ctx, func(j job) {
			if o.Load.Crash {
				crash()
			}
			o.Load.perform(j)
			mu.Lock()
			done = append(done, j.N)
			mu.Unlock()
		})
	}()
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-tick:
			if err := send(0); err != nil {
				return err
			}
		case err := <-stopped:
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return errors.Join(err, send(stats.Sys))
		}
	}
}

// crash ends this process as kill -9 does.
func crash() {
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Kill()
	}
	select {}
}
