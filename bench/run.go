package main

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"time"
)

const (
	runTime      = 1500 * time.Millisecond // What the timed part of a run is sized to last.
	backlogBytes = 1 << 30                 // The most that sizing may put in Redis.
)

// A plan is all that decides one figure.
type plan struct {
	contender contender
	measure   measure
	load      load
}

// A scenario is one of Ferry's figures, and what it is held against.
type scenario struct {
	name, about string
	contender   contender
	measure     measure
	load        load
	bound       float64 // A target in the measure's own unit, if there is one.
	rivals      []rival
	long        bool
	npm         bool // It needs Node.js, and runs only if asked to.
}

// A rival is the scenario's plan with something changed, most often the contender.
type rival struct {
	name   string
	lead   float64 // How many times better Ferry should do; 0 sets no target.
	change func(*plan)
}

func versus(c contender, lead float64) rival {
	return rival{c.name, lead, func(p *plan) { p.contender = c }}
}

// plans returns Ferry's plan and then each rival's, with their names.
func (s scenario) plans() (names []string, plans []plan) {
	own := plan{s.contender, s.measure, s.load.withDefaults()}
	names, plans = []string{s.contender.name}, []plan{own}
	for _, r := range s.rivals {
		p := own
		r.change(&p)
		names, plans = append(names, r.name), append(plans, p)
	}
	return names, plans
}

// contenderNamed is how a worker process finds the contender it was sent.
func contenderNamed(name string) contender {
	for _, s := range scenarios {
		_, plans := s.plans()
		for _, p := range plans {
			if p.contender.name == name {
				return p.contender
			}
		}
	}
	panic("no contender is named " + name)
}

// run takes the contenders in turn, so that a change in the machine's speed
// falls on all of them.
func (s scenario) run(ctx context.Context, only *regexp.Regexp, runs int, scale float64) (result, error) {
	names, plans := s.plans()
	figures := make([]figure, len(plans))
	for range runs {
		for i, p := range plans {
			if !only.MatchString(names[i]) {
				continue
			}
			f := &figures[i]
			if err := f.add(ctx, p, scale); err != nil {
				return result{}, fmt.Errorf("%s: %w", names[i], err)
			}
			log.Printf("%-22s %-22s %10s %s (%d jobs)", s.name, names[i], number(f.Runs[len(f.Runs)-1]), p.measure.unit, f.Jobs)
		}
	}
	return s.judge(figures), nil
}

// A figure is one contender's runs of one scenario.
type figure struct {
	Jobs   int       `json:"jobs"`
	Runs   []float64 `json:"runs"`
	Median float64   `json:"median"`
}

func (f *figure) add(ctx context.Context, p plan, scale float64) (err error) {
	if f.Jobs == 0 {
		if f.Jobs, err = p.size(ctx, scale); err != nil {
			return err
		}
	}
	value, _, err := p.run(ctx, f.Jobs, scale)
	f.Runs = append(f.Runs, value)
	f.Median = median(f.Runs)
	return err
}

// size finds how many jobs fill runTime, by pilot runs that also warm up.
func (p plan) size(ctx context.Context, scale float64) (int, error) {
	if p.load.Jobs > 0 {
		return max(p.load.Queues, int(float64(p.load.Jobs)*scale)), nil
	}
	goal, most := runTime.Seconds()*scale, backlogBytes/max(p.load.Size, 100)
	for jobs := max(p.load.Queues, p.load.Concurrency); ; {
		_, took, err := p.run(ctx, jobs, scale)
		if err != nil {
			return 0, err
		}
		// A short pilot is mostly start-up, so it is trusted only so far.
		shortfall := goal / took.Seconds()
		jobs = min(int(float64(jobs)*min(max(shortfall, 1), 50)), most)
		if shortfall < 2 || jobs == most {
			return jobs, nil
		}
	}
}

// run makes one trial and checks its ledger.
func (p plan) run(ctx context.Context, jobs int, scale float64) (value float64, took time.Duration, err error) {
	t := &trial{load: p.load, contender: p.contender, scale: scale, sample: p.load.sample(), ledger: newLedger(jobs)}
	t.Jobs = jobs
	if t.server, err = t.Server.start(); err != nil {
		return 0, 0, err
	}
	defer t.server.stop()
	if err := t.connect(ctx); err != nil {
		return 0, 0, err
	}
	defer func() { t.driver.Close() }()
	for range t.Processes {
		w, err := startWorker(p.contender, t.server.URL(), t.load)
		if err != nil {
			return 0, 0, err
		}
		defer w.kill()
		t.workers = append(t.workers, w)
	}
	if value, err = p.measure.take(ctx, t); err != nil {
		return 0, 0, err
	}
	return value, t.took, t.ledger.check()
}
