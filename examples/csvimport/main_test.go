package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferryq/ferry/examples/internal/rig"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestResumesAfterAnInterrupt(t *testing.T) {
	r := rig.Start(t)
	const total = 5000
	content := []byte("\uFEFF")
	var want []string
	for i := range total {
		content, want = fmt.Appendf(content, "%04d,\"two\nlines\"\r\n", i), append(want, fmt.Sprintf("%04d", i))
	}
	path := filepath.Join(t.TempDir(), "rows.csv")
	redistest.Must(t, os.WriteFile(path, content, 0o600))

	var got []string
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	insert := func(ctx context.Context, row []string) error {
		if got = append(got, row[0]); len(got) == 1050 {
			if err := redistest.Await("progress", func() bool { return len(r.Lines("20% imported")) > 0 }); err != nil {
				t.Error(err)
			}
			interrupt()
			<-ctx.Done()
		}
		return ctx.Err()
	}
	redistest.Must(t, run(ctx, r.Client, r.Log, path, insert))
	r.Expect("done")
	redistest.Must(t, run(t.Context(), r.Client, r.Log, path, insert))
	r.Expect("done", "done: 5000 rows")
	if !slices.Equal(got, slices.Concat(want[:1050], want[1000:])) {
		t.Errorf("got %d rows, want each once and the 50 after the checkpoint again", len(got))
	}
}

func TestMissingFileIsNamed(t *testing.T) {
	r := rig.Start(t)
	if err := run(t.Context(), r.Client, r.Log, "missing.csv", nil); err == nil || !strings.Contains(err.Error(), "missing.csv") {
		t.Errorf("got %v", err)
	}
}
