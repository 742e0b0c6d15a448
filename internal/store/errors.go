package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// The root package documents these.
var (
	ErrNotStored     = errors.New("not stored")
	ErrUnknown       = errors.New("unknown whether stored")
	ErrNotReplicated = errors.New("stored but not replicated")
	ErrFull          = errors.New("no memory left in Redis")
	ErrBacklog       = errors.New("the backlog is at its limit")
	ErrTooLarge      = errors.New("too large")
	ErrInvalid       = errors.New("invalid argument")
	ErrUnsuitable    = errors.New("unsuitable server")
	ErrRefused       = errors.New("refused")
	ErrUnreachable   = errors.New("cannot reach Redis")
	ErrNotFound      = errors.New("not found")
	ErrLeaseLost     = errors.New("the lease was lost")
	ErrClosed        = errors.New("closed")
)

// Lasting reports whether waiting cannot fix err.
func Lasting(err error) bool {
	return slices.ContainsFunc([]error{ErrRefused, ErrUnsuitable, ErrInvalid, ErrTooLarge, ErrFull, ErrNotFound, ErrLeaseLost, ErrClosed},
		func(target error) bool { return errors.Is(err, target) })
}

// Passing reports whether err is a failure of Redis, or of the way to it, that may pass.
func Passing(err error) bool {
	_, answered := errors.AsType[replyError](err)
	return !Lasting(err) && (answered || errors.Is(err, ErrUnreachable))
}

// unsentError marks a failure that came before anything was sent.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// replyError is an error that Redis answered with, so the command had no effect.
type replyError string

func (e replyError) Error() string { return string(e) }

func hasCode(err error, code string) bool {
	reply, ok := errors.AsType[replyError](err)
	return ok && strings.HasPrefix(string(reply), code)
}

// harmless reports whether a call that failed with err surely changed nothing.
func harmless(err error) bool {
	_, unsent := errors.AsType[unsentError](err)
	_, answered := errors.AsType[replyError](err)
	return unsent || answered
}

// observe turns a driver's error into one of Ferry's, and records the server's health.
func (s *Store) observe(ctx context.Context, err error) error {
	if err == nil {
		s.health.record(nil)
		return nil
	}
	if s.life.Err() != nil {
		return ErrClosed
	}
	reply, answered := errors.AsType[*rueidis.RedisError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case answered:
		err = explain(replyError(reply.Error()))
	case ctx.Err() != nil:
		return ctx.Err()
	case untrusted:
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	case errors.Is(err, context.DeadlineExceeded):
		// Left as it is, it would pass for the end of the caller's own context.
		err = fmt.Errorf("%w at %s: no answer in time", ErrUnreachable, s.address)
	case !Lasting(err):
		err = fmt.Errorf("%w at %s: %w", ErrUnreachable, s.address, err)
	}
	if l := s.link.Load(); l != nil && hasCode(err, "MOVED") && l.shared.Mode() != rueidis.ClientModeCluster {
		// The driver takes a node that refuses to give its map for a lone server.
		err = fmt.Errorf("%w: the server is part of a Cluster, and denies CLUSTER SLOTS or CLUSTER SHARDS (%w)", ErrRefused, err)
	}
	if hasCode(err, "READONLY") {
		s.sockets.closeAll() // the address may lead to a new primary by now
	}
	if !errors.Is(err, ErrFull) && !hasCode(err, "NOSCRIPT") {
		s.health.record(err)
	}
	return err
}

func explain(reply replyError) error {
	code, detail, _ := strings.Cut(string(reply), " ")
	switch {
	case strings.Contains(string(reply), "OOM command not allowed"):
		return fmt.Errorf("%w: %w", ErrFull, reply)
	case strings.Contains(string(reply), "cluster support disabled"):
		return fmt.Errorf("%w: addr= in the URL needs a Cluster, or master_set= for Sentinel", ErrRefused)
	case code == "FERRY_FORMAT":
		return fmt.Errorf("%w: %w; upgrade Ferry", ErrRefused, replyError(detail))
	case code == "FERRY_RULE":
		return fmt.Errorf("%w (%w)", ErrRule, replyError(detail))
	case code == "FERRY_GROUP":
		return fmt.Errorf("%w: the group does not exist; name where it starts to create it", ErrRefused)
	case slices.Contains([]string{"WRONGPASS", "NOAUTH", "NOPERM", "WRONGTYPE", "DENIED"}, code),
		slices.ContainsFunc([]string{"DB index", "SELECT is not allowed", "unknown command", "Unknown Redis command", "Unknown command", "AUTH <password>", "ACL failure", "The user executing", "No such master with that name"},
			func(phrase string) bool { return strings.Contains(string(reply), phrase) }):
		return fmt.Errorf("%w: %w", ErrRefused, reply)
	}
	return reply
}

// ErrRule refuses a worker that would derive keys in another way than the others.
var ErrRule = fmt.Errorf("%w: this worker's key rule differs from the stored one; to change it, run `ferry clear-rule`", ErrRefused)

// Backoff paces retries: from a few milliseconds up to a second, with jitter.
type Backoff struct{ last time.Duration }

// Wait sleeps for the next pause. It returns false if ctx ended first.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, 8*time.Millisecond), time.Second)
	timer := time.NewTimer(b.last/2 + rand.N(b.last/2))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
