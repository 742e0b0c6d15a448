package proof

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/web"
)

func TestEveryFeatureOnSentinel(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t)
	primary, replica, err := sentinel.Roles()
	redistest.Must(t, err)
	everyFeature(t, open(t, asDocumentedUser(t, sentinel.URL(), primary, replica)), "app:%s")
	nothingDenied(t, primary, replica)
}

func TestEveryFeatureOnCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1)
	// The address of any one node will do, even a replica's.
	c := open(t, asDocumentedUser(t, cluster.Nodes()[5].URL(), cluster.Nodes()...))
	for _, format := range []string{"app:%s", "app:{tag}%s", "app:{}%s", "app:}%s{"} {
		t.Run(fmt.Sprintf(format, "name"), func(t *testing.T) { everyFeature(t, c, format) })
	}
	for _, node := range cluster.Nodes() {
		got(node.Info("db0"))(t) // it has keys
		if count, err := node.Info("errorstat_CROSSSLOT"); err == nil {
			t.Errorf("%s answered CROSSSLOT: %s", node.Addr(), count)
		}
	}
	nothingDenied(t, cluster.Nodes()...)
}

func TestListingsAndWakeUpsSpanACluster(t *testing.T) {
	t.Parallel()
	const count = 40
	cluster := redistest.StartCluster(t, 0)
	producer, worker := open(t, cluster.Nodes()[0].URL()), open(t, cluster.Nodes()[1].URL())
	owners := map[*redistest.Server]bool{}
	var names []string
	for i := range count {
		name := fmt.Sprintf("spread-%02d", i)
		names, owners[got(cluster.Owner(queueKey(name)))(t)] = append(names, name), true
		task := ferry.NewTask[int, int](worker, name)
		background(t, func(ctx context.Context) error { return task.Work(ctx, echo) })
		redistest.Eventually(t, "the worker", func() bool { return got(task.Stats(t.Context()))(t).Workers == 1 })
	}
	equal(t, "nodes with queues", len(owners), len(cluster.Nodes()))

	// A hint wakes each worker, and another its caller. Without them the calls would take minutes.
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for i, name := range names {
		equal(t, "the result", got(ferry.NewTask[int, int](producer, name).Call(ctx, i))(t), i)
	}

	operator := open(t, cluster.Nodes()[2].URL())
	page := httptest.NewRecorder()
	web.New(operator, web.Options{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "http://localhost/", nil))
	stats := got(admin.New(operator).Stats(t.Context()))(t)
	equal(t, "queues in the listing", len(stats), count)
	equal(t, "workers in the listing", len(got(admin.New(operator).Workers(t.Context()))(t)), count)
	for _, s := range stats {
		equal(t, s.Name+": done", s.Done, 1)
		equal(t, s.Name+": on the dashboard", strings.Contains(page.Body.String(), s.Name), true)
	}
}

func TestEveryFeatureOverRESP2(t *testing.T) {
	t.Parallel()
	everyFeature(t, open(t, redistest.Start(t).URL()+"/3?protocol=2"), "app:%s")
}

func TestEveryFeatureWithCommandsDenied(t *testing.T) {
	t.Parallel()
	t.Run("by ACL", func(t *testing.T) {
		server := redistest.StartTLS(t, "~*", "&*", "+@all", "-config", "-client", "-info", "-role", "-wait", "-script", "-cluster")
		everyFeature(t, open(t, server.URL(), ferry.TLS(server.Config)), "app:%s")
	})
	t.Run("by renaming", func(t *testing.T) {
		var args []string
		for _, command := range []string{"CONFIG", "CLIENT", "INFO", "ROLE", "WAIT"} {
			args = append(args, "--rename-command", command, "hidden-"+command)
		}
		everyFeature(t, open(t, redistest.Start(t, args...).URL()), "app:%s")
	})
}

func TestOpenRefusesWhatWaitingCannotFix(t *testing.T) {
	t.Parallel()
	secure, plain, sentinel := redistest.StartTLS(t), redistest.Start(t), redistest.StartSentinel(t)
	trust := []ferry.ClientOption{ferry.TLS(secure.Config)}
	type attempt struct {
		url     string
		options []ferry.ClientOption
	}
	together(t, map[string]attempt{
		"an unknown authority":        {secure.URL(), nil},
		"a wrong password":            {"rediss://ferry:wrong@" + secure.Addr(), trust},
		"no password":                 {"rediss://" + secure.Addr(), trust},
		"a missing database":          {plain.URL() + "/99", nil},
		"two nodes of no Cluster":     {plain.URL() + "?addr=" + redistest.Start(t).Addr(), nil},
		"a master set on no Sentinel": {plain.URL() + "?master_set=ferry", nil},
		"a mistyped master set":       {sentinel.Sentinels()[0].URL() + "?master_set=mistyped", nil},
	}, func(t *testing.T, a attempt) {
		c, err := ferry.Open(t.Context(), a.url, a.options...)
		if err == nil {
			// A busy machine can make the server seem not to be up yet, which Open allows.
			redistest.Eventually(t, "an answer", func() bool {
				err = c.Ping(t.Context())
				return !errors.Is(err, ferry.ErrUnreachable)
			})
			_ = c.Close()
		}
		matches(t, err, ferry.ErrRefused)
	})
}

// A server before 7.0 takes one section of INFO at most, and an error would hide its version.
func TestOpenAsksForTheVersionAsAnOldServerUnderstands(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru").Addr())
	proxy.Fail(redistest.Always, func(args []string) bool { return args[0] == "INFO" && len(args) > 2 }, "ERR syntax error")
	c, err := ferry.Open(t.Context(), proxy.URL())
	if err == nil {
		_ = c.Close()
	}
	matches(t, err, ferry.ErrUnsuitable)
}

func TestPingIgnoresAClusterReplicaThatIsDown(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1)
	c := open(t, cluster.URL())
	cluster.Nodes()[5].Kill()
	for range 100 {
		redistest.Must(t, c.Ping(t.Context()))
	}
}

// rotating is a user whose password changes on a set of servers.
type rotating struct {
	servers []*redistest.Server
	turn    atomic.Int64
}

func (r *rotating) credentials(context.Context) (username, password string, err error) {
	return "app", fmt.Sprint("token", r.turn.Load()), nil
}

// rotate sets a new password, and ends the connections that logged in with the old one.
func (r *rotating) rotate(t *testing.T) {
	password := fmt.Sprint(">token", r.turn.Load()+1)
	for _, server := range r.servers {
		got(server.Do("ACL", "SETUSER", "app", "on", "resetpass", password, "~*", "&*", "+@all"))(t)
	}
	r.turn.Add(1)
	for _, server := range r.servers {
		got(server.Do("CLIENT", "KILL", "USER", "app"))(t)
	}
}

func TestCredentialsRotate(t *testing.T) {
	t.Parallel()
	try := func(t *testing.T, url string, servers []*redistest.Server, options ...ferry.ClientOption) {
		user := &rotating{servers: servers}
		user.rotate(t)
		roles := startRoles(t, open(t, url, append(options, ferry.Credentials(user.credentials))...))
		for range 2 {
			user.rotate(t)
			roles.resume(t)
		}
	}
	t.Run("TLS", func(t *testing.T) {
		server := redistest.StartTLS(t)
		try(t, "rediss://"+server.Addr(), []*redistest.Server{server.Server}, ferry.TLS(server.Config))
	})
	t.Run("Sentinel", func(t *testing.T) {
		// The sentinels have users of their own, and do not know this one.
		sentinel := redistest.StartSentinel(t)
		primary, replica, err := sentinel.Roles()
		redistest.Must(t, err)
		try(t, sentinel.URL(), []*redistest.Server{primary, replica})
	})
}

// It counts the goroutines of the process, so it does not run in parallel.
func TestIdleQueuesShareConnections(t *testing.T) {
	const queues = 500
	server := redistest.Start(t)
	before := runtime.NumGoroutine()
	c := open(t, server.URL())
	var seen inbox[int]
	for i := range queues {
		q := ferry.NewQueue[int](c, fmt.Sprint("q", i))
		background(t, func(ctx context.Context) error { return q.Work(ctx, seen.handle) })
		got(q.Push(t.Context(), i))(t)
	}
	for i := range queues {
		redistest.Eventually(t, "each queue's job", func() bool { return seen.has(i) })
	}

	// Each queue has the goroutine that called Work and its loop. The client lends 16 connections to waits, and spare ones soon close.
	var connections, goroutines int
	if redistest.Await("the client to settle", func() bool {
		connections = got(strconv.Atoi(got(server.Info("connected_clients"))(t)))(t)
		goroutines = runtime.NumGoroutine() - before
		return connections <= 30 && goroutines <= 2*queues+100
	}) != nil {
		t.Errorf("%d idle queues keep %d connections and %d goroutines", queues, connections, goroutines)
	}
}
