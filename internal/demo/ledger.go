package demo

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync"

	"github.com/ferryq/ferry"
)

// ledger is the demo's own record of every job, kept outside Redis.
type ledger struct {
	mu           sync.Mutex
	serial       int
	pushed       map[string]int
	open         map[string]map[int]bool // by place; true once the job has failed
	done, failed int
	held         map[string]bool
	latest       map[string]int
	disorder     error
}

func newLedger() *ledger {
	return &ledger{pushed: map[string]int{}, open: map[string]map[int]bool{}, held: map[string]bool{}, latest: map[string]int{}}
}

// add enters a job that each of the places must account for, and returns its serial.
func (l *ledger) add(places ...string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	for _, place := range places {
		if l.pushed[place]++; l.open[place] == nil {
			l.open[place] = map[int]bool{}
		}
		l.open[place][l.serial] = false
	}
	return l.serial
}

func (l *ledger) ran(place string, serial int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch _, open := l.open[place][serial]; {
	case !open:
	case err != nil:
		l.open[place][serial] = true
		l.failed++
	default:
		delete(l.open[place], serial)
		l.done++
	}
}

// hold notes that a job runs under a key, until release is called.
func (l *ledger) hold(key string, serial int) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[key] || serial < l.latest[key] {
		l.disorder = fmt.Errorf("the jobs of the key %q overlapped or ran out of order", key)
	}
	l.held[key], l.latest[key] = true, serial
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.held[key] = false
	}
}

// busy reports whether any job has yet to finish its first attempt.
func (l *ledger) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, open := range l.open {
		for _, failed := range open {
			if !failed {
				return true
			}
		}
	}
	return false
}

func (l *ledger) summary() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("so far: %d jobs done, %d attempts failed", l.done, l.failed)
}

// account is what became of the jobs of one queue or group.
type account struct {
	place                                string
	pushed, done, waiting, dead, missing int
}

type lister interface {
	Jobs(context.Context, ferry.State) iter.Seq2[ferry.Status[work], error]
}

// audit looks in Redis for each job that was not seen done. No worker may run meanwhile.
func (l *ledger) audit(ctx context.Context, place string, jobs lister) (account, error) {
	open := maps.Clone(l.open[place])
	a := account{place: place, pushed: l.pushed[place], done: l.pushed[place] - len(open)}
	for state, count := range map[ferry.State]*int{ferry.Ready: &a.waiting, ferry.Delayed: &a.waiting, ferry.Active: &a.waiting, ferry.Dead: &a.dead} {
		for status, err := range jobs.Jobs(ctx, state) {
			if err != nil {
				return a, err
			}
			if _, ok := open[status.Data.Serial]; ok {
				delete(open, status.Data.Serial)
				*count++
			}
		}
	}
	a.missing = len(open)
	return a, nil
}

// verdict says what the accounts show to be wrong.
func (l *ledger) verdict(accounts []account) error {
	missing := 0
	for _, a := range accounts {
		missing += a.missing
	}
	if missing > 0 {
		return errors.Join(fmt.Errorf("%d of the jobs are neither done nor in Redis; that is a fault, unless you cancelled or deleted them", missing), l.disorder)
	}
	return l.disorder
}
