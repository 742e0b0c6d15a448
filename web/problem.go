package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// problem is a failed request, as the API tells it.
type problem struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"error"`

	// A push says what became of its jobs, and a call that works in steps how far it came.
	Outcome string       `json:"outcome,omitempty"`
	Stored  []admin.Ref  `json:"stored,omitempty"`
	Unknown int          `json:"unknown,omitempty"`
	Tally   *admin.Tally `json:"tally,omitempty"`
}

func (p *problem) Error() string { return p.Message }

// causes are in order, since one error can match several.
var causes = []struct {
	err    error
	status int
	code   string
}{
	{ferry.ErrNotReplicated, http.StatusServiceUnavailable, "unavailable"},
	{ferry.ErrInvalid, http.StatusBadRequest, "invalid"},
	{ferry.ErrNotFound, http.StatusNotFound, "not_found"},
	{ferry.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{admin.ErrKeyReused, http.StatusUnprocessableEntity, "key_reused"},
	{ferry.ErrRefused, http.StatusConflict, "refused"},
	{ferry.ErrBacklog, http.StatusTooManyRequests, "backlog"},
	{ferry.ErrFull, http.StatusInsufficientStorage, "full"},
}

var outcomes = map[error]string{ferry.ErrNotStored: "not_stored", ferry.ErrUnknown: "unknown", ferry.ErrNotReplicated: "not_replicated"}

func explain(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	p := &problem{Status: http.StatusServiceUnavailable, Code: "unavailable", Message: err.Error()}
	if push, ok := errors.AsType[*ferry.PushError](err); ok {
		p.Outcome, p.Unknown = outcomes[push.Outcome], push.Unknown
	} else if errors.Is(err, context.DeadlineExceeded) {
		p.Message = "Redis did not answer in time: " + p.Message
	}
	for _, cause := range causes {
		if errors.Is(err, cause.err) {
			p.Status, p.Code = cause.status, cause.code
			break
		}
	}
	return p
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ferry.ErrInvalid, fmt.Sprintf(format, args...))
}

// bodyError blames the client for a body that could not be read or decoded.
func bodyError(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return fmt.Errorf("%w: a request may be up to %d MiB", ferry.ErrTooLarge, maxBody>>20)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &problem{Status: http.StatusRequestTimeout, Code: "too_slow", Message: "the body did not arrive in time"}
	}
	return invalid("the body: %v", err)
}
