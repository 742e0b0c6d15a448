package proof

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// Redis answers each of these with an error that looks as if it might pass, and never does.
func TestLastingErrorsAreNotRetried(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, context.Context){
		"a position that overflows": func(t *testing.T, ctx context.Context) {
			topic := ferry.NewTopic[int](open(t, redistest.Start(t).URL()), "t")
			var first error
			for _, first = range topic.Follow(ctx, ferry.AfterID("1-18446744073709551616")) {
				break
			}
			matches(t, first, ferry.ErrInvalid)
		},
		"a command that scripts need was renamed": func(t *testing.T, ctx context.Context) {
			server := redistest.Start(t, "--rename-command", "TIME", "hidden")
			_, err := ferry.NewQueue[int](open(t, server.URL()), "q").Push(ctx, 1)
			matches(t, err, ferry.ErrRefused)
		},
		"a Cluster hides its map": func(t *testing.T, ctx context.Context) {
			cluster := redistest.StartCluster(t, 0)
			node := got(cluster.Owner("ferry:targets"))(t)
			got(node.Do("ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all", "-cluster"))(t)
			c := open(t, "redis://app:secret@"+node.Addr())
			var err error
			for i := 0; err == nil; i++ { // until a queue is on another node
				_, err = ferry.NewQueue[int](c, fmt.Sprint("q", i)).Push(ctx, 1)
			}
			matches(t, err, ferry.ErrRefused)
		},
	}, func(t *testing.T, try func(*testing.T, context.Context)) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		try(t, ctx)
	})
}

// A transaction stores large bodies even when its script is refused, and the producer may never hear of that.
func TestRefusedScriptLeavesNoLargeBody(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := redistest.StartProxy(t, server.Addr())
	q := ferry.NewQueue[string](open(t, proxy.URL()), "q")
	dropped := proxy.DropReply(1, redistest.Command("EXEC")) // the new server knows no script
	got(q.Push(t.Context(), strings.Repeat("large", 2000)))(t)
	equal(t, "dropped replies", dropped.Hits(), 1)

	redistest.Must(t, q.Work(t.Context(), new(inbox[string]).handle, ferry.UntilEmpty()))
	awaitStats(t, q, ferry.Stats{Done: 1})
	bodies := got(server.Do("HLEN", "ferry:{queue:q}:bodies"))(t)
	equal(t, "bodies left", got(bodies.AsInt64())(t), 0)
}

// The driver would check every server's certificate against the first host in the URL.
func TestTLSAsksEachHostForItsOwnName(t *testing.T) {
	t.Parallel()
	names := make(chan string, 1)
	listener := got(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		select {
		case names <- hello.ServerName:
		default:
		}
		return nil, errors.New("only the name matters")
	}}))(t)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.(*tls.Conn).Handshake()
			_ = conn.Close()
		}
	}()

	first := redistest.StartProxy(t, listener.Addr().String())
	first.Refuse()
	open(t, fmt.Sprintf("rediss://%s?addr=localhost:%d", first.Addr(), listener.Addr().(*net.TCPAddr).Port))
	equal(t, "the name asked of the second host", receive(t, names), "localhost")
}
