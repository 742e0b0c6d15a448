package program

import (
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// attributes keeps Ctrl-C for the worker, which lets its programs finish.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// Windows has no guard process, so a program outlives a worker that is killed.
type guard struct{}

func startGuard() (*guard, error) { return &guard{}, nil }

// Guard does nothing on Windows.
func Guard(io.Reader) {}

func (*guard) close() {}

// group is a program and, through a job object, what it starts.
type group struct {
	leader *os.Process
	job    windows.Handle
}

func (*guard) adopt(leader *os.Process) group {
	job, _ := windows.CreateJobObject(nil, nil)
	// If this fails, stop still ends the program itself.
	_ = leader.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	return group{leader, job}
}

func (g group) release() { _ = windows.CloseHandle(g.job) }

// stop ends the group at once, as there is no signal to ask with.
func (g group) stop(time.Duration) {
	_ = windows.TerminateJobObject(g.job, 1)
	_ = g.leader.Kill()
}
