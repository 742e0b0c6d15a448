package main

import (
	"fmt"
	"sync/atomic"
)

// A ledger counts the runs of each job, outside Redis.
type ledger struct {
	runs     []atomic.Int32
	distinct atomic.Int64
	strays   atomic.Int64
	complete chan struct{} // Closed when every job has run.
}

func newLedger(jobs int) *ledger {
	return &ledger{runs: make([]atomic.Int32, jobs), complete: make(chan struct{})}
}

func (l *ledger) record(n int) {
	if n < 0 || n >= len(l.runs) {
		l.strays.Add(1)
	} else if l.runs[n].Add(1) == 1 && l.distinct.Add(1) == int64(len(l.runs)) {
		close(l.complete)
	}
}

// check returns an error unless each job ran exactly once.
func (l *ledger) check() error {
	if strays := l.strays.Load(); strays > 0 {
		return fmt.Errorf("%d jobs ran that were never pushed", strays)
	}
	for n := range l.runs {
		if runs := l.runs[n].Load(); runs != 1 {
			return fmt.Errorf("job %d ran %d times; %d of %d jobs ran", n, runs, l.distinct.Load(), len(l.runs))
		}
	}
	return nil
}
