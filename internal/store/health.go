package store

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// Health tells how the latest calls to Redis went.
type Health struct {
	// Err is why the latest call failed, or nil if it succeeded.
	Err error
	// LastSuccess is when a call last succeeded. It is zero if none has.
	LastSuccess time.Time
}

// An outage is logged when it begins, then this often, and when it ends.
const logPace = 30 * time.Second

type health struct {
	log *slog.Logger

	mu       sync.Mutex
	state    Health
	loggedAt time.Time
	logged   bool // the log's last word is a failure
	watched  int
}

// Health returns how the latest calls went.
func (s *Store) Health() Health {
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	return s.health.state
}

// LogOutages logs failures until stop is called. It is for loops that carry on
// through them; whoever else meets an error returns it.
func (s *Store) LogOutages() (stop func()) {
	add := func(n int) {
		s.health.mu.Lock()
		s.health.watched += n
		s.health.mu.Unlock()
	}
	add(1)
	return func() { add(-1) }
}

func (h *health) record(err error) {
	now := time.Now()
	h.mu.Lock()
	h.state.Err = err
	failing := err != nil && h.watched > 0 && now.Sub(h.loggedAt) > logPace
	recovered := err == nil && h.logged
	if failing {
		h.loggedAt, h.logged = now, true
	} else if err == nil {
		h.state.LastSuccess, h.logged = now, false
	}
	h.mu.Unlock()

	if failing {
		h.log.Warn("calls to Redis are failing; trying again", "error", err)
	} else if recovered {
		h.log.Info("Redis answers again")
	}
}

// panicProof keeps a faulty log handler from ending a worker.
type panicProof struct{ slog.Handler }

func (p panicProof) Enabled(ctx context.Context, level slog.Level) bool {
	defer func() { _ = recover() }()
	return p.Handler.Enabled(ctx, level)
}

func (p panicProof) Handle(ctx context.Context, record slog.Record) error {
	defer func() { _ = recover() }()
	return p.Handler.Handle(ctx, record)
}

func (p panicProof) WithAttrs(attrs []slog.Attr) (handler slog.Handler) {
	defer func() {
		if recover() != nil {
			handler = p
		}
	}()
	return panicProof{p.Handler.WithAttrs(attrs)}
}
