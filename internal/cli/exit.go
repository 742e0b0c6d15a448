package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/safetext"
	"github.com/ferryq/ferry/internal/store"
)

const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitNotFound    = 4
	exitInDoubt     = 5
	exitJobFailed   = 6
	exitInterrupted = 130
)

const exitCodeHelp = `Exit codes: 0 success, 1 failure, 2 bad command line, 3 Redis is out of reach,
4 not found, 5 a push is in doubt, 6 an awaited job failed, 130 interrupted.`

// exitError is an error that has its own exit code.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func usage(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

var errInterrupted = exitError{errors.New("interrupted"), exitInterrupted}

func exitCode(err error) int {
	switch exit, own := errors.AsType[exitError](err); {
	case own:
		return exit.code
	case errors.Is(err, ferry.ErrUnknown), errors.Is(err, ferry.ErrNotReplicated):
		return exitInDoubt
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, ferry.ErrInvalid):
		return exitUsage
	case store.Passing(err):
		return exitUnreachable
	case errors.Is(err, ferry.ErrNotFound):
		return exitNotFound
	}
	return exitFailure
}

// report prints why a command failed, and returns the exit code.
func (a *app) report(err error) int {
	if err == nil {
		return exitOK
	}
	if err == context.Canceled { //nolint:errorlint // one that is wrapped says more
		err = errInterrupted
	}
	a.note("%v", err)
	return exitCode(err)
}

// urlPassword finds passwords in whatever quotes a URL, such as the complaint about a mistyped flag.
var urlPassword = regexp.MustCompile(`(://[^:/\s[]*:)\S*(@)|(password=)[^&\s"]+`)

// note writes one line for people, on standard error.
func (a *app) note(format string, args ...any) {
	line := urlPassword.ReplaceAllString(fmt.Sprintf(format, args...), "${1}${3}xxxxx${2}")
	fmt.Fprintln(a.stderr, "ferry:", safetext.Line(line))
}
