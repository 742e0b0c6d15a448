// Package redistest starts real servers on loopback, alone or in a topology,
// and breaks them and their links on purpose.
//
// Most tests share one server, each under its own prefix:
//
//	func TestMain(m *testing.M) { redistest.Main(m) }
//
//	url, prefix := redistest.URL(t), redistest.Prefix(t)
//
// A test that harms its server starts a private one. Each Start function
// cleans up when the test ends and has a New twin for programs, which returns
// an error and leaves Close to the caller.
//
// FERRY_TEST_SERVER names the server binary to use in place of the one on
// PATH. FERRY_TEST_TOPOLOGY=cluster makes the shared server a Cluster.
package redistest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/redis/rueidis"
	"go.uber.org/goleak"
)

// A Topology is anything that a client can connect to.
type Topology interface {
	URL() string
	Close()
}

var shared struct {
	inMain   bool
	once     sync.Once
	topology Topology
	err      error
}

// Main runs a package's tests, stops the shared server, fails the run if
// goroutines are left over, and exits. Call it from TestMain.
func Main(m goleak.TestingM, options ...goleak.Option) {
	shared.inMain = true
	goleak.VerifyTestMain(stopAfter{m}, append(options,
		// The driver lets a connection to a Cluster node that changed its role
		// linger for five seconds, in a sleep that Close does not interrupt.
		goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*clusterClient)._refresh.func2"),
		goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*clusterClient).redirectOrNew.func1"),
		// So does a refresh of the map of slots, for up to a second.
		goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*call).DelayDo.func1"),
	)...)
}

type stopAfter struct{ tests goleak.TestingM }

func (s stopAfter) Run() int {
	code := s.tests.Run()
	if shared.topology != nil && shared.err == nil {
		shared.topology.Close()
	}
	return code
}

// URL returns the address of the server that this test binary shares,
// starting it on first use. Tests must keep to their own [Prefix] on it.
func URL(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() { shared.topology, shared.err = newShared() })
	Must(t, shared.err)
	return shared.topology.URL()
}

func newShared() (Topology, error) {
	if !shared.inMain {
		return nil, errors.New("the shared server needs a TestMain that calls redistest.Main")
	}
	switch name := os.Getenv("FERRY_TEST_TOPOLOGY"); name {
	case "", "standalone":
		return NewServer()
	case "cluster":
		return NewCluster(0)
	default:
		return nil, fmt.Errorf("FERRY_TEST_TOPOLOGY is %q; want standalone or cluster", name)
	}
}

// Prefix returns a key prefix that no other call returns. It holds only
// letters and digits, so it is neither a hash tag nor a pattern.
func Prefix(testing.TB) string { return "t" + rand.Text()[:12] }

// Raw returns a client for plain commands, closed when the test ends.
func Raw(t testing.TB, url string) rueidis.Client {
	t.Helper()
	client, err := Dial(url)
	return keep(t, client, err)
}

// Dial is [Raw] for programs. The caller closes the client.
func Dial(url string) (rueidis.Client, error) {
	option, err := rueidis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	return dial(option)
}

// dial connects with one connection a node and no resends, so that a test
// sees each fault that it causes.
func dial(option rueidis.ClientOption) (rueidis.Client, error) {
	option.DisableCache = true
	option.DisableRetry = true
	option.AlwaysPipelining = true
	option.PipelineMultiplex = -1
	return rueidis.NewClient(option)
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// keep takes a constructor's results and closes the value when the test ends.
func keep[T interface{ Close() }](t testing.TB, value T, err error) T {
	t.Helper()
	Must(t, err)
	t.Cleanup(value.Close)
	return value
}
