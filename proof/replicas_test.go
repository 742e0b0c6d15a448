package proof

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestNoAcceptedPushIsMissingFromThePromotedReplica(t *testing.T) {
	t.Parallel()
	type cut struct {
		link    func(*redistest.Proxy)
		options []ferry.ClientOption
		denied  string
	}
	together(t, map[string]cut{
		"silent link":              {link: (*redistest.Proxy).Silence},
		"silent link, ROLE denied": {link: (*redistest.Proxy).Silence, denied: "-role"},
		// The primary knows that it is alone, so only the option makes a push insist.
		"closed link": {link: (*redistest.Proxy).Refuse, options: []ferry.ClientOption{ferry.Replicas(1)}},
	}, func(t *testing.T, cut cut) {
		pair := redistest.StartLinkedPair(t)
		if cut.denied != "" {
			got(pair.Primary.Do("ACL", "SETUSER", "default", cut.denied))(t)
		}
		proxy := redistest.StartProxy(t, pair.Primary.Addr())
		waits := proxy.Watch(func(args []string) bool { return args[0] == "WAIT" && args[2] == "2000" })
		q := ferry.NewQueue[int](open(t, proxy.URL(), cut.options...), "q")
		// Without ROLE the replica is found by a short wait, which a busy machine can miss.
		var accepted []int
		redistest.Eventually(t, "twenty pushes that wait in full", func() bool {
			got(q.Push(t.Context(), len(accepted)))(t)
			accepted = append(accepted, len(accepted))
			return waits.Hits() >= 20
		})

		cut.link(pair.Link)
		for _, n := range []int{-1, -2} {
			if ref, err := q.Push(t.Context(), n); !errors.Is(err, ferry.ErrNotReplicated) || ref.ID == "" {
				t.Errorf("push %d, which the replica lacks, gave %+v and %v", n, ref, err)
			}
		}
		pair.Primary.Kill()
		redistest.Must(t, pair.Promote())
		equal(t, "accepted jobs that are missing", missing(t, ferry.NewQueue[int](open(t, pair.Replica.URL()), "q"), accepted), 0)
	})
}

// WAIT confirms only what its own connection wrote, and a resend comes on a new one.
func TestResentPushStillWaitsForTheReplica(t *testing.T) {
	t.Parallel()
	pair := redistest.StartLinkedPair(t)
	proxy := redistest.StartProxy(t, pair.Primary.Addr())
	q := ferry.NewQueue[string](open(t, proxy.URL()), "q")
	got(q.Push(t.Context(), "first"))(t)

	pair.Link.Silence()
	dropped := proxy.DropReply(1, redistest.Containing("second"))
	if _, err := q.Push(t.Context(), "second"); !errors.Is(err, ferry.ErrNotReplicated) {
		t.Errorf("got %v, want ErrNotReplicated", err)
	}
	equal(t, "dropped replies", dropped.Hits(), 1)
	awaitStats(t, q, ferry.Stats{Ready: 2})
}

func TestReplicasOption(t *testing.T) {
	t.Parallel()
	pair, alone := redistest.StartPair(t), redistest.Start(t)
	type setting struct {
		server  *redistest.Server
		options []ferry.ClientOption
		waits   bool
		want    error
	}
	replicas := func(n int) []ferry.ClientOption { return []ferry.ClientOption{ferry.Replicas(n)} }
	together(t, map[string]setting{
		"default with a replica": {pair.Primary, nil, true, nil},
		"default with none":      {alone, nil, false, nil},
		"turned off":             {pair.Primary, replicas(0), false, nil},
		"one of one":             {pair.Primary, replicas(1), true, nil},
		"two of one":             {pair.Primary, replicas(2), true, ferry.ErrNotReplicated},
		"one of none":            {alone, replicas(1), true, ferry.ErrNotReplicated},
	}, func(t *testing.T, s setting) {
		proxy := redistest.StartProxy(t, s.server.Addr())
		waits := proxy.Watch(redistest.Command("WAIT"))
		q := ferry.NewQueue[int](open(t, proxy.URL(), s.options...), t.Name())
		if _, err := q.Push(t.Context(), 1); !errors.Is(err, s.want) {
			t.Errorf("got %v, want %v", err, s.want)
		}
		equal(t, "it waited", waits.Hits() > 0, s.waits)
		awaitStats(t, q, ferry.Stats{Ready: 1})
	})
}

func TestPushesGoOnWhenTheReplicaIsGone(t *testing.T) {
	t.Parallel()
	pair := redistest.StartPair(t)
	q := ferry.NewQueue[int](open(t, pair.URL()), "q")
	got(q.Push(t.Context(), 1))(t)
	pair.Replica.Kill()
	redistest.Eventually(t, "the primary to notice", func() bool { return got(pair.Primary.Info("connected_slaves"))(t) == "0" })
	got(q.Push(t.Context(), 2))(t)
	awaitStats(t, q, ferry.Stats{Ready: 2})
}

func TestOneWaitABatch(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.StartPair(t).Primary.Addr())
	q := ferry.NewQueue[int](open(t, proxy.URL()), "q")
	got(q.Push(t.Context(), 0))(t) // the first push finds the replica
	waits, calls := proxy.Watch(redistest.Command("WAIT")), proxy.Watch(redistest.Command("EVALSHA", "EVAL"))

	got(q.PushMany(t.Context(), make([]int, 1000)))(t)
	// A script that Redis has yet to load is sent twice.
	if waits.Hits() < 1 || waits.Hits() > 2 {
		t.Errorf("PushMany took %d waits", waits.Hits())
	}

	proxy.Delay(100*time.Millisecond, 0) // so that pushes gather behind the first
	var pushers sync.WaitGroup
	for n := range 100 {
		pushers.Go(func() {
			if _, err := q.Push(t.Context(), n); err != nil {
				t.Error(err)
			}
		})
	}
	pushers.Wait()
	equal(t, "waits, one for each call", waits.Hits(), calls.Hits())
	if waits.Hits() > 50 {
		t.Errorf("100 concurrent pushes took %d waits", waits.Hits())
	}
}
