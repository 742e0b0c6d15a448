package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestLedgerCatchesLossRepeatsAndStrays(t *testing.T) {
	for want, ran := range map[string][]int{
		"job 1 ran 0 times": {0, 2},
		"job 2 ran 2 times": {0, 1, 2, 2},
		"never pushed":      {0, 1, 2, 3},
	} {
		l := newLedger(3)
		for _, n := range ran {
			l.record(n)
		}
		if err := l.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %v: %v; want an error with %q", ran, err, want)
		}
	}
}

func TestLeadFollowsTheMeasuresDirection(t *testing.T) {
	figures := []figure{{Runs: []float64{2}, Median: 2}, {Runs: []float64{8}, Median: 8}}
	for _, row := range []struct {
		measure measure
		lead    float64
		verdict string
	}{{redisCPU, 4, "met"}, {drainRate, 0.25, "missed"}} {
		r := scenario{measure: row.measure, bound: 5, rivals: []rival{versus(loop, 3)}}.judge(figures)
		if c := r.Comparisons[0]; c.Lead != row.lead || c.Verdict != row.verdict || r.Verdict != row.verdict {
			t.Errorf("%s: got %+v", row.measure.unit, r)
		}
	}
}

func TestEveryContenderOfTheFirstScenarioRuns(t *testing.T) {
	s := scenarios[0]
	r, err := s.run(t.Context(), regexp.MustCompile(""), 1, 0.01)
	if err != nil || r.Ferry.Median <= 0 || len(r.Comparisons) != len(s.rivals) {
		t.Fatalf("got %+v, %v", r, err)
	}
}
