//go:build unix

package failures

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferryq/ferry"
)

// task is a job that tells its handler what to do.
type task struct {
	N   int    `json:"n"`
	Key string `json:"key,omitempty"`
	// Takes is how long each run lasts, unless its context ends.
	Takes time.Duration `json:"takes,omitempty"`
	// Hangs makes the first run last until its context ends.
	Hangs bool `json:"hangs,omitempty"`
	// Fails is how many attempts fail.
	Fails int `json:"fails,omitempty"`
	// Exits ends the process.
	Exits bool   `json:"exits,omitempty"`
	Pad   string `json:"pad,omitempty"`
}

// large is a payload's padding that takes it off the inline path.
var large = strings.Repeat("x", 9000)

// tasks returns n like the given one, numbered from its N. One in 97 is large.
func tasks(n int, like task) []task {
	all := make([]task, n)
	for i := range all {
		all[i] = like
		if all[i].N += i; i%97 == 5 {
			all[i].Pad = large
		}
	}
	return all
}

type happening string

const (
	started     happening = "started"
	succeeded   happening = "succeeded"
	failed      happening = "failed"
	interrupted happening = "been interrupted"
	killed      happening = "killed" // of a process, with no task
)

type event struct {
	what            happening
	n, attempt, pid int
	at              time.Time
	id, cause       string
}

// ledger is a file that every process of a test appends to, so its order is the true one.
type ledger struct {
	file *os.File

	mu     sync.Mutex
	offset int64
	seen   []event
}

func openLedger(path string) *ledger {
	return &ledger{file: must(os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_RDWR, 0o600))}
}

func (l *ledger) write(e event) {
	// A handler that outlives its test finds the file closed.
	_, _ = fmt.Fprintf(l.file, "%s\t%d\t%d\t%d\t%d\t%s\t%s\n", e.what, e.n, e.attempt, e.pid, time.Now().UnixNano(), e.id, e.cause)
}

func (l *ledger) note(what happening, job *ferry.Job[task], cause string) {
	l.write(event{what: what, n: job.Data.N, attempt: job.Attempt, pid: os.Getpid(), id: job.ID, cause: cause})
}

func (l *ledger) events() []event {
	l.mu.Lock()
	defer l.mu.Unlock()
	fresh := must(io.ReadAll(io.NewSectionReader(l.file, l.offset, math.MaxInt32)))
	fresh = fresh[:bytes.LastIndexByte(fresh, '\n')+1]
	l.offset += int64(len(fresh))
	for line := range strings.Lines(string(fresh)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		number := func(i int) int { return must(strconv.Atoi(f[i])) }
		l.seen = append(l.seen, event{happening(f[0]), number(1), number(2), number(3), time.Unix(0, int64(number(4))), f[5], f[6]})
	}
	return l.seen
}

func (l *ledger) find(what happening, n int) (found []event) {
	for _, e := range l.events() {
		if e.what == what && e.n == n {
			found = append(found, e)
		}
	}
	return found
}

// tally counts one kind of event for each task.
func (l *ledger) tally(what happening) map[int]int {
	counts := map[int]int{}
	for _, e := range l.events() {
		if e.what == what {
			counts[e.n]++
		}
	}
	return counts
}

// obey is the handler that does what a task says, and writes it down.
func (l *ledger) obey(ctx context.Context, job *ferry.Job[task]) error {
	takes := job.Data.Takes
	if job.Data.Hangs && len(l.find(started, job.Data.N)) == 0 {
		takes = time.Hour
	}
	l.note(started, job, "")
	if job.Data.Exits {
		os.Exit(crashStatus)
	}
	if takes > 0 {
		select {
		case <-time.After(takes):
		case <-ctx.Done():
			l.note(interrupted, job, context.Cause(ctx).Error())
			return ctx.Err()
		}
	}
	if job.Attempt <= job.Data.Fails {
		l.note(failed, job, "")
		return errors.New("told to fail")
	}
	l.note(succeeded, job, "")
	return nil
}

// checkKeys returns an error if two tasks of one key ran at once or out of the
// order of their numbers. A task may run again while none after it has.
func (l *ledger) checkKeys(all []task) error {
	keys, before := map[int]string{}, map[int]int{}
	last := map[string]int{}
	for _, job := range all {
		if previous, ok := last[job.Key]; ok {
			before[job.N] = previous
		}
		keys[job.N], last[job.Key] = job.Key, job.N
	}
	running, latest, done := map[string]event{}, map[string]int{}, map[int]bool{}
	for _, e := range l.events() {
		switch key := keys[e.n]; {
		case e.what == killed:
			for key, run := range running {
				if run.pid == e.pid {
					delete(running, key)
				}
			}
		case key == "":
		case e.what != started:
			delete(running, key)
			done[e.n] = done[e.n] || e.what == succeeded
		default:
			if other, busy := running[key]; busy {
				return fmt.Errorf("job %d of key %s started while job %d ran", e.n, key, other.n)
			}
			if previous, ok := before[e.n]; ok && !done[previous] || e.n < latest[key] {
				return fmt.Errorf("job %d of key %s started out of order, after job %d", e.n, key, latest[key])
			}
			running[key], latest[key] = e, e.n
		}
	}
	return nil
}
