//go:build unix

package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"
)

// kind says what an event records.
type kind uint8

const (
	// A producer writes pushing before a push, and then its outcome for each part of the batch.
	pushing kind = iota + 1
	accepted
	refused
	// twice: the second push of a unique job was stored too.
	twice

	// A handler writes started first, and one of the next five last.
	started
	succeeded
	failed
	buried
	interrupted
	garbled

	// stalled: the process did not run for the Count milliseconds before this.
	stalled
)

// event is one entry of the ledger.
type event struct {
	Kind kind
	Job  jobID
	// Count is how many jobs from Job on a producer's event covers, or a handler's attempt.
	Count uint32
	At    moment
}

// moment is a time in Unix nanoseconds. All processes share one machine's clock.
type moment int64

func now() moment { return moment(time.Now().UnixNano()) }

func (m moment) add(d time.Duration) moment { return m + moment(d) }

func (m moment) String() string { return time.Unix(0, int64(m)).Format("15:04:05.000") }

const eventSize = 20

// ledger is one process's file of events. Nothing is buffered, so a kill loses none.
type ledger struct{ file *os.File }

func (l ledger) write(k kind, job jobID, count int) {
	b := append(make([]byte, 0, eventSize), byte(k), job.Flow)
	b = binary.LittleEndian.AppendUint16(b, job.Producer)
	b = binary.LittleEndian.AppendUint32(b, job.N)
	b = binary.LittleEndian.AppendUint32(b, uint32(count))
	if _, err := l.file.Write(binary.LittleEndian.AppendUint64(b, uint64(now()))); err != nil {
		fmt.Fprintln(os.Stderr, "write the ledger:", err)
		os.Exit(1)
	}
}

func readLedger(path string) ([]event, error) {
	data, err := os.ReadFile(path)
	events := make([]event, 0, len(data)/eventSize)
	// A kill can cut the last write short.
	for b := range slices.Chunk(data[:len(data)-len(data)%eventSize], eventSize) {
		events = append(events, event{
			Kind:  kind(b[0]),
			Job:   jobID{b[1], binary.LittleEndian.Uint16(b[2:]), binary.LittleEndian.Uint32(b[4:])},
			Count: binary.LittleEndian.Uint32(b[8:]),
			At:    moment(binary.LittleEndian.Uint64(b[12:])),
		})
	}
	return events, err
}
