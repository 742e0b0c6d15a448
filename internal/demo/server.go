package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/alicebob/miniredis/v2"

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
		mini, err := miniredis.Run()
		if err != nil {
			return server{}, err
		}
		return server{"miniredis in this process, as no redis-server or valkey-server is on PATH", "redis://" + mini.Addr(), mini.Close}, nil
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
