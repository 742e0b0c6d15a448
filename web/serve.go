package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/ferryq/ferry"
)

// ErrExposed means that [Serve] was given an address that other machines can
// reach, and neither a token nor a password.
var ErrExposed = errors.New("an address other than loopback needs a token or a password")

// patience bounds a slow client: for its headers, its body, and taking each part of an answer.
type patience struct{ header, body, answer time.Duration }

var defaultPatience = patience{header: 5 * time.Second, body: 30 * time.Second, answer: time.Minute}

// Serve listens on addr, such as "127.0.0.1:8080", and serves [New]'s handler.
// Once it listens it calls ready, if set, with the dashboard's URL. It blocks
// until ctx ends, gives requests 5 seconds to finish, and returns nil.
//
// A client has 5 seconds to send its headers and 30 for its whole request.
func Serve(ctx context.Context, client *ferry.Client, addr string, options Options, ready func(url string)) error {
	local, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w: cannot listen on %q: %w", ferry.ErrInvalid, addr, err)
	}
	if !local.IP.IsLoopback() && options.Token == "" && options.Password == "" {
		return fmt.Errorf("cannot listen on %q: %w", addr, ErrExposed)
	}
	listener, err := net.ListenTCP("tcp", local)
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(addr)
	options.Hosts = append(slices.Clip(options.Hosts), host)
	if ready != nil {
		ready(browserURL(listener.Addr().(*net.TCPAddr)))
	}
	return serve(ctx, listener, New(client, options), defaultPatience)
}

func browserURL(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d/", addr.Port)
	}
	return "http://" + addr.String() + "/"
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, limit patience) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: limit.header,
		ReadTimeout:       limit.body,
		WriteTimeout:      limit.answer,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    128 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends whatever outlasts the grace
	return nil
}
