package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/safetext"
)

func (a *app) keys() *cobra.Command {
	var (
		op     operation
		limit  int
		asJSON bool
	)
	cmd := a.operate(&cobra.Command{
		Use:     "keys",
		Short:   "List the keys with the most jobs waiting, and what holds each",
		Example: "  ferry keys payments",
	}, &op, func(ctx context.Context, _ []string) error {
		keys, err := op.admin.Keys(ctx, op.target, limit)
		if err != nil {
			return err
		}
		return listing[admin.Key]{
			header: []any{"KEY", "WAITING", "HEAD", "STATE", "WORKER", "NEXT ATTEMPT", "ERROR"},
			empty:  fmt.Sprint("no job of ", op.target, " holds a key"),
			row: func(k admin.Key) []any {
				return []any{k.Key, k.Waiting, k.Head.ID, remarks(string(k.Head.State), when(k.Stuck, "STUCK")),
					k.Head.Worker, relative(k.Head.Due), safetext.Short(k.Head.Error, 80)}
			},
		}.print(a, keys, asJSON)
	})
	bindJSON(cmd, &asJSON)
	parsed(cmd.Flags(), &limit, parsePositive, "limit", "20", "list `N` keys, up to 1000")
	return cmd
}

func (a *app) freeKey() *cobra.Command {
	op := operation{operands: "KEY"}
	return a.operate(&cobra.Command{
		Use:   "free-key",
		Short: "Set aside the job that holds a key, so that the next can start",
		Long: `Make the job that holds KEY dead, so that the next can start. A handler that
ignores its cancellation may then overlap the next job.`,
		Example: "  ferry free-key payments account-17",
	}, &op, func(ctx context.Context, operands []string) error {
		ids, err := op.admin.FreeKey(ctx, op.target, operands[0])
		if err != nil {
			return err
		}
		return a.say("freed the key %q; now dead: %s", operands[0], strings.Join(ids, ", "))
	})
}

func (a *app) clearRule() *cobra.Command {
	var op operation
	return a.operate(&cobra.Command{
		Use:   "clear-rule",
		Short: "Forget how keys are derived, so that the next worker sets it",
		Long: `Forget the stored key rule, such as a --key-field. Workers under the old rule
stop, and the next to start sets the new one. Jobs keep the keys they have.`,
		Example: "  ferry clear-rule payments",
	}, &op, func(ctx context.Context, _ []string) error {
		if err := op.admin.ClearRule(ctx, op.target); err != nil {
			return err
		}
		return a.say("cleared the key rule of %s", op.target)
	})
}
