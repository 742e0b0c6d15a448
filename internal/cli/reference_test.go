package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/cli.md")

const (
	referencePath   = "../../docs/cli.md"
	referenceMarker = "<!-- The rest is written from the commands' help by: go test ./internal/cli -run Reference -update -->\n"
)

func TestReference(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	redistest.Must(t, err)
	prose, _, _ := strings.Cut(string(page), referenceMarker)
	want := prose + referenceMarker + reference((&app{stdout: io.Discard}).root(""))
	if *update {
		redistest.Must(t, os.WriteFile(referencePath, []byte(want), 0o600))
	} else if string(page) != want {
		t.Error("docs/cli.md is out of step with the commands; run this test with -update")
	}
	for _, code := range []int{exitOK, exitFailure, exitUsage, exitUnreachable, exitNotFound, exitInDoubt, exitJobFailed, exitInterrupted} {
		if !strings.Contains(prose, fmt.Sprintf("\n| %d | ", code)) {
			t.Errorf("docs/cli.md lacks the exit code %d", code)
		}
	}
}

// flagFamily is flags that several commands share, and that the page lists once.
type flagFamily struct {
	title string
	rows  []string
}

func flagFamilies() []flagFamily {
	rows := func(bind func(*cobra.Command)) []string {
		cmd := &cobra.Command{}
		bind(cmd)
		return flagRows(cmd.Flags())
	}
	return []flagFamily{
		{"Target flags", rows(new(targetFlags).bind)},
		{"Filter flags", rows(func(cmd *cobra.Command) { bindFilter(cmd, &admin.Filter{}) })},
		{"Job flags", rows(func(cmd *cobra.Command) { new(jobFlags).bind(cmd.Flags()) })},
	}
}

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("\n## Shared flags\n\n### Connection flags\n\nEvery command takes these.\n" + flagTable(flagRows(root.PersistentFlags())))
	for _, family := range flagFamilies() {
		page.WriteString("\n### " + family.title + "\n" + flagTable(family.rows))
	}
	for _, group := range root.Groups() {
		page.WriteString("\n## " + strings.TrimSuffix(group.Title, ":") + "\n")
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describeCommand(&page, cmd)
			}
		}
	}
	return page.String()
}

func describeCommand(page io.Writer, cmd *cobra.Command) {
	if cmd.HasSubCommands() {
		for _, member := range cmd.Commands() {
			describeCommand(page, member)
		}
		return
	}
	fmt.Fprintf(page, "\n### %s\n\n`%s %s`\n\n", cmd.CommandPath(), cmd.Parent().CommandPath(), cmd.Use)
	about := cmd.Short + "."
	if cmd.Long != "" {
		about = strings.NewReplacer("\n  ", "\n    ", `"`, "`").Replace(cmd.Long)
	}
	fmt.Fprintf(page, "%s\n\n```sh%s\n```\n", about, strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))

	own := flagRows(cmd.LocalFlags())
	var links []string
	for _, family := range flagFamilies() {
		rest := slices.DeleteFunc(slices.Clone(own), func(row string) bool { return slices.Contains(family.rows, row) })
		if name := strings.ToLower(family.title); len(own)-len(rest) == len(family.rows) {
			own, links = rest, append(links, fmt.Sprintf("the [%s](#%s)", name, strings.ReplaceAll(name, " ", "-")))
		}
	}
	if len(links) > 0 {
		fmt.Fprintf(page, "\nIt takes %s.\n", strings.Join(links, " and "))
	}
	fmt.Fprint(page, flagTable(own))
}

func flagRows(flags *pflag.FlagSet) (rows []string) {
	flags.VisitAll(func(f *pflag.Flag) {
		operand, help := pflag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "false", "[]"}, f.DefValue) {
			help += " (default " + f.DefValue + ")"
		}
		name := strings.TrimSpace(when(f.Shorthand != "", "-"+f.Shorthand+", ") + "--" + f.Name + " " + operand)
		rows = append(rows, fmt.Sprintf("| `%s` | %s |\n", name, strings.ReplaceAll(help, "$", `\$`)))
	})
	return rows
}

func flagTable(rows []string) string {
	return when(len(rows) > 0, "\n| Flag | Meaning |\n|---|---|\n"+strings.Join(rows, ""))
}
