package store

import (
	"context"
	"fmt"

	"github.com/redis/rueidis"
)

// MaxProgress limits a note and a checkpoint together.
const MaxProgress = 1 << 20

// Progress is what a handler has saved of its work.
type Progress struct {
	// Done and Total count in any unit that the handler likes.
	Done  int64  `json:"done"`
	Total int64  `json:"total,omitempty"`
	Note  string `json:"note,omitempty"`
	// Checkpoint is whatever the next attempt needs in order to resume.
	Checkpoint []byte `json:"checkpoint,omitempty"`
}

// SaveProgress stores the progress of a batch's i-th job, or returns ErrLeaseLost.
func (w *Worker) SaveProgress(ctx context.Context, b *Batch, i int, p Progress) error {
	if size := len(p.Note) + len(p.Checkpoint); size > MaxProgress {
		return fmt.Errorf("%w: the progress is %d bytes, and the limit is %d", ErrTooLarge, size, MaxProgress)
	}
	return leaseHeld(patiently(ctx, w.store, func() (rueidis.RedisMessage, error) {
		return w.store.run(ctx, progressScript, w.keys, w.ID, w.ID, b.Name, itoa(i), storedID(b.Jobs[i].ID), marshal(p))
	}))
}

// Progress returns what an earlier attempt at a job saved.
func (w *Worker) Progress(ctx context.Context, id string) (Progress, error) {
	return w.store.progress(ctx, w.keys, id)
}

func (s *Store) progress(ctx context.Context, k *keys, id string) (Progress, error) {
	reply, err := s.command(ctx, "HGET", k.key("progress"), storedID(id))
	if err != nil {
		return Progress{}, err
	}
	return parseProgress(reply)
}

func parseProgress(reply rueidis.RedisMessage) (p Progress, err error) {
	if !reply.IsNil() {
		err = unmarshal(text(reply), &p)
	}
	return p, err
}

// Progressing returns the IDs of the jobs that have saved progress.
func (s *Store) Progressing(ctx context.Context, t Target) (map[string]bool, error) {
	reply, err := s.command(ctx, "HKEYS", s.keys(t).key("progress"))
	ids := map[string]bool{}
	for _, id := range items(reply) {
		ids[publicID(text(id))] = true
	}
	return ids, err
}
