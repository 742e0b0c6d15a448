package ferry

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferryq/ferry/internal/engine"
	"github.com/ferryq/ferry/internal/store"
)

// A failed push matches exactly one of these three, by [errors.Is].
var (
	// ErrNotStored means that the job is surely not in Redis, so it is safe to push again.
	ErrNotStored = store.ErrNotStored
	// ErrUnknown means that the job was sent and no answer came. Pushing it again may run it twice.
	ErrUnknown = store.ErrUnknown
	// ErrNotReplicated means that the primary has the job and no replica has confirmed it.
	ErrNotReplicated = store.ErrNotReplicated
)

// Why a call fails.
var (
	// ErrFull means that Redis is at its memory limit.
	ErrFull = store.ErrFull
	// ErrBacklog means that as many jobs wait as [Limits] allow.
	ErrBacklog = store.ErrBacklog
	// ErrTooLarge means that a payload, a result, headers or progress are over their limit.
	ErrTooLarge = store.ErrTooLarge
	// ErrInvalid means a bad name, URL or option.
	ErrInvalid = store.ErrInvalid
	// ErrUnsuitable means that the server is too old, or evicts keys.
	ErrUnsuitable = store.ErrUnsuitable
	// ErrRefused means something that waiting cannot fix: a wrong password, a
	// denied command, a key of another type, a newer stored format, another key
	// rule, a Stream's missing group, or deleting a group that has workers.
	ErrRefused = store.ErrRefused
	// ErrUnreachable means that Redis did not answer. It also ends the context of a
	// keyed job's handler, or of a [Lock], whose lease could not be renewed in time.
	ErrUnreachable = store.ErrUnreachable
	// ErrNotFound means that there is no such job or schedule. A job that is done is not kept unless asked.
	ErrNotFound = store.ErrNotFound
	// ErrClosed means that the client or the subscription was closed.
	ErrClosed = store.ErrClosed
	// ErrLocked means that another owner has the lock.
	ErrLocked = errors.New("the lock is taken")
	// ErrGap means that messages were, or may have been, missed here. Reading can go on.
	ErrGap = errors.New("messages may have been missed")
)

// Why a handler's context ends, by [context.Cause].
var (
	// ErrTimeout means that the job has run for its [Timeout].
	ErrTimeout = engine.ErrTimeout
	// ErrStopping means that the worker is stopping and its [Grace] is over. The job spends no attempt.
	ErrStopping = engine.ErrStopping
	// ErrCancelled means that the job was cancelled, and will not be retried.
	ErrCancelled = engine.ErrCancelled
	// ErrLeaseLost means that the job, or a [Lock], may be in other hands by now.
	ErrLeaseLost = store.ErrLeaseLost
)

// PushError says what became of the jobs of a failed push.
type PushError struct {
	// Outcome is ErrNotStored, ErrUnknown or ErrNotReplicated.
	Outcome error
	// Stored counts the jobs, from the first, that are stored. Unknown counts
	// those after them that may be. The rest are not.
	Stored, Unknown int
	// Cause says why.
	Cause error
}

func (e *PushError) Error() string { return (*store.PushError)(e).Error() }

// Unwrap lets [errors.Is] find both the outcome and the cause.
func (e *PushError) Unwrap() []error { return []error{e.Outcome, e.Cause} }

// AbandonedError is what Work returns when a stop left jobs undone. They run again.
type AbandonedError struct {
	// Running are the IDs of jobs whose handlers had not returned.
	Running []string
	// Unsettled are the IDs of jobs whose outcomes Redis could not be told.
	Unsettled []string
}

func (e *AbandonedError) Error() string { return (*engine.AbandonedError)(e).Error() }

// JobError is what [Task.Wait] returns for a job that ended without a result.
type JobError struct {
	ID    string
	State State
	// Message is the job's last error, if it had one.
	Message string
}

func (e *JobError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("job %s is %s: %s", e.ID, e.State, e.Message), ": ")
}

// Is matches [ErrCancelled] if the job was cancelled.
func (e *JobError) Is(target error) bool { return target == ErrCancelled && e.State == Cancelled }
