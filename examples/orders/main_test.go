package main

import (
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/rig"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestEachGroupGetsEveryOrder(t *testing.T) {
	r := rig.Start(t)
	redistest.Must(t, run(t.Context(), r.Client, r.Log))
	r.Expect("billed", "billed ada for order 1", "billed ada for order 3")
	r.Expect("confirmed", "confirmed order 1", "confirmed order 2", "confirmed order 3")

	for group, want := range map[string]ferry.Stats{"billing": {Done: 2, Failed: 1, Dead: 1}, "receipts": {Done: 3}} {
		if got, err := ferry.NewTopic[Order](r.Client, "orders").Group(group).Stats(t.Context()); got != want {
			t.Errorf("%s has %+v, %v", group, got, err)
		}
	}
}
