// Package telemetry has what metrics and traces must agree on.
package telemetry

import (
	"errors"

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
