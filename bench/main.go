// Bench times Ferry beside its peers, each on a real Redis that it starts.
//
//	go -C bench run .                     every scenario but the long ones
//	go -C bench run . -run '^queue/'      the headline table
//	go -C bench run . -long -run backlog  ten million jobs
//	go -C bench run . -list
//
// Every run gets a new server and fails unless each job ran exactly once.
// Contenders take turns, and the figures are medians. FERRY_TEST_SERVER names
// another server binary than the one on PATH.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
)

type options struct {
	run, only, cpuProfile, chart string
	runs                         int
	scale                        float64
	long, npm, list, json        bool
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.run, "run", "", "run the scenarios whose names match this `regexp`")
	flag.StringVar(&o.only, "only", "", "run the contenders whose names match this `regexp`, as for a profile")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile to this `file`; timed work has the label phase=timed")
	flag.IntVar(&o.runs, "runs", 3, "runs of each contender")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the size of each run by this")
	flag.BoolVar(&o.long, "long", false, "include the scenarios that take minutes")
	flag.BoolVar(&o.npm, "npm", false, "include BullMQ, after npm install in bench/bullmq")
	flag.StringVar(&o.chart, "chart", "", "draw the leads over Asynq in this SVG `file`")
	flag.BoolVar(&o.list, "list", false, "list the scenarios and run nothing")
	flag.BoolVar(&o.json, "json", false, "print JSON in place of Markdown")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var err error
	if isWorker() {
		err = workerMain(ctx)
	} else {
		err = bench(ctx, o)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func bench(ctx context.Context, o options) error {
	if o.runs < 1 || o.scale <= 0 {
		return errors.New("-runs and -scale must be above zero")
	}
	chosen, err := choose(o)
	if err != nil {
		return err
	}
	if o.list {
		return printList(os.Stdout, chosen)
	}
	only, err := regexp.Compile("(?i)" + o.only)
	if err != nil {
		return err
	}
	out, err := newReport(o)
	if err != nil {
		return err
	}
	if o.cpuProfile != "" {
		file, err := os.Create(o.cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	// One scenario's failure should not cost the figures of the others.
	var failures []error
	for _, s := range chosen {
		if ctx.Err() != nil {
			break
		}
		if r, err := s.run(ctx, only, o.runs, o.scale); err != nil {
			log.Printf("%s failed: %v", s.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		} else {
			out.Results = append(out.Results, r)
		}
	}
	if o.chart != "" {
		failures = append(failures, os.WriteFile(o.chart, out.chart(), 0o644))
	}
	write := out.writeMarkdown
	if o.json {
		write = out.writeJSON
	}
	return errors.Join(append(failures, write(os.Stdout))...)
}

func choose(o options) ([]scenario, error) {
	pattern, err := regexp.Compile(o.run)
	if err != nil {
		return nil, err
	}
	var chosen []scenario
	for _, s := range scenarios {
		if pattern.MatchString(s.name) && (o.list || (!s.long || o.long) && (!s.npm || o.npm)) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no scenario matches %q; see -list", o.run)
	}
	return chosen, nil
}
