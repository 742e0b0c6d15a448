//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"
)

// process is one life of a worker or a producer.
type process struct {
	orders
	cmd    *exec.Cmd
	stdin  io.Closer
	killed atomic.Bool
	exited chan struct{}
	// ended is set before exited is closed.
	ended moment
}

func (p *process) String() string { return fmt.Sprint(p.Role, "-", p.Number) }

// startProcess runs this program again as a child, with its ledger and its log in dir.
func startProcess(dir string, o orders) (*process, error) {
	p := &process{orders: o, exited: make(chan struct{})}
	p.Ledger = filepath.Join(dir, p.String()+".ledger")
	if err := os.WriteFile(p.Ledger, nil, 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, p.String()+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(p.orders)
	if err != nil {
		return nil, err
	}

	p.cmd = exec.Command(self)
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), childVariable+"="+string(encoded)), log
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState keeps the outcome
		p.ended = now()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // it fails only if the process has ended
	<-p.exited
}

// stop asks for a clean stop, and waits for it.
func (p *process) stop() error {
	_ = p.stdin.Close()
	select {
	case <-p.exited:
		return nil
	case <-time.After(30 * time.Second):
		p.kill()
		return fmt.Errorf("%s did not stop within 30 seconds", p)
	}
}

// abandoned and broke are for a process that has ended.
func (p *process) abandoned() bool { return p.cmd.ProcessState.ExitCode() == abandonedCode }

func (p *process) broke() bool {
	state := p.cmd.ProcessState
	return !state.Success() && !p.abandoned() && (state.Exited() || !p.killed.Load())
}
