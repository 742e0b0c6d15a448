//go:build unix

package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ferryq/ferry/internal/redisproc"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) {
	// The scripts mostly wait, so run more of them at once than a small machine has cores. A flag overrides this.
	_ = flag.Set("test.parallel", "4")
	testscript.Main(m, map[string]func(){
		"ferry": func() { os.Exit(Main("v0.0.0-test", os.Args[1:])) },
		"onpty": func() { os.Exit(onPTY(os.Args[1:])) },
	})
}

// TestScripts runs testdata/*.txtar. Each has a server of its own at $FERRY_URL,
// and a loopback address where nothing listens at $NOWHERE.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                "testdata",
		Setup:              setup,
		RequireUniqueNames: true,
		Deadline:           time.Now().Add(8 * time.Minute),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": positive(exits), "refuses": positive(refuses), "capture": positive(capture), "eventually": positive(eventually),
			"start": positive(start), "await": positive(await), "signal": positive(signalProcess), "ends": positive(ends), "gone": positive(gone),
			"redis": positive(redis), "server": positive(controlServer), "http": positive(request), "bytes": positive(writeBytes),
		},
	})
}

// world is what the commands of one script share.
type world struct {
	t         testing.TB
	env       []string
	server    *redistest.Server
	processes map[string]*process
}

func worldOf(ts *testscript.TestScript) *world { return ts.Value("world").(*world) }

func setup(env *testscript.Env) error {
	t := env.T().(testing.TB)
	server := redistest.Start(t)
	nowhere, err := redisproc.ReservePort()
	if err != nil {
		return err
	}
	t.Cleanup(nowhere.Release)
	env.Setenv("FERRY_URL", server.URL())
	env.Setenv("REDIS", server.Addr())
	env.Setenv("NOWHERE", nowhere.Addr())
	env.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	env.Values["world"] = &world{t, env.Vars, server, map[string]*process{}}
	return nil
}

func positive(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command takes no !")
		}
		command(ts, args)
	}
}

// checkExit takes one code, or several as in "0|1".
func checkExit(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if !slices.Contains(strings.Split(want, "|"), strconv.Itoa(got)) {
		ts.Fatalf("the exit code is %d, want %s", got, want)
	}
}

// exits CODE CMD... runs a command that must exit with CODE.
func exits(ts *testscript.TestScript, args []string) {
	checkExit(ts, ts.Exec(args[1], args[2:]...), args[0])
}

// refuses CODE PATTERN ARG... runs ferry, which must exit with CODE and print only one line, that matches.
func refuses(ts *testscript.TestScript, args []string) {
	checkExit(ts, ts.Exec("ferry", args[2:]...), args[0])
	if !regexp.MustCompile(`\Aferry: .*`+args[1]+`.*\n\z`).MatchString(ts.ReadFile("stderr")) || ts.ReadFile("stdout") != "" {
		ts.Fatalf("want only one line, with %s", args[1])
	}
}

// capture VAR PATTERN FILE sets a variable to the pattern's first group.
func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if match == nil {
		ts.Fatalf("%s has no %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}

// eventually PATTERN CMD... runs a command until its stdout matches.
func eventually(ts *testscript.TestScript, args []string) {
	ts.Check(redistest.Await(args[0], func() bool {
		time.Sleep(20 * time.Millisecond) // starting processes without a pause would starve the other scripts
		return ts.Exec(args[1], args[2:]...) == nil && regexp.MustCompile("(?m)"+args[0]).MatchString(ts.ReadFile("stdout"))
	}))
}

// bytes FILE TEXT writes a file with the escapes of a Go string, and sets the variable FILE to the same.
func writeBytes(ts *testscript.TestScript, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
	if !strings.Contains(text, "\x00") {
		ts.Setenv(args[0], text)
	}
}

// redis COMMAND ARG... plays a program other than Ferry, and prints the reply.
func redis(ts *testscript.TestScript, args []string) {
	reply, err := worldOf(ts).server.Do(args[0], args[1:]...)
	ts.Check(err)
	value, err := reply.ToAny()
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), value)
}

// server kill|restart acts on the script's server. server loading offers it at $PROXY_URL, where it
// refuses its first calls. server tls starts another at $TLS_URL, with $TLS_CA.
func controlServer(ts *testscript.TestScript, args []string) {
	switch w := worldOf(ts); args[0] {
	case "kill":
		w.server.Kill()
	case "restart":
		ts.Check(w.server.Restart(w.t.Context()))
	case "loading":
		proxy := redistest.StartProxy(w.t, w.server.Addr())
		proxy.Fail(3, redistest.Command("EXISTS", "EVAL", "EVALSHA"), "LOADING Redis is loading the dataset in memory")
		ts.Setenv("PROXY_URL", proxy.URL())
	case "tls":
		secure := redistest.StartTLS(w.t)
		ts.Setenv("TLS_URL", secure.URL())
		ts.Setenv("TLS_CA", secure.CAFile)
	default:
		ts.Fatalf("a server cannot %s", args[0])
	}
}

// http STATUS METHOD URL [TOKEN [BODY]] repeats a request until it gets STATUS, and prints the body.
func request(ts *testscript.TestScript, args []string) {
	args = append(args, "", "")
	var status int
	var body []byte
	err := redistest.Await("the status "+args[0], func() bool {
		req, err := http.NewRequest(args[1], args[2], strings.NewReader(args[4]))
		ts.Check(err)
		req.Header.Set("Content-Type", "application/json")
		if args[3] != "" {
			req.Header.Set("Authorization", "Bearer "+args[3])
		}
		res, err := http.DefaultClient.Do(req)
		ts.Check(err)
		defer res.Body.Close()
		body, err = io.ReadAll(res.Body)
		ts.Check(err)
		status = res.StatusCode
		return strconv.Itoa(status) == args[0]
	})
	if err != nil {
		ts.Fatalf("the status is %d: %s", status, body)
	}
	fmt.Fprintf(ts.Stdout(), "%s\n", body)
}
