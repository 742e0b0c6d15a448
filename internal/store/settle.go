package store

import (
	"bytes"
	"slices"
)

// Verb is what happens to a job when it is settled.
type Verb string

// The verbs. Those that end a job are named by the state it ends in.
const (
	Finish  Verb = "done"
	Later   Verb = "later" // wait for the patch's Delay
	Hold    Verb = "hold"  // ready again, with its rate key held for the patch's Delay
	Back    Verb = "back"  // ready again, in its old place
	Sort    Verb = "sort"  // taken in anew, with the keys in the patch
	Bury    Verb = "dead"
	Discard Verb = "discarded"
	Expire  Verb = "expired"
)

// Outcome is what became of a job.
type Outcome struct {
	Verb Verb
	// Patch holds the fields of the record that change. A plain job that is
	// finished without one never becomes a record.
	Patch  *Record
	Result string
}

// Settlement gathers the outcomes that one call carries.
type Settlement struct {
	batches       []*batchSettlement
	last          *batchSettlement
	bytes, weight int
}

type batchSettlement struct {
	batch                                        *Batch
	marks                                        []byte
	left, plainDone                              int
	recordsDone, holdings, acks, blobs, outcomes []string
}

// Empty reports whether there is nothing to settle.
func (s *Settlement) Empty() bool { return len(s.batches) == 0 }

// Full reports whether the call carries as much as one may. A record weighs 8,
// so that is a little more than one call fetches, and a backlog of outcomes shrinks.
func (s *Settlement) Full() bool { return s.bytes >= callBytes || s.weight >= 10*callRecords }

// Add notes the outcome of a batch's i-th job.
func (s *Settlement) Add(b *Batch, i int, outcome *Outcome) {
	part := s.part(b)
	part.marks[i] = '1'
	part.left--

	job := &b.Jobs[i]
	plain := job.Record == nil
	if entry := job.entry(); plain && entry != "" {
		part.acks = append(part.acks, entry)
		s.weight++
	}
	switch {
	case outcome.Verb != Finish || outcome.Patch != nil || outcome.Result != "" || !plain && (job.Record.Keep > 0 || job.Record.Expires > 0):
		var patch Record
		if outcome.Patch != nil {
			patch = *outcome.Patch
		}
		body := ""
		if plain {
			patch.Pushed, body = job.Pushed, string(job.Body)
		}
		encoded := patch.encode()
		part.outcomes = append(part.outcomes, string(outcome.Verb), storedID(job.ID), encoded, body, outcome.Result)
		s.bytes += len(encoded) + len(body) + len(outcome.Result)
		s.weight += 8
		return
	case plain:
		part.plainDone++
	default:
		id := storedID(job.ID)
		part.recordsDone = append(part.recordsDone, id)
		if job.Record.Key != "" || job.Record.Unique != "" {
			part.holdings = append(part.holdings, id, job.Record.Key, job.Record.Unique)
		}
		s.weight += 8
	}
	if job.Body.IsPointer() {
		part.blobs = append(part.blobs, string(job.Body[1:]))
		s.weight += 2
	}
}

func (s *Settlement) part(b *Batch) *batchSettlement {
	if s.last != nil && s.last.batch == b {
		return s.last
	}
	if i := slices.IndexFunc(s.batches, func(part *batchSettlement) bool { return part.batch == b }); i >= 0 {
		s.last = s.batches[i]
		return s.last
	}
	s.last = &batchSettlement{batch: b, left: b.Left, marks: bytes.Repeat([]byte{'0'}, len(b.Jobs))}
	copy(s.last.marks, b.marks)
	s.batches = append(s.batches, s.last)
	s.bytes += len(b.Jobs)
	s.weight += 8
	return s.last
}

// appendTo adds the arguments that the prelude's settle reads.
func (s *Settlement) appendTo(args []string) []string {
	args = append(args, itoa(len(s.batches)))
	for _, part := range s.batches {
		marks := ""
		if part.left > 0 {
			marks = string(part.marks)
		}
		args = append(args, part.batch.Name, itoa(part.batch.Left), itoa(part.left), marks, itoa(part.plainDone))
		for _, values := range [][]string{part.recordsDone, part.holdings, part.acks, part.blobs, part.outcomes} {
			args = appendList(args, values...)
		}
	}
	return args
}

// Confirm notes in the batches that Redis has applied the settlement, and
// returns those that have no job left.
func (s *Settlement) Confirm() (emptied []*Batch) {
	for _, part := range s.batches {
		part.batch.Left, part.batch.marks = part.left, part.marks
		if part.left == 0 {
			emptied = append(emptied, part.batch)
		}
	}
	return emptied
}
