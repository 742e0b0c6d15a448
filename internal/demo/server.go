package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/ferryq/ferry/internal/memredis"
	"github.com/ferryq/ferry/internal/redisproc"
)

// server is a Redis whose data goes when it closes.
type server struct {
	name, url string
	close     func()
}

func startServer(ctx context.Context) (server, error) {
	binary, err := redisproc.Find()
	if errors.Is(err, redisproc.ErrNotInstalled) {
		url, stop, err := memredis.Start()
		if err != nil {
			return server{}, err
		}
		return server{"miniredis in this process, as no redis-server or valkey-server is on PATH", url, stop}, nil
	}
	dir, err := os.MkdirTemp("", "ferry-demo-")
	if err != nil {
		return server{}, err
	}
	process, err := redisproc.Start(ctx, redisproc.Config{Binary: binary, Dir: dir, Args: []string{"--save", ""}})
	if err != nil {
		return server{}, errors.Join(err, os.RemoveAll(dir))
	}
	return server{"a private " + filepath.Base(binary), process.URL(), func() {
		process.Close()
		os.RemoveAll(dir)
	}}, nil
}
