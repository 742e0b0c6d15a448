package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry/admin"
)

func (a *app) pause() *cobra.Command {
	return a.setPaused(true, &cobra.Command{Use: "pause", Short: "Stop all workers from starting jobs; running jobs and pushes go on"})
}

func (a *app) resume() *cobra.Command {
	return a.setPaused(false, &cobra.Command{Use: "resume", Short: "Undo pause"})
}

func (a *app) setPaused(paused bool, cmd *cobra.Command) *cobra.Command {
	var op operation
	verb := cmd.Use
	cmd.Example = fmt.Sprintf("  ferry %[1]s emails\n  ferry %[1]s orders --group billing", verb)
	return a.operate(cmd, &op, func(ctx context.Context, _ []string) error {
		if err := op.admin.SetPaused(ctx, op.target, paused); err != nil {
			return err
		}
		return a.say("%sd %s", verb, op.target)
	})
}

// edits are the flags that change a stored setting. Those not given leave their parts alone.
type edits[S any] []func(*S)

func edit[S, V any](cmd *cobra.Command, e *edits[S], part func(*S) *V, parse func(string) (V, error), name, help string) {
	parsed(cmd.Flags(), new(V), func(text string) (V, error) {
		value, err := parse(text)
		*e = append(*e, func(s *S) { *part(s) = value })
		return value, err
	}, name, "", help)
}

// apply stores the edited setting, if there are edits, and returns it.
func (e edits[S]) apply(ctx context.Context, op *operation, get func(admin.Stats) S, set func(context.Context, admin.Target, S) error) (setting S, err error) {
	stats, err := op.admin.Stats(ctx, op.target)
	if err != nil {
		return setting, err
	}
	setting = get(stats[0])
	for _, change := range e {
		change(&setting)
	}
	if len(e) > 0 {
		err = set(ctx, op.target, setting)
	}
	return setting, err
}

func (a *app) limits() *cobra.Command {
	var (
		changes edits[admin.Limits]
		op      = operation{creates: func() bool { return len(changes) > 0 }}
		asJSON  bool
	)
	cmd := a.operate(&cobra.Command{
		Use:   "limits",
		Short: "Show or change the limits that hold across all workers",
		Long:  "Change the limits that flags name, while workers run, and show them all. 0 removes a limit.",
		Example: `  ferry limits emails
  ferry limits emails --rate 600/m --max-backlog 100000
  ferry limits emails --rate 0`,
	}, &op, func(ctx context.Context, _ []string) error {
		l, err := changes.apply(ctx, &op, func(s admin.Stats) admin.Limits { return s.Limits }, op.admin.SetLimits)
		if err != nil {
			return err
		} else if asJSON {
			return a.printJSON(l)
		}
		rate := func(r admin.Rate) string {
			return orNone(r.Count > 0, fmt.Sprintf("%d/%v", r.Count, r.Per))
		}
		t := newTable(a.stdout)
		t.row("concurrency", orNone(l.Concurrency > 0, l.Concurrency))
		t.row("key-concurrency", cmp.Or(l.KeyConcurrency, 1))
		t.row("rate", rate(l.Rate))
		t.row("key-rate", rate(l.KeyRate))
		t.row("max-backlog", orNone(l.MaxBacklog > 0, l.MaxBacklog))
		return t.flush()
	})
	edit(cmd, &changes, func(l *admin.Limits) *int { return &l.Concurrency }, parseCount, "concurrency", "run `N` jobs at once")
	edit(cmd, &changes, func(l *admin.Limits) *int { return &l.KeyConcurrency }, parseCount, "key-concurrency", "run `N` jobs of one key at once")
	edit(cmd, &changes, func(l *admin.Limits) *admin.Rate { return &l.Rate }, parseRate, "rate", "start jobs at this `RATE`, such as 10/s or 5/30s")
	edit(cmd, &changes, func(l *admin.Limits) *admin.Rate { return &l.KeyRate }, parseRate, "key-rate", "start the jobs of each rate key at this `RATE`")
	edit(cmd, &changes, func(l *admin.Limits) *int { return &l.MaxBacklog }, parseCount, "max-backlog", "refuse pushes while `N` jobs wait")
	bindJSON(cmd, &asJSON)
	return cmd
}

func orNone(set bool, value any) string { return cmp.Or(when(set, fmt.Sprint(value)), "none") }

func (a *app) window() *cobra.Command {
	var (
		changes edits[admin.Window]
		op      operation
		asJSON  bool
	)
	cmd := a.operate(&cobra.Command{
		Use:   "window",
		Short: "Show or change how much a topic or a stream keeps for replay",
		Long: `Change how much is kept for replay, and trim to it. What a group has not finished
is kept besides. 0 is the default: 24h and 1000000 for a topic, no bound for a stream.`,
		Example: "  ferry window orders --max-age 7d",
	}, &op, func(ctx context.Context, _ []string) error {
		if op.target.HasJobs() {
			return usage("%s has no window; only a topic or a stream itself has", op.target)
		}
		w, err := changes.apply(ctx, &op, func(s admin.Stats) admin.Window { return s.Window }, op.admin.SetWindow)
		if err != nil {
			return err
		} else if asJSON {
			return a.printJSON(w)
		}
		t := newTable(a.stdout)
		t.row("max-age", cmp.Or(when(w.MaxAge > 0, rough(time.Duration(w.MaxAge))), "default"))
		t.row("max-length", cmp.Or(when(w.MaxLength > 0, fmt.Sprint(w.MaxLength)), "default"))
		return t.flush()
	})
	edit(cmd, &changes, func(w *admin.Window) *time.Duration { return (*time.Duration)(&w.MaxAge) }, parseDuration, "max-age", "keep entries for `D`")
	edit(cmd, &changes, func(w *admin.Window) *int64 { return &w.MaxLength }, func(text string) (int64, error) {
		n, err := parseCount(text)
		return int64(n), err
	}, "max-length", "keep `N` entries")
	bindJSON(cmd, &asJSON)
	return cmd
}
