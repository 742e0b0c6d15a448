package redistest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry/internal/redisproc"
)

// A Server is one private server in a temporary directory. Stop, Kill,
// Restart, Freeze and Thaw come from [redisproc.Server].
type Server struct {
	*redisproc.Server
	dir   string
	login rueidis.ClientOption // How Do connects.
}

// Start runs a private server for one test. It saves nothing unless args say
// so, as in "--appendonly", "yes".
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	s, err := NewServer(args...)
	return keep(t, s, err)
}

// NewServer is [Start] for programs.
func NewServer(args ...string) (*Server, error) {
	defaults := []string{
		"--save", "",
		"--enable-debug-command", "local",
		"--repl-diskless-sync-delay", "0",
		"--repl-ping-replica-period", "1",
	}
	return newServer(redisproc.Config{Args: slices.Concat(defaults, args)}, nil)
}

// newServer starts a server in a new directory that holds the given files.
// Servers read a relative path from there, and so does config.File.
func newServer(config redisproc.Config, files map[string][]byte) (_ *Server, err error) {
	if config.Dir, err = os.MkdirTemp("", "ferry-redis-"); err != nil {
		return nil, err
	}
	defer onError(&err, func() { _ = os.RemoveAll(config.Dir) })
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(config.Dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	if config.File != "" {
		config.File = filepath.Join(config.Dir, config.File)
	}
	config.Binary = os.Getenv("FERRY_TEST_SERVER")

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	process, err := redisproc.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	login := rueidis.ClientOption{InitAddress: []string{process.Addr()}, ForceSingleClient: true}
	return &Server{Server: process, dir: config.Dir, login: login}, nil
}

// onError, when deferred, undoes a constructor's work if it fails.
func onError(err *error, undo func()) {
	if *err != nil {
		undo()
	}
}

// Close kills the server and deletes its data.
func (s *Server) Close() {
	s.Server.Close()
	_ = os.RemoveAll(s.dir)
}

// Do runs one command on a new connection to this very node.
func (s *Server) Do(command string, args ...string) (rueidis.RedisMessage, error) {
	client, err := dial(s.login)
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	defer client.Close()
	reply, err := client.Do(context.Background(), client.B().Arbitrary(command).Args(args...).Build()).ToMessage()
	if err != nil {
		return reply, fmt.Errorf("%s on %s: %w", command, s.Addr(), err)
	}
	return reply, nil
}

func (s *Server) run(command string, args ...string) error {
	_, err := s.Do(command, args...)
	return err
}

func (s *Server) text(command string, args ...string) (string, error) {
	reply, err := s.Do(command, args...)
	if err != nil {
		return "", err
	}
	return reply.ToString()
}

// says reports whether the server answers a command with the given text in it.
func (s *Server) says(want, command string, args ...string) bool {
	reply, err := s.text(command, args...)
	return err == nil && strings.Contains(reply, want)
}

// Info returns one field of INFO, such as "used_memory" or "role".
func (s *Server) Info(field string) (string, error) {
	info, err := s.text("INFO", "everything")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(info) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("INFO on %s has no field %q", s.Addr(), field)
}

// Flush deletes every key and every cached script, as a restart without
// persistence would, but keeps connections open.
func (s *Server) Flush() error {
	if err := s.run("FLUSHALL"); err != nil {
		return err
	}
	return s.run("SCRIPT", "FLUSH")
}

// Fill lowers maxmemory far below what the server uses, so that it refuses
// growing writes until Unfill, however much is deleted meanwhile. For a server
// that workers can drain, set "--maxmemory" and write until it is full.
func (s *Server) Fill() error { return s.run("CONFIG", "SET", "maxmemory", "1") }

// Unfill removes the memory limit.
func (s *Server) Unfill() error { return s.run("CONFIG", "SET", "maxmemory", "0") }

func (s *Server) port() string { return strconv.Itoa(s.Port()) }
