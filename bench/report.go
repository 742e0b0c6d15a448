package main

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type report struct {
	Machine string   `json:"machine"`
	Server  string   `json:"server"`
	Runs    int      `json:"runs"`
	Scale   float64  `json:"scale"`
	Results []result `json:"results"`
}

type result struct {
	Name         string       `json:"name"`
	About        string       `json:"about"`
	Unit         string       `json:"unit"`
	LessIsBetter bool         `json:"lessIsBetter"`
	Ferry        figure       `json:"ferry,omitzero"`
	Bound        float64      `json:"bound,omitzero"`
	Verdict      string       `json:"verdict,omitzero"`
	Comparisons  []comparison `json:"comparisons,omitzero"`
}

type comparison struct {
	Rival string `json:"rival"`
	figure
	Lead    float64 `json:"lead,omitzero"` // How many times better Ferry did.
	Target  float64 `json:"target,omitzero"`
	Verdict string  `json:"verdict,omitzero"`
}

func newReport(o options) (*report, error) {
	s, err := standalone.start()
	if err != nil {
		return nil, err
	}
	defer s.stop()
	// Valkey also reports a redis_version, which is not its own.
	name := "Valkey "
	version, err := s.node.Info("valkey_version")
	if err != nil {
		name = "Redis "
		version, err = s.node.Info("redis_version")
	}
	machine := fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	return &report{Machine: machine, Server: name + version, Runs: o.runs, Scale: o.scale}, err
}

// judge holds Ferry's figure, which comes first, against the targets.
func (s scenario) judge(figures []figure) result {
	own := figures[0]
	r := result{Name: s.name, About: s.about, Unit: s.measure.unit, LessIsBetter: s.measure.cost, Ferry: own, Bound: s.bound}
	lead := func(over float64) float64 {
		if s.measure.cost {
			return over / own.Median
		}
		return own.Median / over
	}
	if s.bound > 0 && own.Runs != nil {
		r.Verdict = verdict(lead(s.bound) >= 1)
	}
	for i, rival := range s.rivals {
		c := comparison{Rival: rival.name, figure: figures[i+1], Target: rival.lead}
		if c.Runs == nil {
			continue
		}
		if own.Runs != nil {
			c.Lead = lead(c.Median)
			if c.Target > 0 {
				c.Verdict = verdict(c.Lead >= c.Target)
			}
		}
		r.Comparisons = append(r.Comparisons, c)
	}
	return r
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

func (r *report) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// writeMarkdown prints a table for each group of scenarios.
func (r *report) writeMarkdown(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	row := func(cells ...string) { fmt.Fprintf(table, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	fmt.Fprintf(table, "%s; %s; medians of %d at scale %g. A lead is how many times better Ferry did.\n", r.Server, r.Machine, r.Runs, r.Scale)
	var lastGroup string
	for _, result := range r.Results {
		if group, _, _ := strings.Cut(result.Name, "/"); group != lastGroup {
			lastGroup = group
			fmt.Fprintf(table, "\n### %s\n\n", group)
			row("Work", "Unit", "Ferry", "Rival", "Its figure", "Lead", "Target", "Verdict")
			row("---", "---", "--:", "---", "--:", "--:", "--:", "---")
		}
		about, unit, own := result.About, result.Unit, ""
		if result.Ferry.Runs != nil {
			own = number(result.Ferry.Median)
		}
		if result.Bound > 0 || len(result.Comparisons) == 0 {
			row(about, unit, own, "", "", "", result.bound(), result.Verdict)
			about, unit, own = "", "", ""
		}
		for _, c := range result.Comparisons {
			row(about, unit, own, c.Rival, number(c.Median), times(c.Lead), times(c.Target), c.Verdict)
			about, unit, own = "", "", ""
		}
	}
	return table.Flush()
}

func (r result) bound() string {
	switch {
	case r.Bound == 0:
		return ""
	case r.LessIsBetter:
		return "≤ " + number(r.Bound)
	default:
		return "≥ " + number(r.Bound)
	}
}

// number keeps three digits of a small value, and groups those of a large one.
func number(value float64) string {
	if value < 100 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", value)
}

func times(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return number(ratio) + "x"
}

func printList(w io.Writer, scenarios []scenario) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range scenarios {
		if s.long {
			s.about += " (-long)"
		} else if s.npm {
			s.about += " (-npm)"
		}
		fmt.Fprintf(table, "%s\t%s\n", s.name, s.about)
	}
	return table.Flush()
}
