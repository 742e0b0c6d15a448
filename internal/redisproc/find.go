package redisproc

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
)

// ErrNotInstalled means that no server is on PATH.
var ErrNotInstalled = errors.New("neither redis-server nor valkey-server is on PATH")

// Find returns the path of redis-server, or else of valkey-server. When there
// is neither, the error wraps [ErrNotInstalled] and gives the install command.
func Find() (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w; %s", ErrNotInstalled, installAdvice())
}

func installAdvice() string {
	if runtime.GOOS == "windows" {
		return "install one under WSL"
	}
	for _, manager := range []struct{ name, command string }{
		{"apt-get", "sudo apt-get install redis-server"},
		{"dnf", "sudo dnf install valkey"},
		{"apk", "sudo apk add redis"},
		{"brew", "brew install valkey"},
	} {
		if _, err := exec.LookPath(manager.name); err == nil {
			return "install one with: " + manager.command
		}
	}
	return "install the redis or valkey package of your system"
}
