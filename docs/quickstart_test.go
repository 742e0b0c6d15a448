package docs

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

const (
	module     = "github.com/ferryq/ferry"
	quickstart = module + "/examples/quickstart"
)

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	redistest.Must(t, err)
	return string(out)
}

func TestQuickstartWorksItsJobAndStopsCleanly(t *testing.T) {
	program := filepath.Join(t.TempDir(), "quickstart")
	goCommand(t, "build", "-o", program, quickstart)
	url := redistest.Start(t).URL()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program)
	cmd.Env, cmd.Stderr = append(os.Environ(), "FERRY_URL="+url), t.Output()
	stdout, err := cmd.StdoutPipe()
	redistest.Must(t, err)
	redistest.Must(t, cmd.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "sending to ada@example.com\n" {
		t.Errorf("it printed %q (%v)", line, err)
	}
	redistest.Must(t, cmd.Process.Signal(os.Interrupt))
	redistest.Must(t, cmd.Wait())

	c, err := ferry.Open(ctx, url)
	redistest.Must(t, err)
	defer c.Close()
	if stats, err := ferry.NewQueue[string](c, "emails").Stats(ctx); stats != (ferry.Stats{Done: 1}) {
		t.Errorf("the counts are %+v (%v), want one job done", stats, err)
	}
}

// The list is of what may be linked, so that a new dependency is a decision.
func TestRootPackageLinksOnlyTheCore(t *testing.T) {
	allowed := []string{
		quickstart, module,
		module + "/internal/bridge", module + "/internal/cron", module + "/internal/engine", module + "/internal/store",
		"github.com/goccy/go-json", "github.com/redis/rueidis", "github.com/robfig/cron/v3", "golang.org/x/sys",
	}
	// Ferry's packages go by their own paths, and all others by their modules'.
	format := `{{with .Module}}{{if .Main}}{{$.ImportPath}}{{else}}{{.Path}}{{end}}{{end}}`
	linked := strings.Fields(goCommand(t, "list", "-deps", "-f", format, quickstart))
	if !slices.Contains(linked, module) {
		t.Fatalf("go list does not show the root package: %q", linked)
	}
	for _, name := range linked {
		if !slices.Contains(allowed, name) {
			t.Errorf("a program that imports only the root package links %s", name)
		}
	}
}
