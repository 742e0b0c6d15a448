package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/ferryq/ferry/internal/redistest"
)

// A gauge is flat if it grows by no more than a twentieth and its slack.
var gauges = [...]struct {
	name  string
	slack int
}{{"goroutines", 5}, {"connections", 3}, {"live heap, KiB", 512}, {"process memory, KiB", 4096}, {"Redis memory, KiB", 256}}

// sample has a value for each gauge.
type sample [len(gauges)]int

const sampleCount = 200

func measure(ctx context.Context, server *redistest.Server, length time.Duration) ([]sample, error) {
	var samples []sample
	for ticks := time.Tick(length / sampleCount); len(samples) < sampleCount; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		goroutines := runtime.NumGoroutine()
		connections, err1 := number(server.Info("connected_clients"))
		used, err2 := number(server.Info("used_memory"))
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		samples = append(samples, sample{goroutines, connections, int(memory.HeapAlloc >> 10), int((memory.Sys - memory.HeapReleased) >> 10), used >> 10})
	}
	return samples, nil
}

func number(text string, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

// judge prints each gauge's median in each quarter of the run, and fails those that grew.
func judge(out io.Writer, samples []sample) (err error) {
	fmt.Fprintf(out, "%-20s %8d %8d %8d %8d\n", "median in quarter", 1, 2, 3, 4)
	for i, gauge := range gauges {
		var medians []int
		for quarter := range slices.Chunk(samples, len(samples)/4) {
			values := make([]int, len(quarter))
			for j, s := range quarter {
				values[j] = s[i]
			}
			slices.Sort(values)
			medians = append(medians, values[len(values)/2])
		}
		fmt.Fprintf(out, "%-20s %8d %8d %8d %8d\n", gauge.name, medians[0], medians[1], medians[2], medians[3])
		if before, after := medians[1], medians[3]; after > before+before/20+gauge.slack {
			err = errors.Join(err, fmt.Errorf("%s grew from %d to %d", gauge.name, before, after))
		}
	}
	return err
}
