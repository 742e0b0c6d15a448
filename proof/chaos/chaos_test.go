//go:build unix

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/ferryq/ferry/internal/redistest"
)

// build compiles the program with some files replaced, and with the race detector if this test has it.
func build(t *testing.T, replace map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "chaos")
	encoded, err := json.Marshal(map[string]any{"Replace": replace})
	redistest.Must(t, err)
	redistest.Must(t, os.WriteFile(overlay, encoded, 0o600))

	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-overlay", overlay, "-o", program}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.CommandContext(t.Context(), "go", append(args, ".")...).CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, out)
	}
	return program
}

// edit adds to replace a copy of a file with some text changed.
func edit(t *testing.T, replace map[string]string, file, text, changed string) {
	t.Helper()
	path, err := filepath.Abs(file)
	redistest.Must(t, err)
	source, err := os.ReadFile(path)
	redistest.Must(t, err)
	if !strings.Contains(string(source), text) {
		t.Fatalf("%s no longer has %q; change it in another way", file, text)
	}
	replace[path] = filepath.Join(t.TempDir(), filepath.Base(path))
	redistest.Must(t, os.WriteFile(replace[path], []byte(strings.ReplaceAll(string(source), text, changed)), 0o600))
}

func TestShortRun(t *testing.T) {
	t.Parallel()
	program := build(t, nil)
	for topology := range topologies {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			out, err := exec.CommandContext(t.Context(), program, "-topologies", topology, "-faults", "1", "-rate", "1000").CombinedOutput()
			t.Logf("%s", out)
			redistest.Must(t, err)
		})
	}
}

// Each case breaks Ferry in one line, in a build of its own, and the run must notice.
func TestChecksCanFail(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, line, broken, faults, violation string }{
		{
			"recovery finishes a crashed worker's jobs", "engine/outcome.go",
			"return store.Outcome{Verb: store.Back, Patch: patch}", "return store.Outcome{Verb: store.Finish}",
			"kill-worker", "lost",
		},
		{
			"nobody recovers a crashed worker's jobs", "engine/reaper.go",
			"len(ripe) > 0", "len(ripe) < 0",
			"kill-worker", "stranded",
		},
		{
			"a resent push is stored again", "store/lua/prelude/receipts.lua",
			">= tonumber(call_number)", "> tonumber(call_number)",
			"drop-replies", "repeat",
		},
		{
			"a key admits two jobs", "store/lua/prelude/jobs.lua",
			"math.max(meta.key_concurrency, 1)", "2",
			"flush-scripts", "overlap",
		},
		{
			"the newest job of a key goes first", "store/lua/prelude/jobs.lua",
			"'%012x.', meta.joined)", "'%012x.', 2 ^ 30 - meta.joined)",
			"flush-scripts", "order",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			replace := map[string]string{}
			edit(t, replace, "../../internal/"+c.file, c.line, c.broken)
			edit(t, replace, "flows.go", "id.N % 32", "id.N % 2") // so that jobs wait for their keys even at a low rate

			run := exec.CommandContext(t.Context(), build(t, replace),
				"-topologies", "standalone", "-only", c.faults, "-faults", "5", "-rate", "2000", "-patience", "5s")
			run.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
			out, err := run.CombinedOutput()
			if err == nil || !strings.Contains(string(out), "VIOLATION "+c.violation) {
				t.Errorf("the run ended with %v, and without the violation %q:\n%s", err, c.violation, out)
			}
		})
	}
}
