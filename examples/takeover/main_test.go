package main

import (
	"context"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/rig"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestTakeover(t *testing.T) {
	r := rig.Start(t)
	r.LPush("book.tasks.backup", `{"bookId":1,"action":"stranded"}`)
	r.LPush("book.tasks", `{"bookId":9007199254740993,"action":"fetch"}`, `{"bookId":`)
	r.Background(func(ctx context.Context) error { return run(ctx, r.Client, r.Log) })
	ended := func(done int64) func() bool {
		return func() bool {
			stats, err := ferry.NewList[Task](r.Client, "book.tasks").Stats(t.Context())
			return err == nil && stats.Done == done && stats.Dead == 1
		}
	}
	redistest.Eventually(t, "the values that waited", ended(2))
	r.LPush("book.tasks", `{"bookId":9007199254740993,"action":"index"}`, `{"bookId":9007199254740993,"action":"publish"}`)
	redistest.Eventually(t, "the new values", ended(4))

	r.Expect("book 1", "book 1: stranded")
	r.Expect("book 9", "book 9007199254740993: fetch", "book 9007199254740993: index", "book 9007199254740993: publish")
}
