package main

import (
	"slices"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/rig"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestEachIsSentOnceUnderTheLimit(t *testing.T) {
	r := rig.Start(t)
	start := time.Now()
	redistest.Must(t, run(t.Context(), r.Client, r.Log))
	if took := time.Since(start); took < recipients*time.Second/50 {
		t.Errorf("%d messages at 50 a second took only %v", recipients, took)
	}

	r.Expect("429", errTooMany.Error())
	if sent := r.Lines("sent to"); len(sent) != recipients || len(slices.Compact(slices.Sorted(slices.Values(sent)))) != recipients {
		t.Errorf("got %q", sent)
	}
	if stats, err := ferry.NewQueue[string](r.Client, "newsletter").Stats(t.Context()); stats != (ferry.Stats{Done: recipients}) {
		t.Errorf("got %+v, %v", stats, err)
	}
}
