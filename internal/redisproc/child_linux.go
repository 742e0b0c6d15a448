package redisproc

import "syscall"

// childAttributes makes the server die with its parent. That makes it safe to
// give it a process group of its own, so that Ctrl-C reaches only the parent,
// which can finish its work before it stops the server.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
