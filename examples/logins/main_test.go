package main

import (
	"slices"
	"testing"

	"github.com/ferryq/ferry/examples/internal/rig"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestOnceAUserADay(t *testing.T) {
	r := rig.Start(t)
	r.LPush("logins", `{"user":"ada","at":"2030-01-02T09:00:00Z"}`, `{"user":"bo","at":"2030-01-02T09:00:01Z"}`)
	r.LPush("logins", slices.Repeat([]string{`{"user":"ada","at":"2030-01-02T09:00:02Z"}`}, 1000)...)
	redistest.Must(t, run(t.Context(), r.Client, r.Log))
	r.LPush("logins", `{"user":"bo","at":"2030-01-02T23:59:59Z"}`, `{"user":"ada","at":"2030-01-03T00:00:00Z"}`)
	redistest.Must(t, run(t.Context(), r.Client, r.Log))

	r.Expect("ada", "ada logged in at 2030-01-02T09:00:00Z", "ada logged in at 2030-01-03T00:00:00Z")
	r.Expect("bo", "bo logged in at 2030-01-02T09:00:01Z")
}
