package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ferryq/ferry/internal/redisproc"
)

// durable has the disk confirm each write before Redis does. Pushes share their writes, so this costs little.
var durable = []string{"--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction", "--save", "", "--pidfile", "redis.pid"}

// startLocal runs a server on the data in dir. The directory remembers its
// port, so that its URL stays the same and no second server shares its files.
func startLocal(ctx context.Context, dir string, port int) (*redisproc.Server, error) {
	binary, err := redisproc.Find()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	memo := filepath.Join(dir, "port")
	text, _ := os.ReadFile(memo) // a new directory has none
	last, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if last > 0 {
		free, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(last)))
		if err != nil {
			return nil, fmt.Errorf("a server may be running on %s already, as its port %d is taken; if not, delete %s", dir, last, memo)
		}
		free.Close()
	}
	server, err := redisproc.Start(ctx, redisproc.Config{Binary: binary, Dir: dir, Port: cmp.Or(port, last), Args: durable})
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(memo, fmt.Appendln(nil, server.Port()), 0o600); err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

// supervise starts the server again whenever it ends, and fails if it will not start.
func supervise(ctx context.Context, server *redisproc.Server, log *slog.Logger) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-server.Exited():
		}
		// The pause also lets a Ctrl-C that reached the server first reach us.
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(500 * time.Millisecond):
		}
		log.Warn("the local server has ended; starting it again", "log", server.Log())
		if err := server.Restart(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
}
