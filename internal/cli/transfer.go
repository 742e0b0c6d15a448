package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/safetext"
)

func (a *app) export() *cobra.Command {
	var (
		op     operation
		filter admin.Filter
		list   string
	)
	cmd := a.operate(&cobra.Command{
		Use:   "export",
		Short: "Write jobs as JSON Lines, or put them back on a plain list",
		Long: `Write the jobs that match to stdout, one whole job a line, for "ferry import".
It changes nothing. Pause first for an exact copy.

With --to-list, move the payload of every unfinished or dead job to a plain list,
without headers or options. Stop the workers first.`,
		Example: `  ferry export emails --state dead > dead.jsonl
  ferry export --list book.tasks --to-list book.tasks`,
	}, &op, func(ctx context.Context, _ []string) error {
		if list != "" {
			if filter != (admin.Filter{}) {
				return usage("--to-list moves every job, so it takes no filter")
			}
			n, err := op.admin.ExportList(ctx, op.target, list)
			if err != nil {
				return partly(err, n)
			}
			return a.say("moved %s of %s to the list %q", plural(n, "job"), op.target, list)
		}
		n, err := a.exportLines(ctx, &op, filter)
		if err == nil {
			a.note("exported %s of %s", plural(n, "job"), op.target)
		}
		return err
	})
	bindFilter(cmd, &filter)
	cmd.Flags().StringVar(&list, "to-list", "", "move the payloads to the plain Redis list at `KEY`")
	return cmd
}

func (a *app) exportLines(ctx context.Context, op *operation, filter admin.Filter) (int, error) {
	if isTerminal(a.stdout) {
		out := &terminalLines{out: a.stdout}
		return op.admin.Export(ctx, op.target, filter, out)
	}
	meter, lines := a.meter(), int64(0)
	defer meter.close()
	return op.admin.Export(ctx, op.target, filter, writerFunc(func(p []byte) (int, error) {
		lines += int64(bytes.Count(p, []byte("\n")))
		meter.set("exported", lines, unknownTotal)
		return a.stdout.Write(p)
	}))
}

// terminalLines makes JSON Lines safe to show. It waits for whole lines, so as not to split a character.
type terminalLines struct {
	out     io.Writer
	pending []byte
}

func (t *terminalLines) Write(p []byte) (int, error) {
	t.pending = append(t.pending, p...)
	whole := bytes.LastIndexByte(t.pending, '\n') + 1
	_, err := t.out.Write(safetext.JSON(t.pending[:whole]))
	t.pending = t.pending[whole:]
	return len(p), err
}

func partly(err error, moved int) error {
	if err == nil || moved == 0 {
		return err
	}
	return fmt.Errorf("%w; moved %s by then, and the same command does the rest", err, plural(moved, "job"))
}

func (a *app) importJobs() *cobra.Command {
	var (
		op     = operation{operands: "[FILE]", creates: always}
		list   string
		state  ferry.State
		asJSON bool
	)
	cmd := a.operate(&cobra.Command{
		Use:   "import",
		Short: "Store jobs from JSON Lines, or take them from a plain list",
		Long: `Store the jobs in FILE, or on stdin, as "ferry export" writes them: each under a
new ID, in its state. A line needs only the field "payload". Every line is checked
first, so a bad one is named and nothing is stored.

With --from-list, move the values of a plain list, such as an old consumer's backup.`,
		Example: `  ferry import emails dead.jsonl
  ferry import --list book.tasks --from-list book.tasks.backup --state dead`,
	}, &op, func(ctx context.Context, files []string) error {
		var done admin.Imported
		var err error
		switch {
		case list != "" && len(files) > 0:
			return usage("give a FILE or --from-list, not both")
		case list != "":
			done.Stored, err = op.admin.ImportList(ctx, op.target, list, cmp.Or(state, ferry.Ready))
			err = partly(err, done.Stored)
		case state != "":
			return usage("--state needs --from-list; a line of JSON has its own")
		default:
			done, err = a.importLines(ctx, &op, append(files, "-")[0])
		}
		if err != nil {
			return err
		} else if asJSON {
			return a.printJSON(done)
		}
		return a.say("imported %s into %s%s", plural(done.Stored, "job"), op.target,
			when(done.Duplicates > 0, ", and left out "+plural(done.Duplicates, "duplicate")))
	})
	cmd.Flags().StringVar(&list, "from-list", "", "move the values of the plain Redis list at `KEY`")
	parsed(cmd.Flags(), &state, parseState, "state", "", "the `STATE` that --from-list gives them: ready (the default) or dead")
	bindJSON(cmd, &asJSON)
	return cmd
}

func (a *app) importLines(ctx context.Context, op *operation, name string) (admin.Imported, error) {
	if name == "-" && isTerminal(a.stdin) {
		return admin.Imported{}, usage("name the FILE to import, or pipe it in")
	}
	file, err := a.openFile(name)
	if err != nil {
		return admin.Imported{}, err
	}
	defer file.Close()
	// Through a pipe of our own, so that a signal ends a read that waits.
	in, feed := io.Pipe()
	defer in.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, file)
		feed.CloseWithError(err)
	}()

	meter := a.meter()
	defer meter.close()
	done, err := op.admin.Import(ctx, op.target, in, func(done admin.Imported) { meter.set("imported", int64(done.Stored), unknownTotal) })
	if errors.Is(err, ferry.ErrInvalid) {
		err = exitError{err, exitFailure} // the input is at fault, not the command line
	}
	return done, err
}
