//go:build !unix

package redisproc

import "os"

// This system has no signals that suspend and resume a process.
var freezeSignal, thawSignal os.Signal
