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

func TestShortRun(t *testing.T) {
	t.Parallel()
	program := build(t, nil)
	for topology := range topologies {
		t.Run(topology, func(t *testing.T) {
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
			"'%012x', meta.joined)", "'%012x', 2 ^ 30 - meta.joined)",
			"flush-scripts", "order",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			path, err := filepath.Abs("../../internal/" + c.file)
			redistest.Must(t, err)
			source, err := os.ReadFile(path)
			redistest.Must(t, err)
			if !strings.Contains(string(source), c.line) {
				t.Fatalf("%s no longer has %q; break it in another way", c.file, c.line)
			}
			mutant := filepath.Join(t.TempDir(), filepath.Base(path))
			redistest.Must(t, os.WriteFile(mutant, []byte(strings.ReplaceAll(string(source), c.line, c.broken)), 0o600))

			run := exec.CommandContext(t.Context(), build(t, map[string]string{path: mutant}),
				"-topologies", "standalone", "-only", c.faults, "-faults", "5", "-rate", "2000", "-patience", "5s")
			run.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
			out, err := run.CombinedOutput()
			if err == nil || !strings.Contains(string(out), "VIOLATION "+c.violation) {
				t.Errorf("the run ended with %v, and without the violation %q:\n%s", err, c.violation, out)
			}
		})
	}
}
