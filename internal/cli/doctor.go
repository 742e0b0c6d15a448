package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry/admin"
)

func (a *app) doctor() *cobra.Command {
	var asJSON, strict bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that jobs are safe on this server, and say how to fix it",
		Long: `Check the server's version, eviction, persistence, replication and memory, and
look for abandoned groups and queues with no worker. It exits with 1 on a failure.`,
		Example: "  ferry doctor\n  ferry doctor --strict --json",
		Args:    takes(0, 0),
		RunE: a.run(func(ctx context.Context, _ []string) error {
			a.connection.allowEviction = true // it is one of the checks
			adm, err := a.admin(ctx)
			if err != nil {
				return err
			}
			findings, err := adm.Doctor(ctx)
			if err != nil {
				return err
			}
			failed := 0
			for _, f := range findings {
				if f.Level == admin.Failure || strict && f.Level == admin.Warning {
					failed++
				}
			}
			if err = a.printFindings(findings, asJSON); failed > 0 {
				return cmp.Or(err, fmt.Errorf("%s failed", plural(failed, "check")))
			}
			return err
		}),
	}
	bindJSON(cmd, &asJSON)
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 1 on a warning too")
	return cmd
}

func (a *app) printFindings(findings []admin.Finding, asJSON bool) error {
	if asJSON {
		return a.printJSON(findings)
	}
	t := newTable(a.stdout)
	for _, f := range findings {
		t.row(f.Level, f.Check, when(f.Subject != "", f.Subject+": ")+f.Detail)
		if f.Fix != "" {
			t.row("", "", "fix: "+f.Fix)
		}
	}
	return t.flush()
}
