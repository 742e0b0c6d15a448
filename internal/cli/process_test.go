//go:build unix

package cli

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ferryq/ferry/internal/redistest"
)

// process is a command in the background. Unlike testscript's own, it can be
// read while it runs, sent any signal, and held to an exit code.
type process struct {
	*exec.Cmd
	ended chan struct{}
	err   error
}

// start NAME CMD... runs a command in the background, with its output in NAME.out and NAME.err.
// It has the environment that the script began with.
func start(ts *testscript.TestScript, args []string) {
	w, p := worldOf(ts), &process{Cmd: exec.Command(args[1], args[2:]...), ended: make(chan struct{})}
	p.Dir, p.Env = ts.MkAbs("."), w.env
	for suffix, stream := range map[string]*io.Writer{".out": &p.Stdout, ".err": &p.Stderr} {
		file, err := os.Create(ts.MkAbs(args[0] + suffix))
		ts.Check(err)
		defer file.Close()
		*stream = file
	}
	ts.Check(p.Start())
	go func() {
		p.err = p.Wait()
		close(p.ended)
	}()
	w.processes[args[0]] = p
	ts.Defer(func() {
		_ = p.Process.Kill() // it has usually ended
		<-p.ended
	})
}

// await PATTERN FILE waits until a file matches.
func await(ts *testscript.TestScript, args []string) {
	var text []byte
	pattern := regexp.MustCompile("(?m)" + args[0])
	if err := redistest.Await(args[0], func() bool {
		text, _ = os.ReadFile(ts.MkAbs(args[1])) // it may not be there yet
		return pattern.Match(text)
	}); err != nil {
		ts.Fatalf("%v; %s has:\n%s", err, args[1], text)
	}
}

// signal NAME INT|TERM|KILL signals a background command.
func signalProcess(ts *testscript.TestScript, args []string) {
	signals := map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	ts.Check(worldOf(ts).processes[args[0]].Process.Signal(signals[args[1]]))
}

// ends NAME CODE waits for a background command to exit with CODE, or to be killed if that is -1.
func ends(ts *testscript.TestScript, args []string) {
	p := worldOf(ts).processes[args[0]]
	err := redistest.Await("the end of "+args[0], func() bool {
		select {
		case <-p.ended:
			return true
		default:
			return false
		}
	})
	ts.Logf("%s%s", ts.ReadFile(args[0]+".out"), ts.ReadFile(args[0]+".err"))
	ts.Check(err)
	checkExit(ts, p.err, args[1])
}

// gone FILE waits for the end of each process whose ID is in a file.
func gone(ts *testscript.TestScript, args []string) {
	ids := strings.Fields(ts.ReadFile(args[0]))
	if len(ids) == 0 {
		ts.Fatalf("%s names no process", args[0])
	}
	for _, id := range ids {
		pid, err := strconv.Atoi(id)
		ts.Check(err)
		ts.Check(redistest.Await("the end of process "+id, func() bool {
			stat, _ := os.ReadFile("/proc/" + id + "/stat") // in a container, nothing may reap an orphan
			return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
		}))
	}
}

// onPTY runs a command on a terminal, types its own input there, and prints what the terminal is sent.
func onPTY(args []string) int {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 200})
	if err != nil {
		panic(err)
	}
	go io.Copy(terminal, os.Stdin)      //nolint:errcheck // the command need not read it
	_, _ = io.Copy(os.Stdout, terminal) // a terminal ends with an error
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}
