package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/safetext"
)

func bindFilter(cmd *cobra.Command, f *admin.Filter) {
	flags := cmd.Flags()
	parsed(flags, &f.State, parseState, "state", "", "only jobs in this `STATE`: "+strings.Join(states, ", "))
	flags.StringVar(&f.Key, "key", "", "only jobs with this `KEY`")
	flags.StringVar(&f.Error, "error", "", "only jobs whose last error contains `TEXT`")
	flags.StringVar(&f.Cause, "cause", "", "only jobs with this `PATTERN` of \"ferry causes\"")
	flags.StringVar(&f.Payload, "payload", "", "only jobs whose payload contains `TEXT`")
	flags.StringVar(&f.Worker, "worker", "", "only jobs that the worker with this `ID` holds")
	parsed(flags, &f.Since, parsePast, "since", "", "only jobs that ended, or else were pushed, since this `TIME` or this long ago")
	parsed(flags, &f.Until, parsePast, "until", "", "only those from before this `TIME` or this long ago")
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
}

var states = []string{"ready", "delayed", "active", "dead", "done"}

func parseState(text string) (ferry.State, error) {
	if !slices.Contains(states, text) {
		return "", errors.New("want one of " + strings.Join(states, ", "))
	}
	return ferry.State(text), nil
}

func (a *app) jobs() *cobra.Command {
	var (
		op     operation
		filter admin.Filter
		limit  int
		asJSON bool
	)
	cmd := a.operate(&cobra.Command{
		Use:   "jobs",
		Short: "List and search jobs",
		Long:  "List the jobs that match every filter, as they are found. A payload is cut short here;\n\"ferry show\" and \"ferry export\" give all of it.",
		Example: `  ferry jobs emails --state dead --error timeout --since 2h
  ferry jobs orders --group billing --payload '"id":17'
  ferry jobs emails --limit 0 --json | jq -r '.[].id'`,
	}, &op, func(ctx context.Context, _ []string) error {
		n := 0
		for job, err := range op.admin.Jobs(ctx, op.target, filter) {
			if err != nil {
				return err
			}
			if n == limit && limit > 0 {
				defer a.note("these are the first %d; --limit 0 lists all", limit)
				break
			}
			if err := a.printJobRow(job, n == 0, asJSON); err != nil {
				return err
			}
			n++
		}
		if asJSON {
			return a.say("%s]", when(n == 0, "["))
		} else if n == 0 {
			a.note("no job of %s matches", op.target)
		}
		return nil
	})
	bindFilter(cmd, &filter)
	bindJSON(cmd, &asJSON)
	parsed(cmd.Flags(), &limit, parseCount, "limit", "100", "list `N` at most; 0 is all")
	return cmd
}

// printJobRow has columns of fixed widths, since it cannot wait for the widest cell.
func (a *app) printJobRow(job admin.Job, first, asJSON bool) error {
	const columns = "%-19s  %-9s  %5v  %-12s  %-41s  %s"
	if asJSON {
		fmt.Fprint(a.stdout, cmp.Or(when(first, "["), ","))
		return a.printJSON(job)
	}
	if first {
		fmt.Fprintf(a.stdout, columns+"\n", "ID", "STATE", "FAILS", "WHEN", "PAYLOAD", "ERROR")
	}
	row := fmt.Sprintf(columns, cmp.Or(job.ID, "-"), job.State, job.Attempts, cmp.Or(relative(cmp.Or(job.Ended, job.Due, job.Pushed)), "-"),
		safetext.Short(payloadOf(job), 40), safetext.Short(job.Error, 80))
	return a.say("%s", strings.TrimRight(row, " "))
}

// payloadOf gives a stream's entry as a worker's program reads it.
func payloadOf(job admin.Job) string {
	if len(job.Fields) > 0 {
		return strings.TrimSpace(string(jsonLine(job.Fields)))
	}
	return string(job.Payload)
}

func (a *app) show() *cobra.Command {
	var (
		op                      = operation{operands: "ID"}
		asJSON, payload, result bool
	)
	cmd := a.operate(&cobra.Command{
		Use:     "show",
		Short:   "Show one job, with its error, progress and result",
		Example: "  ferry show emails 00000000002k-7fq3xw\n  ferry show thumbnails 00000000002k-7fq3xw --payload > photo.jpg",
	}, &op, func(ctx context.Context, operands []string) error {
		job, err := op.admin.Job(ctx, op.target, operands[0])
		switch {
		case errors.Is(err, ferry.ErrNotFound):
			return fmt.Errorf("%w (a job that is done leaves no record, unless it was pushed with --keep)", err)
		case err != nil:
			return err
		case asJSON:
			return a.printJSON(job)
		case payload:
			return a.printData([]byte(payloadOf(job)), "")
		case result:
			return a.printData([]byte(job.Result), "")
		}
		return a.printJob(job)
	})
	bindJSON(cmd, &asJSON)
	cmd.Flags().BoolVar(&payload, "payload", false, "print only the payload, byte for byte")
	cmd.Flags().BoolVar(&result, "result", false, "print only the result, byte for byte")
	cmd.MarkFlagsMutuallyExclusive("json", "payload", "result")
	return cmd
}

func (a *app) printJob(job admin.Job) error {
	t := newTable(a.stdout)
	field := func(name string, value any) {
		if at, ok := value.(time.Time); ok {
			value = when(!at.IsZero(), at.Local().Format("2006-01-02 15:04:05 MST")+" ("+relative(at)+")")
		}
		if value != "" && value != 0 {
			t.row(name, value)
		}
	}
	field("ID", job.ID)
	field("State", remarks(string(job.State), when(job.Blocked, "behind another job of its key")))
	field("Worker", job.Worker)
	field("Key", job.Key)
	field("Unique", job.Unique)
	field("Rate key", job.RateKey)
	field("Priority", job.Priority)
	field("Failures", job.Attempts)
	field("Crashes", job.Crashes)
	field("Pushed", job.Pushed)
	field("Due", job.Due)
	field("Expires", job.Expires)
	field("Ended", job.Ended)
	p := job.Progress
	field("Progress", remarks(when(p.Done+p.Total > 0, fmt.Sprint(p.Done, when(p.Total > 0, fmt.Sprint(" of ", p.Total)))), p.Note))
	for _, name := range slices.Sorted(maps.Keys(job.Headers)) {
		field("Header", name+"="+job.Headers[name])
	}
	err := t.flush()
	for _, section := range [][2]string{{"Error", job.Error}, {"Payload", payloadOf(job)}, {"Result", string(job.Result)}} {
		if text := section[1]; text != "" && err == nil {
			const shown = 16 << 10
			if len(text) > shown {
				text = fmt.Sprintf("%s… (%d bytes in all)", text[:shown], len(text))
			}
			// Indented, so that no line of it passes for a field.
			_, err = fmt.Fprintf(a.stdout, "\n%s\n  %s\n", section[0], strings.ReplaceAll(safetext.Block(strings.TrimSuffix(text, "\n")), "\n", "\n  "))
		}
	}
	return err
}

func (a *app) causes() *cobra.Command {
	var (
		op     operation
		asJSON bool
	)
	cmd := a.operate(&cobra.Command{
		Use:     "causes",
		Short:   "Group dead jobs by their errors",
		Long:    "Group dead jobs whose errors differ only in numbers and IDs, the commonest first.",
		Example: "  ferry causes emails\n  ferry retry emails --cause 'exit status #: smtp timeout'",
	}, &op, func(ctx context.Context, _ []string) error {
		causes, err := op.admin.Causes(ctx, op.target, "", 0)
		if err != nil {
			return err
		}
		return listing[admin.Cause]{
			header: []any{"JOBS", "FIRST", "LAST", "EXAMPLE", "PATTERN"},
			empty:  fmt.Sprint(op.target, " has no dead jobs"),
			row: func(c admin.Cause) []any {
				return []any{c.Count, relative(c.First), relative(c.Last), c.ExampleID, c.Pattern}
			},
		}.print(a, causes.Causes, asJSON)
	})
	bindJSON(cmd, &asJSON)
	return cmd
}
