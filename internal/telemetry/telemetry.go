// Package telemetry has what metrics and traces must agree on.
package telemetry

import (
	"errors"
	"strings"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/engine"
)

// Result says how a push or a handler returned: "ok", "error", or "postponed"
// for a snooze or a throttle, which is no failure. A batch has its worst job's.
func Result(err error) string {
	if each, apart := errors.AsType[ferry.BatchErrors](err); apart {
		worst := "ok"
		for _, err := range each {
			if result := Result(err); result == "error" || worst == "ok" {
				worst = result
			}
		}
		return worst
	}
	if verdict, ok := errors.AsType[*engine.Verdict](err); ok && verdict.Err == nil {
		return "postponed"
	} else if err != nil {
		return "error"
	}
	return "ok"
}

// Text makes a name or an error valid UTF-8, without which a label panics and an export of spans fails.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Cause returns the handler's own error, without what Permanent or RetryAfter put around it.
func Cause(err error) error {
	if verdict, ok := errors.AsType[*engine.Verdict](err); ok && verdict.Err != nil {
		return verdict.Err
	}
	return err
}
