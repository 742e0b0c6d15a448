package redisproc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

var errPortTaken = errors.New("the port is taken")

// A process is one run of a server.
type process struct {
	cmd    *exec.Cmd
	log    *serverLog
	exited chan struct{}
}

// spawn starts a process and waits until it is ready.
func spawn(ctx context.Context, binary string, args []string) (*process, error) {
	p := &process{cmd: exec.Command(binary, args...), log: newServerLog(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	p.cmd.SysProcAttr = childAttributes()
	// A fork that is saving a snapshot can hold the log open after a kill.
	p.cmd.WaitDelay = 100 * time.Millisecond

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, err
	}
	select {
	case <-p.log.ready:
		return p, nil
	case <-p.exited:
		if strings.Contains(p.log.String(), "already in use") {
			return nil, fmt.Errorf("%w:\n%s", errPortTaken, p.log)
		}
		return nil, fmt.Errorf("%s:\n%s", p.cmd.ProcessState, p.log)
	case <-ctx.Done():
		p.kill()
		return nil, fmt.Errorf("%w:\n%s", context.Cause(ctx), p.log)
	}
}

func (p *process) run(started chan<- error) {
	// Linux sends the parent-death signal when the thread that forked ends,
	// not the process, so that thread must be kept until the child is gone.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // ProcessState keeps the outcome.
	}
}

func (p *process) signal(sig os.Signal) error {
	if sig == nil {
		return errors.ErrUnsupported
	}
	return p.cmd.Process.Signal(sig)
}

func (p *process) stop(ctx context.Context) error {
	defer p.kill()
	if p.signal(syscall.SIGTERM) != nil {
		return nil // It has ended already, or this system can only kill.
	}
	_ = p.signal(thawSignal) // A frozen process would never see the request.
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}
