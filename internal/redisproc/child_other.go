//go:build !linux

package redisproc

import "syscall"

// childAttributes leaves the server in its parent's process group: with no
// parent-death signal, that is what lets Ctrl-C end both.
func childAttributes() *syscall.SysProcAttr { return nil }
