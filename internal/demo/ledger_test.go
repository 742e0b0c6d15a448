package demo

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

func TestTheLedgerNoticesALostJob(t *testing.T) {
	client, err := ferry.Open(t.Context(), redistest.URL(t), ferry.Prefix(redistest.Prefix(t)))
	redistest.Must(t, err)
	defer client.Close()
	queue, l := ferry.NewQueue[work](client, "q"), newLedger()

	l.ran("q", l.add("q"), nil)
	l.ran("q", l.add("q"), errors.New("failed, and then lost"))
	_, err = queue.Push(t.Context(), work{Serial: l.add("q")})
	redistest.Must(t, err)

	got, err := l.audit(t.Context(), "q", queue)
	redistest.Must(t, err)
	if want := (account{place: "q", pushed: 3, done: 1, waiting: 1, missing: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if err := l.verdict([]account{got}); err == nil || !strings.HasPrefix(err.Error(), "1 of the jobs") {
		t.Errorf("the verdict is %v", err)
	}
}

func TestTheLedgerNoticesABrokenKey(t *testing.T) {
	overlap, disorder, sound := newLedger(), newLedger(), newLedger()
	overlap.hold("a", 1)
	overlap.hold("a", 2)
	disorder.hold("a", 2)()
	disorder.hold("a", 1)
	sound.hold("a", 2)()
	sound.hold("a", 3)
	sound.hold("b", 1)
	if overlap.verdict(nil) == nil || disorder.verdict(nil) == nil || sound.verdict(nil) != nil {
		t.Errorf("overlap: %v; disorder: %v; sound: %v", overlap.disorder, disorder.disorder, sound.disorder)
	}
}
