package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry/admin"
)

func (a *app) groups() *cobra.Command {
	return family("group", "Move or delete a group of a topic or a stream", a.seek(), a.destroyer(true, &cobra.Command{
		Use:     "delete",
		Short:   "Delete a group with its jobs, dead ones included",
		Example: "  ferry group delete orders --group billing",
	}))
}

func (a *app) seek() *cobra.Command {
	op := operation{operands: "POSITION"}
	cmd := a.operate(&cobra.Command{
		Use:   "seek",
		Short: "Move a group, to replay entries or to pass over them",
		Long: "Move a group to POSITION: " + positionHelp + `.
Jobs that it already has stay. With --topic or --stream, a missing group is created.`,
		Example: `  ferry group seek orders --group billing 2h
  ferry group seek --topic orders --group audit latest`,
	}, &op, func(ctx context.Context, operands []string) error {
		to, err := parsePosition(operands[0])
		if err != nil {
			return usage("%q is no position: %w", operands[0], err)
		}
		if err := op.admin.Seek(ctx, op.target, to.text); err != nil {
			return err
		}
		return a.say("moved %s to %s", op.target, to.text)
	})
	_ = cmd.MarkFlagRequired("group")
	return cmd
}

func (a *app) destroy() *cobra.Command {
	return a.destroyer(false, &cobra.Command{
		Use:   "destroy",
		Short: "Delete a queue or a topic, with all its jobs and schedules",
		Long: `Delete a queue, a topic, or what Ferry holds for a list or a stream; your own
list or stream stays. Stop its workers and delete its groups first.`,
		Example: "  ferry destroy emails",
	})
}

func (a *app) destroyer(needsGroup bool, cmd *cobra.Command) *cobra.Command {
	var (
		op  operation
		yes bool
	)
	a.operate(cmd, &op, func(ctx context.Context, _ []string) error {
		if !yes {
			stats, err := op.admin.Stats(ctx, op.target)
			if err != nil {
				return err
			}
			if err := a.confirm(ctx, fmt.Sprintf("delete %s (%s)", op.target, contents(stats[0]))); err != nil {
				return err
			}
		}
		if err := op.admin.Destroy(ctx, op.target); err != nil {
			return err
		}
		return a.say("deleted %s", op.target)
	})
	bindYes(cmd, &yes)
	if needsGroup {
		_ = cmd.MarkFlagRequired("group")
	}
	return cmd
}

func contents(s admin.Stats) string {
	if !s.HasJobs() {
		return fmt.Sprint(s.Length, " entries")
	}
	return fmt.Sprintf("%d ready, %d delayed, %d active, %d dead", s.Ready, s.Delayed, s.Active, s.Dead)
}
