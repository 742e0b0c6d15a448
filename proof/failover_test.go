package proof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// queueKey is in the slot of the queue with that name.
func queueKey(name string) string { return "{queue:" + name + "}" }

func TestEveryRoleResumesAfterSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t)
	roles := startRoles(t, open(t, sentinel.URL()))

	redistest.Must(t, sentinel.Failover())
	roles.resume(t)

	got(sentinel.KillPrimary())(t)
	roles.resume(t)
}

func TestEveryRoleResumesAfterClusterFailover(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1)
	roles := startRoles(t, open(t, cluster.Nodes()[0].URL()))

	redistest.Must(t, cluster.Failover(rolesKey))
	roles.resume(t)

	redistest.Must(t, cluster.MoveSlot(rolesKey))
	redistest.Must(t, cluster.MoveSlot(queueKey("queue")))
	roles.resume(t)

	killed := got(cluster.KillPrimary(queueKey("queue")))(t)
	roles.resume(t)
	redistest.Must(t, killed.Restart(t.Context()))
	redistest.Must(t, cluster.Settle())

	// A frozen primary closes no socket.
	redistest.Must(t, got(cluster.Owner(rolesKey))(t).Freeze())
	roles.resume(t)
}

// address forwards each new connection to whatever its target is by then, as a name in DNS does.
type address struct {
	net.Listener
	target atomic.Value
}

func startAddress(t *testing.T, target string) *address {
	a := &address{Listener: got(net.Listen("tcp", "127.0.0.1:0"))(t)}
	a.target.Store(target)
	t.Cleanup(func() { _ = a.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for client, err := a.Accept(); err == nil; client, err = a.Accept() {
			server, err := net.Dial("tcp", a.target.Load().(string))
			if err != nil {
				_ = client.Close()
				continue
			}
			go pipe(client, server)
			go pipe(server, client)
		}
	}()
	return a
}

// A managed service moves its address to the new primary, and leaves the open
// connections on the old one, which is now a replica.
func TestEveryRoleLeavesADemotedPrimary(t *testing.T) {
	t.Parallel()
	pair := redistest.StartPair(t)
	address := startAddress(t, pair.Primary.Addr())
	roles := startRoles(t, open(t, "redis://"+address.Addr().String()))

	address.target.Store(pair.Replica.Addr())
	got(pair.Primary.Do("FAILOVER"))(t)
	redistest.Eventually(t, "the failover", func() bool { return got(pair.Replica.Info("role"))(t) == "master" })
	roles.resume(t)
}

func TestEveryRoleLeavesASilentConnection(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr())
	c := open(t, proxy.URL())
	roles := startRoles(t, c)

	proxy.Silence()
	redistest.Eventually(t, "health to show the gap", func() bool { return errors.Is(c.Health().Err, ferry.ErrUnreachable) })
	redistest.Must(t, proxy.Heal())
	roles.resume(t)

	// These connections never speak again, so only new ones can help.
	proxy.SilenceOpen()
	roles.resume(t)
	redistest.Eventually(t, "health to recover", func() bool { return c.Health().Err == nil })
}

// underLoad pushes from four goroutines before, during and after a fault, and
// returns the numbers whose pushes returned nil and the errors of the others.
func underLoad(t *testing.T, q *ferry.Queue[int], fault func()) (accepted []int, failures []error) {
	var mu sync.Mutex
	var next atomic.Int64
	var stop atomic.Bool
	var pushers sync.WaitGroup
	for range 4 {
		pushers.Go(func() {
			for !stop.Load() {
				n := int(next.Add(1))
				_, err := q.Push(t.Context(), n, ferry.Key(fmt.Sprint(n%50)))
				mu.Lock()
				if err == nil {
					accepted = append(accepted, n)
				} else {
					failures = append(failures, err)
				}
				mu.Unlock()
				time.Sleep(time.Millisecond) // or the backlog would take long to drain
			}
		})
	}
	more := func() {
		goal := next.Load() + 100
		redistest.Eventually(t, "a hundred more pushes", func() bool { return next.Load() > goal })
	}
	func() {
		defer pushers.Wait()
		defer stop.Store(true)
		more()
		fault()
		more()
	}()
	return accepted, failures
}

// missing drains the queue, and counts the numbers that it did not have.
func missing(t *testing.T, q *ferry.Queue[int], accepted []int) (n int) {
	var seen inbox[int]
	redistest.Must(t, q.Work(t.Context(), seen.handle, ferry.UntilEmpty()))
	for _, number := range accepted {
		if !seen.has(number) {
			n++
		}
	}
	return n
}

func TestPlannedSentinelFailoverLosesNoAcceptedPush(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t)
	for name, options := range map[string][]ferry.ClientOption{"default": nil, "one replica": {ferry.Replicas(1)}} {
		q := ferry.NewQueue[int](open(t, sentinel.URL(), options...), name)
		accepted, _ := underLoad(t, q, func() { redistest.Must(t, sentinel.Failover()) })
		equal(t, name+": accepted jobs that are missing", missing(t, q, accepted), 0)
	}
}

func TestSlotMovesUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	q := ferry.NewQueue[int](open(t, cluster.URL()), "q")
	var runs atomic.Int64
	for range 2 {
		background(t, func(ctx context.Context) error {
			return q.Work(ctx, func(context.Context, *ferry.Job[int]) error { runs.Add(1); return nil })
		})
	}
	accepted, failures := underLoad(t, q, func() {
		for range 3 {
			redistest.Must(t, cluster.MoveSlot(queueKey("q")))
		}
	})
	redistest.Must(t, errors.Join(failures...))
	awaitStats(t, q, ferry.Stats{Done: int64(len(accepted))})
	equal(t, "runs", runs.Load(), int64(len(accepted)))
}

func TestLeaseOutlivesASlowSlotMove(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	cluster := redistest.StartCluster(t, 0)
	q := ferry.NewQueue[int](open(t, cluster.URL()), "q")
	got(q.Push(t.Context(), 1, ferry.Key("k")))(t)
	started, finish := make(chan struct{}, 8), make(chan struct{})
	background(t, func(ctx context.Context) error {
		return q.Work(ctx, func(ctx context.Context, _ *ferry.Job[int]) error {
			started <- struct{}{}
			select {
			case <-finish:
			case <-ctx.Done():
			}
			return ctx.Err()
		}, ferry.Lease(lease), ferry.Grace(0))
	})
	receive(t, started)

	// Every key has moved, and the slot has yet to be handed over.
	move := got(cluster.BeginMove(queueKey("q")))(t)
	for moved := true; moved; {
		moved = got(move.Step())(t)
	}
	time.Sleep(lease * 3 / 2)
	redistest.Must(t, move.Finish())
	close(finish)
	awaitStats(t, q, ferry.Stats{Done: 1})
	equal(t, "further starts", len(started), 0)
}

// The old primary takes writes for a while after its replica is promoted. Producers
// that have never seen that replica must not take it for a primary that is merely alone.
func TestNewProducersLoseNothingInASentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t)
	c := open(t, sentinel.URL())
	failover := make(chan error, 1)
	go func() { failover <- sentinel.Failover() }()

	var queues []*ferry.Queue[int]
	for n := 0; len(failover) == 0; n++ {
		q := ferry.NewQueue[int](c, fmt.Sprint("q", n))
		if _, err := q.Push(t.Context(), n); err == nil {
			queues = append(queues, q)
		}
		time.Sleep(5 * time.Millisecond) // paces the load
	}
	redistest.Must(t, <-failover)
	for i, q := range queues {
		if stats := got(q.Stats(t.Context()))(t); stats.Ready != 1 {
			t.Fatalf("accepted push %d of %d left %d jobs", i, len(queues), stats.Ready)
		}
	}
	equal(t, "some pushes were accepted", len(queues) > 0, true)

	// A primary whose replica is down does take pushes.
	_, replica, err := sentinel.Roles()
	redistest.Must(t, err)
	replica.Kill()
	got(ferry.NewQueue[int](c, "alone").Push(t.Context(), 0))(t)
}
