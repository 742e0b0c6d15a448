package cli

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/program"
	"github.com/ferryq/ferry/internal/store"
)

// The statuses that mean more than a failure, as sysexits.h numbers them.
const (
	statusPermanent = 65 // EX_DATAERR
	statusSnooze    = 75 // EX_TEMPFAIL
)

// handler turns runs of a program into the outcomes of jobs.
type handler struct {
	program *program.Program
	hurry   context.Context
	stop    func(cause error) // ends the worker
	snooze  time.Duration
	running atomic.Int64
}

func (w *workCommand) newHandler(command []string, stop func(error)) (*handler, error) {
	p, err := program.New(command, program.Config{
		Env:    w.connection.environment(),
		Stdout: asText(w.stdout), Stderr: asText(w.stderr),
		MaxOutput: store.MaxPayload + 1, // so that a result over the limit is refused, not cut
		KillAfter: w.killAfter,
	})
	if err != nil {
		return nil, usage("%w", err)
	}
	return &handler{program: p, hurry: w.hurry, stop: stop, snooze: w.snooze}, nil
}

// killAfter is short where the job is about to pass to another worker.
func (w *workCommand) killAfter(cause error) time.Duration {
	const short = 500 * time.Millisecond
	switch {
	case errors.Is(cause, ferry.ErrTimeout), errors.Is(cause, ferry.ErrCancelled):
		return 2 * time.Second
	case w.limit > 0:
		return min(short, w.limit/100) // a short run leaves its handlers less time to return
	}
	return short
}

func (h *handler) run(ctx context.Context, input []byte, env ...string) ([]byte, error) {
	h.running.Add(1)
	defer h.running.Add(-1)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(h.hurry, func() { cancel(errInterrupted) })()

	output, err := h.program.Run(ctx, input, env...)
	if failure, ok := errors.AsType[*program.Failure](err); ok && errors.Is(err, ferry.ErrTimeout) {
		failure.Cause = errors.New("stopped") // the engine names the timeout
	}
	switch status := program.ExitCode(err); {
	case errors.Is(err, program.ErrOutputLost):
		h.stop(err)
		return nil, ferry.Snooze(0)
	case errors.Is(err, errInterrupted):
		return nil, ferry.Snooze(0)
	case status == statusPermanent:
		return nil, ferry.Permanent(err)
	case status == statusSnooze:
		return nil, ferry.Snooze(h.snooze)
	}
	return output, err
}

// adapter is a handler for the jobs of one type.
type adapter[T any] struct {
	*handler
	encode func(T) ([]byte, error)
}

func (a adapter[T]) result(ctx context.Context, job *ferry.Job[T]) ([]byte, error) {
	input, err := a.encode(job.Data)
	if err != nil {
		return nil, ferry.Permanent(err)
	}
	headers := "{}"
	if len(job.Headers) > 0 {
		headers = string(bytes.TrimSpace(jsonLine(job.Headers)))
	}
	return a.run(ctx, input, "FERRY_JOB_ID="+job.ID, "FERRY_ATTEMPT="+strconv.Itoa(job.Attempt), "FERRY_HEADERS="+headers,
		"FERRY_KEY="+strings.ReplaceAll(job.Key, "\x00", `\x00`)) // no environment can hold a NUL
}

func (a adapter[T]) one(ctx context.Context, job *ferry.Job[T]) error {
	_, err := a.result(ctx, job)
	return err
}

// batch gives the program one payload a line, and every job its outcome.
func (a adapter[T]) batch(ctx context.Context, jobs []*ferry.Job[T]) error {
	var input []byte
	var ids []string
	outcomes, attempt := ferry.BatchErrors{}, 0
	for i, job := range jobs {
		line, err := a.encode(job.Data)
		if line = bytes.TrimSuffix(line, []byte("\n")); bytes.Contains(line, []byte("\n")) {
			err = errors.New("the payload has several lines, so it cannot be one line of a batch")
		}
		if err != nil {
			outcomes[i] = ferry.Permanent(err)
			continue
		}
		input, ids, attempt = append(append(input, line...), '\n'), append(ids, job.ID), max(attempt, job.Attempt)
	}
	if len(ids) == 0 {
		return outcomes
	}
	_, err := a.run(ctx, input, "FERRY_JOB_ID="+strings.Join(ids, " "), "FERRY_ATTEMPT="+strconv.Itoa(attempt))
	if len(outcomes) == 0 {
		return err
	}
	for i := range jobs {
		if outcomes[i] == nil {
			outcomes[i] = err
		}
	}
	return outcomes
}
