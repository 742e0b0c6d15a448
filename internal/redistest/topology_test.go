package redistest_test

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

var must = redistest.Must

func set(ctx context.Context, c rueidis.Client, key, value string) error {
	return c.Do(ctx, c.B().Set().Key(key).Value(value).Build()).Error()
}

func wantValue(t *testing.T, url, key, want string) {
	t.Helper()
	c := redistest.Raw(t, url)
	got, err := c.Do(t.Context(), c.B().Get().Key(key).Build()).ToString()
	if got != want || (err != nil && !rueidis.IsRedisNil(err)) {
		t.Fatalf("GET %s = %q, %v; want %q", key, got, err, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v; want one with %q", err, text)
	}
}

// wantNoAnswer checks that a write is neither answered nor refused.
func wantNoAnswer(t *testing.T, c rueidis.Client, key, value string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := set(ctx, c, key, value); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("SET: %v; want no answer", err)
	}
}

// replicas writes a key and returns how many replicas confirm it in time.
func replicas(t *testing.T, url, key string, within time.Duration) int64 {
	t.Helper()
	c := redistest.Raw(t, url)
	replies := c.DoMulti(t.Context(),
		c.B().Set().Key(key).Value("v").Build(),
		c.B().Wait().Numreplicas(1).Timeout(within.Milliseconds()).Build())
	n, err := replies[1].AsInt64()
	must(t, err)
	return n
}

func TestSharedServer(t *testing.T) {
	t.Parallel()
	key := redistest.Prefix(t)
	must(t, set(t.Context(), redistest.Raw(t, redistest.URL(t)), key, "v"))
	wantValue(t, redistest.URL(t), key, "v")
	wantValue(t, redistest.URL(t), redistest.Prefix(t), "")
}

func TestRestartKeepsPortAndData(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	url := s.URL()
	must(t, set(t.Context(), redistest.Raw(t, url), "k", "v"))
	s.Kill()
	_, err := s.Do("PING")
	wantError(t, err, "refused")
	must(t, s.Restart(t.Context()))
	wantValue(t, url, "k", "v")
}

func TestFreezeFillAndFlush(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	c := redistest.Raw(t, s.URL())
	must(t, s.Freeze())
	wantNoAnswer(t, c, "k", "v")
	must(t, s.Thaw())
	must(t, set(t.Context(), c, "k", "v"))

	must(t, s.Fill())
	wantError(t, set(t.Context(), c, "k", "w"), "OOM")
	must(t, s.Unfill())
	must(t, set(t.Context(), c, "k", "w"))

	must(t, s.Flush())
	wantValue(t, s.URL(), "k", "")
}

func TestReplicaFallsBehindASilentLink(t *testing.T) {
	t.Parallel()
	p := redistest.StartLinkedPair(t)
	if replicas(t, p.URL(), "kept", 5*time.Second) != 1 {
		t.Fatal("the replica did not confirm a write")
	}
	p.Link.Silence()
	if replicas(t, p.URL(), "lost", 100*time.Millisecond) != 0 {
		t.Fatal("a write crossed a silent link")
	}
	p.Primary.Kill()
	must(t, p.Promote())
	wantValue(t, p.Replica.URL(), "kept", "v")
	wantValue(t, p.Replica.URL(), "lost", "")
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t)
	first, second, err := s.Roles()
	must(t, err)
	if replicas(t, first.URL(), "k", 5*time.Second) != 1 {
		t.Fatal("the replica did not confirm a write")
	}
	must(t, s.Failover())
	killed, err := s.KillPrimary()
	must(t, err)
	if killed != second {
		t.Fatal("the failover did not promote the replica")
	}
	must(t, killed.Restart(t.Context()))
	must(t, s.Settle())
	wantValue(t, s.URL(), "k", "v")
}

func TestClusterMovesSlotsAndFailsOver(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1)
	c := redistest.Raw(t, cluster.URL())
	must(t, set(t.Context(), c, "{k}1", "a"))
	must(t, set(t.Context(), c, "{k}2", "b"))

	move, err := cluster.BeginMove("{k}1")
	must(t, err)
	_, err = move.Step()
	must(t, err)
	if _, err := move.From.Do("MGET", "{k}1", "{k}2"); err == nil {
		t.Fatal("a half-moved slot served both of its keys")
	}
	must(t, move.Finish())
	owner, err := cluster.Owner("{k}1")
	must(t, err)
	if owner != move.To {
		t.Fatal("the slot did not move")
	}

	must(t, cluster.Failover("{k}1"))
	killed, err := cluster.KillPrimary("{k}1")
	must(t, err)
	if killed == owner {
		t.Fatal("the failover did not promote the replica")
	}
	must(t, killed.Restart(t.Context()))
	must(t, cluster.Settle())
	must(t, cluster.MoveSlot("{k}1"))
	wantValue(t, cluster.URL(), "{k}1", "a")
	wantValue(t, cluster.URL(), "{k}2", "b")
}

func TestTLSUserKeepsToItsRules(t *testing.T) {
	t.Parallel()
	s := redistest.StartTLS(t, "~mine:*", "+@all")
	var untrusted *tls.CertificateVerificationError
	if _, err := redistest.Dial(s.URL()); !errors.As(err, &untrusted) {
		t.Fatalf("without the certificate: %v", err)
	}
	option := rueidis.MustParseURL(s.URL())
	option.TLSConfig = s.Config
	c, err := rueidis.NewClient(option)
	must(t, err)
	defer c.Close()
	must(t, set(t.Context(), c, "mine:k", "v"))
	wantError(t, set(t.Context(), c, "yours:k", "v"), "NOPERM")
	_, err = s.Do("SET", "yours:k", "v")
	must(t, err)
}
