// Package program runs a command once for each job, with no shell between, and
// makes sure that the command and all it starts can be stopped.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

// GuardCommand is the argument with which this binary must call [Guard].
const GuardCommand = "guard-jobs"

// So much of the end of standard error goes into a job's error.
const errorTail = 1 << 10

// ErrOutputLost means that a run succeeded, and that its standard output could not be passed on.
var ErrOutputLost = errors.New("the program's output could not be written")

// Program is a command that can run many times at once.
type Program struct {
	path   string
	args   []string
	config Config
	guard  *guard
}

// Config says how a program runs.
type Config struct {
	// Env is the environment that every run starts from.
	Env []string
	// Stdout and Stderr get the output of every run as it comes.
	Stdout, Stderr io.Writer
	// MaxOutput is how much of its standard output a run returns.
	MaxOutput int
	// KillAfter says how long a run has to exit once it was asked to, given the cause.
	KillAfter func(cause error) time.Duration
}

// New finds the command args[0]. The caller must call Close.
func New(args []string, config Config) (*Program, error) {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return nil, fmt.Errorf("cannot run %q: %w", args[0], errors.Unwrap(err))
	}
	guard, err := startGuard()
	if err != nil {
		return nil, fmt.Errorf("start the guard process: %w", err)
	}
	return &Program{path, args, config, guard}, nil
}

// Close kills whatever still runs.
func (p *Program) Close() { p.guard.close() }

// Failure is a run that did not succeed.
type Failure struct {
	// Cause is an [*exec.ExitError], or why the run was stopped.
	Cause error
	// Stderr is the end of what the run wrote there.
	Stderr string
}

func (f *Failure) Error() string { return strings.TrimSuffix(f.Cause.Error()+": "+f.Stderr, ": ") }
func (f *Failure) Unwrap() error { return f.Cause }

// Run runs the program with input on its standard input and env added to its
// environment, and returns its standard output. If ctx ends, Run stops the
// program's process group and fails, even if the program then exits with 0.
func (p *Program) Run(ctx context.Context, input []byte, env ...string) ([]byte, error) {
	// Linux sends the parent-death signal when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	stdout := &relay{to: p.config.Stdout, limit: p.config.MaxOutput}
	stderr := &relay{to: p.config.Stderr, limit: errorTail, tail: true}
	cmd := &exec.Cmd{Path: p.path, Args: p.args, Env: slices.Concat(p.config.Env, env), SysProcAttr: attributes()}
	stdin, err := start(cmd, stdout, stderr)
	if err != nil {
		return nil, err
	}
	group := p.guard.adopt(cmd.Process)
	defer group.release()
	// Only now, so that whatever has the payload is sure to end with the worker.
	go func() {
		_, _ = stdin.Write(input) // a program need not read its input
		stdin.Close()
	}()

	stopped := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(stopped)
		group.stop(p.config.KillAfter(context.Cause(ctx)))
	})
	err = cmd.Wait()
	output, complaint := stdout.finish(ctx), stderr.finish(ctx)
	if !spare() {
		<-stopped
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, &Failure{err, strings.TrimSpace(strings.ToValidUTF8(string(complaint), "\uFFFD"))}
	}
	if lost := stdout.failure.Load(); lost != nil {
		return nil, fmt.Errorf("%w: %w", ErrOutputLost, *lost)
	}
	return output, nil
}

// start gives the command pipes of our own, so that waiting for it does not
// also wait for whatever it leaves running in the background.
func start(cmd *exec.Cmd, stdout, stderr *relay) (stdin io.WriteCloser, err error) {
	if stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	for stream, r := range map[*io.Writer]*relay{&cmd.Stdout: stdout, &cmd.Stderr: stderr} {
		pipe, err := r.open()
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		*stream = pipe
	}
	return stdin, cmd.Start()
}

// ExitCode returns the status that a run exited with, or -1 if it did not exit by itself.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}
