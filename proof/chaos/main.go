//go:build unix

// Chaos runs real worker and producer processes against real servers on
// loopback, breaks both at random, and checks Ferry's promises against a ledger
// that is kept outside Redis.
//
//	go run ./proof/chaos                                   a few minutes
//	go run ./proof/chaos -seeds 1,2,3 -faults 60 -jobs 600000 -rate 12000
//
// Each seed is played once on each topology. A seed fixes the order, victims and
// lengths of the faults, but not how they fall among the jobs. A round that fails
// leaves its ledgers and logs in a directory that it names.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ferryq/ferry"
)

// settings apply to each round.
type settings struct {
	faults, rate int
	jobs         int64
	only         []string
	patience     time.Duration
}

func main() {
	var err error
	if orders := os.Getenv(childVariable); orders != "" {
		err = child(orders)
	} else {
		err = command()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		if _, abandoned := errors.AsType[*ferry.AbandonedError](err); abandoned {
			os.Exit(abandonedCode)
		}
		os.Exit(1)
	}
}

func command() error {
	var s settings
	seedList := flag.String("seeds", "1", "the seeds, with commas between them")
	names := flag.String("topologies", "standalone,sentinel,cluster", "the topologies, with commas between them")
	only := flag.String("only", "", "inject only these faults, such as kill-worker,drop-replies")
	flag.IntVar(&s.faults, "faults", 30, "the least number of faults in a round, which also has each kind once")
	flag.Int64Var(&s.jobs, "jobs", 0, "go on with a round until this many jobs are done")
	flag.IntVar(&s.rate, "rate", 5000, "jobs to push a second")
	flag.DurationVar(&s.patience, "patience", 30*time.Second, "after the faults, call jobs stranded when none finishes for this long")
	flag.Parse()
	if flag.NArg() > 0 || s.faults < 1 || s.rate < 1 {
		return errors.New("it takes only flags, and -faults and -rate must be 1 or more")
	}
	if *only != "" {
		s.only = strings.Split(*only, ",")
	}
	var seeds []uint64
	for text := range strings.SplitSeq(*seedList, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return fmt.Errorf("-seeds: %w", err)
		}
		seeds = append(seeds, seed)
	}
	for name := range strings.SplitSeq(*names, ",") {
		if topologies[name] == nil {
			return fmt.Errorf("-topologies: %q is not one of %v", name, slices.Sorted(maps.Keys(topologies)))
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	sum, began := totals{faults: map[string]int{}, repeats: map[string]int{}}, time.Now()
	for _, seed := range seeds {
		for name := range strings.SplitSeq(*names, ",") {
			if err := sum.play(ctx, s, name, seed); err != nil {
				return fmt.Errorf("%s, seed %d: %w", name, seed, err)
			}
		}
	}
	fmt.Printf("in all: %d jobs, %d faults, %d repeat runs, %d violations, in %v\n",
		sum.jobs, total(sum.faults), total(sum.repeats), sum.violations, time.Since(began).Round(time.Second))
	fmt.Printf("faults: %s\nrepeat runs by cause: %s\n", list(sum.faults), list(sum.repeats))
	if sum.violations > 0 {
		return errors.New("promises were broken")
	}
	return nil
}

type totals struct {
	jobs, violations int
	faults, repeats  map[string]int
}

// play runs one round, prints what it found and adds that to the totals.
func (t *totals) play(ctx context.Context, s settings, topology string, seed uint64) (err error) {
	r := &round{settings: s, seed: seed}
	if r.deployment, err = topologies[topology](); err != nil {
		return err
	}
	defer r.Close()
	if r.dir, err = os.MkdirTemp("", "ferry-chaos-"); err != nil {
		return err
	}
	h, err := r.play(ctx)
	if err != nil {
		return fmt.Errorf("%w (the logs are in %s)", err, r.dir)
	}

	v := h.check()
	t.jobs += v.accepted
	for _, in := range r.incidents {
		t.faults[in.name]++
	}
	for cause, n := range v.repeats {
		t.repeats[cause] += n
	}
	fmt.Printf("%s, seed %d: %d jobs, %d dead, %d faults, %d repeat runs, %d excused breaches of a key\n",
		topology, seed, v.accepted, v.dead, len(r.incidents), total(v.repeats), v.excused)
	for what, found := range v.violations {
		t.violations += len(found)
		fmt.Printf("  VIOLATION %s, %d times:\n    %s\n", what, len(found), strings.Join(found[:min(len(found), 5)], "\n    "))
	}
	if len(v.violations) > 0 {
		fmt.Println("  the ledgers and logs are in", r.dir)
		return nil
	}
	return os.RemoveAll(r.dir)
}

func total(counts map[string]int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

func list(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, ", ")
}
