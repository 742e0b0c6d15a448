package redistest

import (
	"fmt"
	"testing"
	"time"
)

// patience bounds every wait. It is long because only a failure spends it.
const patience = 30 * time.Second

// Eventually polls until the condition holds, and ends the test if it still
// does not after 30 seconds. It is for conditions that give no signal.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Must(t, Await(what, holds))
}

// Await is [Eventually] for programs.
func Await(what string, holds func() bool) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for: %s", patience, what)
		}
		time.Sleep(pause)
	}
	return nil
}
