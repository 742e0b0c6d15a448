package docs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferryq/ferry/internal/cron"
	"github.com/ferryq/ferry/internal/engine"
	"github.com/ferryq/ferry/internal/store"
)

// This covers the values that the engine and the store export.
func TestDefaultsPageHasTheRealValues(t *testing.T) {
	page, worker := read(t, "docs/defaults.md"), engine.Defaults()
	for _, cells := range []string{
		fmt.Sprintf("`Prefix` | `%s`", store.Defaults().Prefix),
		fmt.Sprintf("`Concurrency` | %d", worker.Concurrency),
		fmt.Sprintf("`Attempts` | %d", worker.Attempts),
		fmt.Sprintf("`Timeout` | %g min", worker.Timeout.Minutes()),
		fmt.Sprintf("`Lease` | %g s", worker.Lease.Seconds()),
		fmt.Sprintf("`Grace` | %g s", worker.Grace.Seconds()),
		fmt.Sprintf("out of reach | %g s", store.Patience.Seconds()),
		fmt.Sprintf("its job is failed | %g min", worker.Overrun.Minutes()),
		fmt.Sprintf("stream's entry | %d MiB", store.MaxPayload>>20),
		fmt.Sprintf("headers | %d KiB", store.MaxHeaders>>10),
		fmt.Sprintf("progress | %d MiB", store.MaxProgress>>20),
		fmt.Sprintf("priority | %d to %d", -store.MaxPriority, store.MaxPriority),
		fmt.Sprintf("interval | %d ms or more", cron.MinEvery.Milliseconds()),
	} {
		if !strings.Contains(page, cells+" |") {
			t.Errorf("docs/defaults.md has no row with %q", cells)
		}
	}
}
