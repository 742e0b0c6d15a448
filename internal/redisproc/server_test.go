package redisproc_test

import (
	"errors"
	"net"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ferryq/ferry/internal/redisproc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFindGivesInstallAdvice(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := redisproc.Find()
	if !errors.Is(err, redisproc.ErrNotInstalled) || !strings.Contains(err.Error(), "install") {
		t.Fatalf("Find with an empty PATH: %v", err)
	}
}

func TestBadSettingIsReportedInTheServersWords(t *testing.T) {
	_, err := redisproc.Start(t.Context(), redisproc.Config{Dir: t.TempDir(), Args: []string{"--maxmemory", "plenty"}})
	if err == nil || !strings.Contains(err.Error(), "plenty") {
		t.Fatalf("Start with a bad setting: %v", err)
	}
}

func TestPortIsHeldUntilClose(t *testing.T) {
	first, err := redisproc.Start(t.Context(), redisproc.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if err := first.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	if conn, err := net.Dial("tcp", first.Addr()); err == nil {
		conn.Close()
		t.Fatal("a stopped server still listens")
	}

	samePort := redisproc.Config{Dir: t.TempDir(), Port: first.Port()}
	if second, err := redisproc.Start(t.Context(), samePort); err == nil {
		second.Close()
		t.Fatal("a stopped server's port was taken")
	}
	first.Close()
	second, err := redisproc.Start(t.Context(), samePort)
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}
