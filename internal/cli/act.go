package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

func (a *app) retry() *cobra.Command {
	return a.act(admin.Retry, "retried", &cobra.Command{
		Short: "Run dead jobs again, or delayed jobs now",
		Long:  "Run jobs by ID, or all that match the filters: dead ones, unless --state says delayed.\nA dead job gets all its attempts back.",
		Example: `  ferry retry emails 00000000002k-7fq3xw
  ferry retry emails --error timeout --dry-run
  ferry retry emails --all --spread 10m`,
	})
}

func (a *app) cancel() *cobra.Command {
	return a.act(admin.Cancel, "cancelled", &cobra.Command{
		Short: "End jobs that wait or run",
		Long:  "End unfinished jobs by ID, or all that match the filters. One that waits never runs.\nOne that runs is stopped, and is not retried.",
		Example: `  ferry cancel emails 00000000002k-7fq3xw
  ferry cancel emails --key tenant-9 --yes`,
	})
}

func (a *app) delete() *cobra.Command {
	return a.act(admin.Delete, "deleted", &cobra.Command{
		Short: "Erase jobs in any state",
		Long:  "Erase jobs by ID, or all that match the filters. \"ferry destroy\" deletes a queue itself.",
		Example: `  ferry delete emails 00000000002k-7fq3xw
  ferry delete emails --state dead --until 7d`,
	})
}

type actCommand struct {
	*app
	operation
	admin.Bulk
	past           string // the action, once done
	spread         time.Duration
	all, yes, json bool
}

func (a *app) act(action admin.Action, past string, cmd *cobra.Command) *cobra.Command {
	c := &actCommand{app: a, operation: operation{operands: "[ID...]"}, Bulk: admin.Bulk{Action: action}, past: past}
	cmd.Use = string(action)
	a.operate(cmd, &c.operation, c.run)
	bindFilter(cmd, &c.Filter)
	bindJSON(cmd, &c.json)
	bindYes(cmd, &c.yes)
	cmd.Flags().BoolVar(&c.all, "all", false, "every job, with no filter")
	cmd.Flags().BoolVar(&c.DryRun, "dry-run", false, "count the jobs and change nothing")
	if action == admin.Retry {
		parsed(cmd.Flags(), &c.spread, parseSpan, "spread", "", "make the jobs due evenly over `D`")
	}
	return cmd
}

func (c *actCommand) run(ctx context.Context, ids []string) error {
	c.Spread = admin.Duration(c.spread)
	switch bulk := c.all || c.Filter != (admin.Filter{}); {
	case len(ids) > 0 && (bulk || c.spread > 0):
		return usage("give IDs, or filters, --all and --spread; not both")
	case len(ids) > 0:
		return c.each(ctx, ids)
	case !bulk:
		return usage("say which jobs to %s: by ID, by a filter such as --state, or --all", c.Action)
	case c.DryRun || c.yes || c.Action == admin.Retry:
		return c.print(c.bulk(ctx, c.DryRun))
	}
	tally, err := c.bulk(ctx, true)
	if err != nil || tally.Matched == 0 {
		return c.print(tally, err)
	}
	if err := c.confirm(ctx, fmt.Sprintf("%s %s of %s", c.Action, plural(tally.Matched, "job"), c.target)); err != nil {
		return err
	}
	return c.print(c.bulk(ctx, false))
}

// each goes on past an ID that it cannot act on, and fails at the end.
func (c *actCommand) each(ctx context.Context, ids []string) error {
	var tally admin.Tally
	var failure error
	for _, id := range ids {
		one, err := c.one(ctx, id)
		if err != nil && !errors.Is(err, ferry.ErrNotFound) && !errors.Is(err, ferry.ErrRefused) {
			return c.print(tally, err)
		}
		if err != nil && failure != nil {
			c.note("%v", failure) // the last is printed on the way out
		}
		failure = cmp.Or(err, failure)
		tally.Scanned++
		tally.Matched += one
		if !c.DryRun {
			tally.Changed += one
		}
	}
	return cmp.Or(c.print(tally, nil), failure)
}

// one returns 1 if the action applies to the job.
func (c *actCommand) one(ctx context.Context, id string) (int64, error) {
	if !c.DryRun {
		if _, err := c.operation.admin.Act(ctx, c.target, c.Action, id); err != nil {
			return 0, err
		}
		return 1, nil
	}
	job, err := c.operation.admin.Job(ctx, c.target, id)
	if err != nil {
		return 0, err
	}
	tally, err := c.operation.admin.ActAll(ctx, c.target, admin.Bulk{Action: c.Action, Filter: admin.Filter{ID: id, State: job.State}, DryRun: true})
	if errors.Is(err, ferry.ErrInvalid) { // the action is not for that state
		return 0, nil
	}
	return tally.Matched, err
}

func (c *actCommand) bulk(ctx context.Context, dryRun bool) (admin.Tally, error) {
	meter := c.meter()
	defer meter.close()
	bulk := c.Bulk
	bulk.DryRun = dryRun
	bulk.Progress = func(t admin.Tally) {
		if done := t.Changed + t.Missed; done > 0 {
			meter.set(c.past, done, t.Matched)
		} else {
			meter.set("searching", t.Scanned, unknownTotal)
		}
	}
	return c.operation.admin.ActAll(ctx, c.target, bulk)
}

func (c *actCommand) print(t admin.Tally, err error) error {
	switch {
	case err != nil && t.Changed > 0:
		return fmt.Errorf("%w; %s %s by then, and the same command does the rest", err, c.past, plural(t.Changed, "job"))
	case err != nil:
		return err
	case c.json:
		return c.printJSON(t)
	}
	outcome := c.past + " " + plural(t.Changed, "job")
	if c.DryRun {
		outcome = fmt.Sprintf("would %s %s", c.Action, plural(t.Matched, "job"))
	}
	return c.say("%s", remarks(outcome+" of "+c.target.String(),
		when(t.Missed > 0, fmt.Sprint(t.Missed, " more had moved on")),
		when(t.Unread > 0, fmt.Sprint("not counting ", t.Unread, " that the group has yet to read (`ferry group seek` passes over those)"))))
}
