// Package redisproc runs an installed Redis or Valkey server as a child
// process that listens on loopback only.
package redisproc

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
)

const host = "127.0.0.1"

// Config says how to run a server.
type Config struct {
	// Binary is the server's path. The default is what [Find] returns.
	Binary string
	// Dir is an existing directory for the server's data. It is required.
	Dir string
	// Port is the port to listen on. The default is any free one.
	Port int
	// TLS makes the port speak TLS only. Args must name the certificates.
	TLS bool
	// File is an optional configuration file. A Sentinel needs one.
	File string
	// Args are further settings, such as "--appendonly", "yes". They must leave
	// the log on standard output, which is where readiness is read from.
	Args []string
}

// A Server is a child server that keeps its port and directory across
// restarts. On Linux it dies with this process. It is safe for concurrent use.
type Server struct {
	config  Config
	port    *Port
	restart sync.Mutex
	process atomic.Pointer[process]
}

// Start runs a server and returns once it has loaded its data and takes
// commands. The context bounds only that wait. The caller must call Close.
func Start(ctx context.Context, config Config) (*Server, error) {
	if config.Dir == "" {
		return nil, errors.New("a server needs a data directory")
	}
	if config.Binary == "" {
		var err error
		if config.Binary, err = Find(); err != nil {
			return nil, err
		}
	}
	// An unrelated program can bind the port between the probe and the launch.
	for triesLeft := 5; ; triesLeft-- {
		s, err := start(ctx, config)
		if config.Port != 0 || triesLeft == 0 || !errors.Is(err, errPortTaken) {
			return s, err
		}
	}
}

func start(ctx context.Context, config Config) (s *Server, err error) {
	s = &Server{config: config}
	if config.Port == 0 {
		s.port, err = ReservePort()
	} else {
		s.port, err = reserve(config.Port)
	}
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", config.Binary, err)
	}
	if err := s.launch(ctx); err != nil {
		s.port.Release()
		return nil, err
	}
	return s, nil
}

func (s *Server) launch(ctx context.Context) error {
	var args []string
	if s.config.File != "" {
		args = append(args, s.config.File)
	}
	args = append(args, "--bind", host, "--dir", s.config.Dir, "--port")
	if s.config.TLS {
		args = append(args, "0", "--tls-port")
	}
	args = append(args, strconv.Itoa(s.port.Number))
	p, err := spawn(ctx, s.config.Binary, append(args, s.config.Args...))
	if err != nil {
		return fmt.Errorf("start %s: %w", s.config.Binary, err)
	}
	s.process.Store(p)
	return nil
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return s.port.Addr() }

// Port returns the server's port number.
func (s *Server) Port() int { return s.port.Number }

// URL returns the server's address as a redis:// or rediss:// URL.
func (s *Server) URL() string {
	if s.config.TLS {
		return "rediss://" + s.Addr()
	}
	return "redis://" + s.Addr()
}

// Log returns the last lines that the current process wrote.
func (s *Server) Log() string { return s.process.Load().log.String() }

// Exited is closed when the current process has ended, for whatever reason.
func (s *Server) Exited() <-chan struct{} { return s.process.Load().exited }

// Stop asks the server to save and exit, and waits until it has. If the
// context ends first, Stop kills the server and returns the context's error.
func (s *Server) Stop(ctx context.Context) error { return s.process.Load().stop(ctx) }

// Kill ends the server as a crash would, and waits until it is gone.
func (s *Server) Kill() { s.process.Load().kill() }

// Restart kills the server if it still runs, then starts it again with the
// same port, directory and settings.
func (s *Server) Restart(ctx context.Context) error {
	s.restart.Lock()
	defer s.restart.Unlock()
	s.Kill()
	return s.launch(ctx)
}

// Freeze suspends the server: its connections stay open and nothing is
// answered. It returns [errors.ErrUnsupported] on Windows.
func (s *Server) Freeze() error { return s.process.Load().signal(freezeSignal) }

// Thaw resumes a frozen server.
func (s *Server) Thaw() error { return s.process.Load().signal(thawSignal) }

// Close kills the server if it still runs and gives up its port. Call Stop
// first where the data matters. The directory is left as it is.
func (s *Server) Close() {
	s.Kill()
	s.port.Release()
}
