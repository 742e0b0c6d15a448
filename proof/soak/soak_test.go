package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// A few seconds cannot show that anything is flat, only that the load runs and leaves no goroutine behind.
func TestLoadRuns(t *testing.T) {
	samples, jobs, err := soak(t.Context(), 2*time.Second, 200)
	redistest.Must(t, err)
	if len(samples) != sampleCount || jobs == 0 {
		t.Errorf("got %d samples and %d jobs", len(samples), jobs)
	}
}

func TestJudgeTellsGrowthFromWarmingUp(t *testing.T) {
	for i, gauge := range gauges {
		leak, warmUp := make([]sample, sampleCount), make([]sample, sampleCount)
		for n := range sampleCount {
			leak[n][i], warmUp[n][i] = n*gauge.slack/20, min(n, sampleCount/4)*gauge.slack
		}
		if err := judge(io.Discard, leak); err == nil || !strings.Contains(err.Error(), gauge.name) {
			t.Errorf("a leak of %s gave: %v", gauge.name, err)
		}
		redistest.Must(t, judge(io.Discard, warmUp))
	}
}
