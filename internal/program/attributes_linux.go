package program

import "syscall"

// attributes ends the program with its worker even if the guard is killed too.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
