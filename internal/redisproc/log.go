package redisproc

import (
	"bytes"
	"regexp"
	"sync"
)

const logTail = 8 << 10

// readyLine is what a server, or a Sentinel, logs once it listens and has
// loaded its data. Unlike an answer to PING it cannot come from another
// program on the same port, and it needs neither password nor certificate.
var readyLine = regexp.MustCompile(`Ready to accept connections|Sentinel ID is`)

// A serverLog keeps the end of a server's output and watches for readyLine.
type serverLog struct {
	ready chan struct{}

	mu      sync.Mutex
	isReady bool
	tail    []byte
}

func newServerLog() *serverLog { return &serverLog{ready: make(chan struct{})} }

func (l *serverLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, p...)
	if !l.isReady && readyLine.Match(l.tail) {
		l.isReady = true
		close(l.ready)
	}
	l.tail = l.tail[max(0, len(l.tail)-logTail):]
	return len(p), nil
}

func (l *serverLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(bytes.TrimSpace(l.tail))
}
