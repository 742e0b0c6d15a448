// Package memredis runs miniredis, a Redis inside this process that keeps nothing
// on disk, with the one command that Ferry's scripts need and it lacks.
package memredis

import (
	"bufio"
	"io"
	"strings"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// Start listens on a free port of loopback, and returns the server's URL and what stops it.
func Start() (url string, stop func(), err error) {
	mini, err := miniredis.Run()
	if err != nil {
		return "", nil, err
	}
	srv := mini.Server()
	srv.SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		if command != "XGROUP" || len(args) != 4 || !strings.EqualFold(args[0], "SETID") {
			return false
		}
		moveGroup(srv, peer, args[1], args[2], args[3])
		return true
	})
	return "redis://" + mini.Addr(), mini.Close, nil
}

// moveGroup makes the group anew at a position. That forgets which entries are
// pending, which loses no job: Ferry keeps its own copy of all that a worker holds.
func moveGroup(srv *server.Server, peer *server.Peer, stream, group, position string) {
	unheard := server.NewPeer(bufio.NewWriter(io.Discard))
	unheard.Ctx = peer.Ctx
	srv.Dispatch(unheard, []string{"XGROUP", "DESTROY", stream, group})
	srv.Dispatch(peer, []string{"XGROUP", "CREATE", stream, group, position})
}
