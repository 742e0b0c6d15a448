package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/safetext"
)

func (a *app) stats() *cobra.Command {
	var (
		s        survey
		watch    bool
		interval time.Duration
	)
	cmd := a.survey(&cobra.Command{
		Use:   "stats",
		Short: "Count the jobs of each queue, list and group",
		Example: `  ferry stats
  ferry stats --watch
  ferry stats emails --json | jq '.[0].dead'`,
	}, &s, func(ctx context.Context, adm *admin.Admin, like admin.Target) error {
		read := func() ([]admin.Stats, error) {
			targets, err := matching(ctx, adm, like)
			if err != nil {
				return nil, err
			}
			return adm.Stats(ctx, targets...)
		}
		if watch {
			return a.watchStats(ctx, read, interval, s.json)
		}
		stats, err := read()
		if err != nil {
			return err
		}
		return statsListing.print(a, stats, s.json)
	})
	cmd.Flags().BoolVar(&watch, "watch", false, "print them again and again, until interrupted")
	parsed(cmd.Flags(), &interval, parseSpan, "interval", "1s", "wait `D` between the prints of --watch")
	return cmd
}

var statsListing = listing[admin.Stats]{
	header: []any{"NAME", "KIND", "READY", "DELAYED", "ACTIVE", "DEAD", "DONE", "DONE/S", "FAILING", "OLDEST", "MEMORY", "WORKERS", "NOTES"},
	empty:  "nothing is here yet; try: ferry push emails hello",
	row: func(s admin.Stats) []any {
		name, rate, memory := label(s.Target), fmt.Sprintf("%.1f", s.Throughput), when(s.Memory >= 0, size(s.Memory))
		if !s.HasJobs() {
			return []any{name, s.Kind, "", "", "", "", s.Done, rate, "", "", memory, "", remarks(s.Error, fmt.Sprint(s.Length, " kept"))}
		}
		return []any{
			name, s.Kind, fmt.Sprint(s.Ready, when(s.ReadyUnknown, "+")), s.Delayed, s.Active, s.Dead, s.Done, rate,
			fmt.Sprintf("%.0f%%", 100*s.FailureRate), when(s.OldestAge > 0, rough(time.Duration(s.OldestAge))), memory, s.Workers,
			remarks(s.Error, when(s.Paused, "paused"), when(s.Stuck > 0, fmt.Sprint(s.Stuck, " STUCK")), when(s.Lost > 0, fmt.Sprint(s.Lost, " lost")),
				when(s.Ready > 0 && s.Workers == 0, "no worker"), when(s.Limits != admin.Limits{}, "limited")),
		}
	},
}

func size(bytes int64) string {
	value, unit := float64(bytes)/1024, 0
	for ; value >= 1000 && unit < 3; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.1f%c", value, "KMGT"[unit])
}

// watchStats carries on through an outage, and while a name is not in use yet.
func (a *app) watchStats(ctx context.Context, read func() ([]admin.Stats, error), interval time.Duration, asJSON bool) error {
	redraw := animated(a.stdout) && !asJSON
	for {
		stats, err := read()
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !errors.Is(err, ferry.ErrUnreachable) && !errors.Is(err, ferry.ErrNotFound):
		case redraw:
			err = a.drawStats(stats, err)
		case err != nil:
			a.note("%v", err)
			err = nil
		default:
			err = statsListing.print(a, stats, asJSON)
		}
		if err != nil {
			return err
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return nil
		}
	}
}

// drawStats paints over the screen in one write, so that it does not flicker.
func (a *app) drawStats(stats []admin.Stats, failure error) error {
	var frame strings.Builder
	fmt.Fprintf(&frame, "%s  Ctrl-C ends\n\n", time.Now().Format(time.TimeOnly))
	if failure != nil {
		fmt.Fprintln(&frame, safetext.Line(failure.Error()))
	} else if err := statsListing.write(&frame, stats); err != nil {
		return err
	}
	lines := slices.Collect(strings.Lines(frame.String()))
	if _, height, _ := term.GetSize(int(os.Stdout.Fd())); height > 5 && len(lines) >= height {
		lines = append(lines[:height-2], fmt.Sprintf("and %d more\n", len(lines)-height+2))
	}
	const home, eraseLine, eraseBelow, noWrap, wrap = "\x1b[H", "\x1b[K", "\x1b[J", "\x1b[?7l", "\x1b[?7h"
	_, err := fmt.Fprint(a.stdout, home+noWrap+eraseLine+strings.Join(lines, eraseLine)+eraseBelow+wrap)
	return err
}

func (a *app) workers() *cobra.Command {
	var s survey
	return a.survey(&cobra.Command{
		Use:     "workers",
		Short:   "List workers and what they run, stuck ones first",
		Example: "  ferry workers\n  ferry workers emails --json",
	}, &s, func(ctx context.Context, adm *admin.Admin, like admin.Target) error {
		targets, err := matching(ctx, adm, like)
		if err != nil {
			return err
		}
		workers, err := adm.Workers(ctx, targets...)
		if err != nil {
			return err
		}
		return workerListing.print(a, workers, s.json)
	})
}

var workerListing = listing[admin.Worker]{
	header: []any{"NAME", "WORKER", "HOST", "PID", "UP", "BUSY", "LONGEST RUN", "NOTES"},
	empty:  "no worker runs; start one with: ferry work QUEUE -- CMD",
	row: func(w admin.Worker) []any {
		longest := ""
		if len(w.Running) > 0 {
			longest = w.Running[0].ID + " for " + rough(time.Duration(w.Running[0].Elapsed))
		}
		return []any{
			label(w.Target), w.ID, w.Host, w.PID, rough(time.Duration(w.Uptime)), fmt.Sprintf("%d/%d", w.Busy, w.Concurrency), longest,
			remarks(when(w.Stuck > 0, fmt.Sprint(w.Stuck, " STUCK")), when(!w.Alive, "lease ran out"), when(w.Stopping, "stopping")),
		}
	},
}
