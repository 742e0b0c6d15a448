//go:build unix

package program

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// guard is a second process of this binary that kills the process groups of the
// running jobs when this one ends, however it ends. Without it, the children of
// a killed worker would run on beside the next attempt at their job.
type guard struct {
	cmd    *exec.Cmd
	orders io.WriteCloser
}

func startGuard() (*guard, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, GuardCommand)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &guard{cmd, orders}, cmd.Start()
}

// Guard is the guard process. It reads the IDs of process groups, negated once
// they are over, and kills those that are left when its input ends.
func Guard(orders io.Reader) {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP) // these are for the worker
	running := map[int]bool{}
	for lines := bufio.NewScanner(orders); lines.Scan(); {
		if id, _ := strconv.Atoi(lines.Text()); id > 1 {
			running[id] = true
		} else {
			delete(running, -id)
		}
	}
	for id := range running {
		_ = syscall.Kill(-id, syscall.SIGKILL)
	}
}

func (g *guard) close() {
	g.orders.Close()
	_ = g.cmd.Wait()
}

// group is a program and all that it has started.
type group struct {
	id    int
	guard *guard
}

func (g *guard) adopt(leader *os.Process) group {
	fmt.Fprintln(g.orders, leader.Pid)
	return group{leader.Pid, g}
}

func (g group) release() { fmt.Fprintln(g.guard.orders, -g.id) }

// stop asks the group to end, and kills what is left of it after patience.
func (g group) stop(patience time.Duration) {
	alive := syscall.Kill(-g.id, syscall.SIGTERM) == nil
	for deadline := time.Now().Add(patience); alive && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
		alive = syscall.Kill(-g.id, 0) == nil
	}
	if alive {
		_ = syscall.Kill(-g.id, syscall.SIGKILL)
	}
}
