package engine

import (
	"time"

	"github.com/ferryq/ferry/internal/store"
)

const watchFor = time.Minute

// watch hints the loop when a user's list or a stream gets an entry: outside
// producers send no hints of their own.
func (w *worker) watch(identity *store.Worker) {
	if w.fetching.Err() != nil || !w.watching.CompareAndSwap(false, true) {
		return
	}
	w.tasks.Go(func() {
		defer w.hint()
		defer w.watching.Store(false)
		for {
			found, err := identity.AwaitEntries(w.fetching, watchFor)
			if err != nil {
				waitFor(time.Second, w.fetching.Done(), nil) // a full Redis refuses the wait, so this is its poll
			}
			if found || err != nil {
				return
			}
		}
	})
}
