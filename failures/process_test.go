//go:build unix

package failures

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

const (
	// workerVariable holds a workerSpec, and makes the test binary a worker.
	workerVariable = "FERRY_TEST_WORKER"
	crashStatus    = 3
)

type workerSpec struct {
	URL, Ledger string
	Kind        store.Kind
	Concurrency int
	// Keyed applies the rule byKey. With ExitInRule, a task that Exits does so in the rule.
	Keyed, ExitInRule bool
}

func workerMain(encoded string) {
	var spec workerSpec
	if err := json.Unmarshal([]byte(encoded), &spec); err != nil {
		log.Fatal(err)
	}
	go func() { // so as not to outlive a test binary that is killed
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	var rules []ferry.Rule[task]
	if spec.Keyed {
		rules = append(rules, ferry.KeyBy(func(job task) string {
			if job.Exits && spec.ExitInRule {
				os.Exit(crashStatus)
			}
			return job.Key
		}))
	}
	s := newShape(must(ferry.Open(context.Background(), spec.URL)), spec.Kind, rules, nil)
	if err := s.work(ctx, openLedger(spec.Ledger).obey, shortLease, ferry.Concurrency(spec.Concurrency), ferry.Attempts(1)); err != nil {
		log.Print(err)
	}
}

// process is a worker that can be killed or frozen. It has a short lease, and allows one attempt.
type process struct {
	*os.Process
	exited chan struct{}
}

// spawn starts a worker process on the rig's jobs: by default with 10 handlers and a direct link.
func (r *rig) spawn(spec workerSpec) *process {
	r.t.Helper()
	spec.Kind, spec.Ledger = r.target.Kind, r.file.Name()
	if spec.URL == "" {
		spec.URL = r.server.URL()
	}
	if spec.Concurrency == 0 {
		spec.Concurrency = 10
	}
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), workerVariable+"="+string(must(json.Marshal(spec))), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Stderr = &r.log
	must(cmd.StdinPipe())
	r.must(cmd.Start())

	p := &process{cmd.Process, make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
		r.write(event{what: killed, n: -1, pid: p.Pid})
		if status := cmd.ProcessState.ExitCode(); status > 0 && status != crashStatus {
			r.t.Errorf("a worker process ended with status %d", status)
		}
	}()
	r.t.Cleanup(p.kill)
	return p
}

// end sends a signal, and waits for the process to exit.
func (p *process) end(signal syscall.Signal) {
	_ = p.Signal(signal)
	<-p.exited
}

func (p *process) kill() { p.end(syscall.SIGKILL) }

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// supervised restarts a worker process whenever it exits, until the condition holds.
func (r *rig) supervised(spec workerSpec, what string, holds func() bool) {
	r.t.Helper()
	p := r.spawn(spec)
	r.await(what, func() bool {
		if !p.alive() {
			p = r.spawn(spec)
		}
		return holds()
	})
}

// crash ends a worker of this process as a kill would: Redis hears nothing more of it.
func (r *rig) crash(s *shape, stop func() error) {
	_ = s.client.Close()
	_ = stop()
}

// blocked is a handler that lasts until its context ends.
func blocked(ctx context.Context, _ *ferry.Job[task]) error {
	<-ctx.Done()
	return ctx.Err()
}
