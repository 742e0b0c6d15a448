package program

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// After a program has exited, its output stays open so long for what it left in the background.
const linger = time.Second

// relay passes one stream of a run on, and keeps its start or its tail.
type relay struct {
	to    io.Writer
	limit int
	tail  bool

	ended   chan struct{}
	writing atomic.Bool
	failure atomic.Pointer[error] // why some of the stream was not passed on
	mu      sync.Mutex
	kept    []byte
}

// open returns the end of the pipe that the program writes to.
func (r *relay) open() (*os.File, error) {
	from, into, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r.ended = make(chan struct{})
	go func() {
		defer close(r.ended)
		defer from.Close()
		_, _ = io.Copy(r, from)
	}()
	return into, nil
}

// Write never fails, so that the program is not cut off in the middle of its job.
func (r *relay) Write(p []byte) (int, error) {
	r.mu.Lock()
	if r.tail {
		r.kept = append(r.kept, p...)
		r.kept = r.kept[max(0, len(r.kept)-r.limit):]
	} else {
		r.kept = append(r.kept, p[:min(len(p), r.limit-len(r.kept))]...)
	}
	r.mu.Unlock()

	r.writing.Store(true)
	defer r.writing.Store(false)
	if _, err := r.to.Write(p); err != nil {
		r.failure.Store(&err)
	}
	return len(p), nil
}

// finish waits for the end of the stream and returns what was kept. Time spent
// on a slow reader of the worker's output does not count, or a result would be cut short.
func (r *relay) finish(ctx context.Context) []byte {
	const step = 10 * time.Millisecond
	for waited := time.Duration(0); waited < linger; {
		select {
		case <-r.ended:
			return r.kept
		case <-time.After(step):
		}
		if ctx.Err() != nil {
			waited += linger / 10
		} else if !r.writing.Load() {
			waited += step
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.kept)
}
