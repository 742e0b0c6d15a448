package cli

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry/internal/safetext"
)

func bindJSON(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "json", false, "print JSON, for programs")
}

// table aligns rows whose cells may be users' text.
type table struct {
	out     io.Writer
	aligner *tabwriter.Writer
	aligned strings.Builder
}

func newTable(out io.Writer) *table {
	t := &table{out: out}
	t.aligner = tabwriter.NewWriter(&t.aligned, 0, 0, 2, ' ', 0)
	return t
}

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = safetext.Line(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.aligner, strings.Join(texts, "\t"))
}

var padding = regexp.MustCompile(`(?m) +$`)

func (t *table) flush() error {
	_ = t.aligner.Flush() // into memory
	_, err := io.WriteString(t.out, padding.ReplaceAllString(t.aligned.String(), ""))
	return err
}

// listing is one way to print a slice for programs, and one for people.
type listing[T any] struct {
	// header has the columns' names. Without rows, empty goes to stderr in their place.
	header []any
	empty  string
	row    func(T) []any
}

func (l listing[T]) print(a *app, items []T, asJSON bool) error {
	switch {
	case asJSON:
		return a.printJSON(append([]T{}, items...))
	case len(items) == 0:
		a.note("%s", l.empty)
		return nil
	}
	return l.write(a.stdout, items)
}

func (l listing[T]) write(out io.Writer, items []T) error {
	t := newTable(out)
	t.row(l.header...)
	for _, item := range items {
		row := l.row(item)
		for i, cell := range row[:len(row)-1] {
			if cell == "" {
				row[i] = "-"
			}
		}
		t.row(row...)
	}
	return t.flush()
}

// when returns text if the condition holds.
func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// remarks joins those that are not empty.
func remarks(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), ", ")
}
