package store

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// sockets tracks the open connections. The driver waits for a silent peer when
// it closes, and keeps talking to a primary that was demoted; closing the
// sockets ends both.
type sockets struct{ open sync.Map }

type socket struct {
	net.Conn
	sockets *sockets
	address string
}

// Read closes every connection to a peer that has fallen silent on one. Each of
// the others would otherwise take a whole timeout to find out, one after another.
func (c *socket) Read(p []byte) (int, error) {
	began := time.Now()
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) && time.Since(began) > callTimeout/2 { // not a caller's short deadline
		for other := range c.sockets.open.Range {
			if other := other.(*socket); other.address == c.address {
				_ = other.Close()
			}
		}
	}
	return n, err
}

func (c *socket) Close() error {
	c.sockets.open.Delete(c)
	return c.Conn.Close()
}

func (ss *sockets) closeAll() {
	for c := range ss.open.Range {
		_ = c.(*socket).Close()
	}
}

func (s *Store) dialer(unix bool) func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
	network := "tcp"
	if unix {
		network = "unix"
	}
	return func(ctx context.Context, address string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()

		dial := dialer.DialContext
		if config != nil {
			// The driver gives the URL's first host as the name of every server. That suits only those known by number.
			if host, _, _ := net.SplitHostPort(address); s.options.TLS == nil && net.ParseIP(host) == nil {
				config = config.Clone()
				config.ServerName = host
			}
			dial = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, unsentError{err}
		}
		if dialer.FallbackDelay == sentinelMark {
			s.sentinels.Store(conn.RemoteAddr().String(), nil)
		}
		c := &socket{conn, &s.sockets, address}
		s.sockets.open.Store(c, nil)
		if s.life.Err() != nil {
			_ = c.Close()
			return nil, ErrClosed
		}
		return c, nil
	}
}
