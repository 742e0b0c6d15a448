package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/ferryq/ferry/internal/safetext"
)

func bindYes(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVarP(into, "yes", "y", false, "do not ask for confirmation")
}

// confirm asks a person. A script must have said --yes.
func (a *app) confirm(ctx context.Context, deed string) error {
	if !isTerminal(a.stdin) {
		return usage("this would %s; add --yes to go ahead", deed)
	}
	fmt.Fprintf(a.stderr, "Really %s? [y/N] ", safetext.Line(deed))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}

const unknownTotal = -1

// meter shows a progress bar for each stage of a long command, on a terminal only.
type meter struct {
	out   io.Writer
	stage string
	bar   *progressbar.ProgressBar
}

func (a *app) meter() *meter {
	if !isTerminal(a.stderr) {
		return &meter{}
	}
	return &meter{out: a.stderr}
}

func (m *meter) set(stage string, done, total int64) {
	if m.out == nil {
		return
	}
	if stage != m.stage {
		m.close()
		m.stage, m.bar = stage, progressbar.NewOptions64(total, progressbar.OptionSetWriter(m.out), progressbar.OptionSetDescription(stage),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetWidth(20), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = m.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
}

func (m *meter) close() {
	if m.bar != nil {
		_ = m.bar.Clear()
	}
}
