package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/ferryprom"
	"github.com/ferryq/ferry/internal/program"
)

type workCommand struct {
	*app
	cmd *cobra.Command

	targetFlags
	from      position
	claim     time.Duration
	fields    fieldFlags
	uniqueFor time.Duration

	concurrency, attempts, batch           int
	timeout, lease, grace, backoff, snooze time.Duration
	limit, keep, batchWait                 time.Duration
	untilEmpty, discardFailures, quiet     bool
	listen                                 string
}

func (a *app) work() *cobra.Command {
	w := &workCommand{app: a}
	w.cmd = &cobra.Command{
		Use:   "work QUEUE -- CMD [ARG...]",
		Short: "Run a program for each job",
		Long: `Run CMD once for each job of a queue, a list or a group, with the payload on its
stdin and never through a shell. FERRY_JOB_ID, FERRY_ATTEMPT, FERRY_KEY and
FERRY_HEADERS are in its environment. Its exit status decides:

  0      done; its stdout is the result for "ferry push --wait"
  65     dead at once, as no retry can help
  75     run again after --snooze, with no attempt spent
  other  retried, with the end of its stderr as the job's error

The first SIGINT or SIGTERM lets running jobs finish within --grace. A second
stops them now, and hands them back with no attempt spent.`,
		Example: `  ferry work emails -- ./send-email
  ferry work urls --concurrency 8 -- xargs -0 curl -fsSO --
  ferry work --list book.tasks --key-field book -- python3 crawl.py
  ferry work --topic orders --group billing -- ./bill
  ferry work --stream events --group audit --from oldest -- jq .user
  ferry work reports --until-empty --for 55s -- ./report`,
		ValidArgsFunction: a.completeName,
		RunE:              a.run(w.run),
	}
	flags := w.cmd.Flags()
	flags.StringVar(&w.list, "list", "", "work on the plain Redis list at `KEY`, in place of QUEUE")
	flags.StringVar(&w.topic, "topic", "", "work on a group of `TOPIC`")
	flags.StringVar(&w.stream, "stream", "", "work on a group of the Redis stream at `KEY`; CMD reads the fields as a JSON object")
	flags.StringVar(&w.group, "group", "", "the `GROUP` of --topic or --stream")
	flags.BoolVar(&w.rpush, "rpush", false, "the list's producers use RPUSH")
	parsed(flags, &w.from, parsePosition, "from", "", "start a new group at `POSITION`: "+positionHelp+" (default for a topic: oldest)")
	parsed(flags, &w.claim, parseSpan, "claim-after", "", "take over entries that a consumer outside Ferry has left pending for `D`")
	w.fields.bind(flags)
	parsed(flags, &w.uniqueFor, parseSpan, "unique-for", "", "hold each --unique-field value for `D`")
	parsed(flags, &w.concurrency, parsePositive, "concurrency", "1", "run `N` programs at once")
	parsed(flags, &w.attempts, parsePositive, "attempts", "20", "a job is dead after `N` failures")
	parsed(flags, &w.backoff, parseSpan, "backoff", "", "wait `D` before each retry (default: doubling from 1s to 1h)")
	parsed(flags, &w.snooze, parseSpan, "snooze", "30s", "wait `D` after exit status 75")
	parsed(flags, &w.timeout, parseSpan, "timeout", "30m", "stop a program, and fail its job, after `D`")
	parsed(flags, &w.lease, parseSpan, "lease", "10s", "count this worker as crashed once it is silent for `D`")
	parsed(flags, &w.grace, parseDuration, "grace", "25s", "on a stop, wait `D` for running jobs")
	parsed(flags, &w.limit, parseSpan, "for", "", "exit within `D`, the grace included")
	flags.BoolVar(&w.untilEmpty, "until-empty", false, "exit once no job is ready or active")
	parsed(flags, &w.batch, parsePositive, "batch", "", "give each run up to `N` payloads, one a line")
	parsed(flags, &w.batchWait, parseDuration, "batch-wait", "1s", "wait `D` at most for a batch to fill")
	parsed(flags, &w.keep, parseSpan, "keep-done", "", "keep done jobs for `D`")
	flags.BoolVar(&w.discardFailures, "discard-failures", false, "drop and count the jobs that would be dead")
	flags.StringVar(&w.listen, "listen", "", "serve /healthz and /metrics at `ADDR`, such as 127.0.0.1:9090")
	flags.BoolVar(&w.quiet, "quiet", false, "log only dead jobs and outages")
	a.connection.bindLog(flags)
	w.cmd.MarkFlagsMutuallyExclusive("list", "topic", "stream")
	return w.cmd
}

// The IDs of a batch must fit in one variable of the environment.
const maxBatch = 5000

// parse returns what to work on, and the command.
func (w *workCommand) parse(args []string) (target admin.Target, command []string, err error) {
	dash := w.cmd.ArgsLenAtDash()
	if dash < 0 || dash == len(args) {
		return target, nil, usage("name the program after --, as in: ferry work emails -- ./send-email")
	}
	target, rest := w.like(args[:dash])
	target.Kind, target.RPush = cmp.Or(target.Kind, admin.Queue), w.rpush
	switch grouped := w.topic+w.stream != ""; {
	case target.Name == "":
		err = usage("name a QUEUE, --list KEY, --topic TOPIC or --stream KEY")
	case len(rest) > 0:
		err = usage("%q is one name too many: a worker serves one queue, list or group", rest[0])
	case grouped && w.group == "":
		err = usage("--topic and --stream need --group")
	case !grouped && (w.group != "" || w.from.text != "" || w.claim > 0):
		err = usage("--group, --from and --claim-after need --topic or --stream")
	case w.rpush && w.list == "":
		err = usage("--rpush needs --list")
	case w.uniqueFor > 0 && w.fields.unique == "":
		err = usage("--unique-for needs --unique-field")
	case w.batch > maxBatch:
		err = usage("--batch may be %d at most", maxBatch)
	}
	return target, args[dash:], err
}

func (w *workCommand) run(ctx context.Context, args []string) error {
	began := time.Now()
	target, command, err := w.parse(args)
	if err != nil {
		return err
	}
	surviveClosedPipes() // or the running jobs would be charged with a crash
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	h, err := w.newHandler(command, stop)
	if err != nil {
		return err
	}
	defer h.program.Close()

	w.connection.level = slog.LevelDebug // at which retries are logged
	if w.quiet {
		w.connection.level = slog.LevelWarn
	}
	timings := ferryprom.NewTimings()
	client, err := w.open(ctx, given(w.listen, func(string) ferry.ClientOption { return ferry.Use(timings.Middleware) })...)
	if err != nil {
		return err
	}
	log := w.logger()
	if w.listen != "" {
		addr, closeProbes, err := serveProbes(w.listen, client, metrics(timings, ferryprom.NewCollector(client, target)))
		if err != nil {
			return err
		}
		defer closeProbes() //nolint:errcheck // the process is about to end
		log.Info("serving /healthz and /metrics", "url", "http://"+addr.String())
	}
	if client.Health().Err == nil && isTerminal(w.stderr) && !w.untilEmpty {
		log.Info("waiting for jobs; Ctrl-C stops")
	}
	defer context.AfterFunc(ctx, func() {
		if n := h.running.Load(); n > 0 {
			log.Info("stopping once the running jobs end; signal again to hand them back now", "running", n, "grace", w.grace)
		}
	})()
	err = w.start(ctx, client, target.Name, h, w.options(time.Since(began)))
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, program.ErrOutputLost):
		return cause
	case errors.Is(err, ferry.ErrRefused) && strings.Contains(err.Error(), "name where it starts"):
		return fmt.Errorf("%w: --from oldest, or --from latest", err)
	}
	return err
}

// options takes the time that start-up took out of --for.
func (w *workCommand) options(spent time.Duration) []ferry.WorkOption {
	return slices.Concat(
		[]ferry.WorkOption{ferry.Concurrency(w.concurrency), ferry.Attempts(w.attempts), ferry.Timeout(w.timeout), ferry.Lease(w.lease), ferry.Grace(w.grace)},
		given(w.backoff, func(d time.Duration) ferry.WorkOption { return ferry.Backoff(func(int) time.Duration { return d }) }),
		given(w.limit, func(d time.Duration) ferry.WorkOption { return ferry.For(max(d-spent, time.Millisecond)) }),
		given(w.untilEmpty, func(bool) ferry.WorkOption { return ferry.UntilEmpty() }),
		given(w.discardFailures, func(bool) ferry.WorkOption { return ferry.DiscardFailures() }),
		given(w.keep, ferry.KeepDone))
}

func (w *workCommand) start(ctx context.Context, client *ferry.Client, name string, h *handler, options []ferry.WorkOption) error {
	groupOptions := slices.Concat(as[ferry.GroupOption](options), given(w.claim, ferry.ClaimAfter),
		given(w.from, func(p position) ferry.GroupOption { return ferry.StartAt(p.Position) }))
	byJSON := rules(w.fields, w.uniqueFor, jsonField)
	switch {
	case w.stream != "":
		byField := rules(w.fields, w.uniqueFor, func(entry fields, name string) string { return entry[name] })
		return serve(ctx, w, ferry.NewStream[fields](client, name).Group(w.group, byField...), adapter[fields]{h, entryJSON}, groupOptions)
	case w.topic != "":
		return serve(ctx, w, ferry.NewTopic(client, name, exact).Group(w.group, byJSON...), adapter[[]byte]{h, keepBytes}, groupOptions)
	case w.list != "":
		return serve(ctx, w, newList(client, name, w.rpush, byJSON), adapter[[]byte]{h, keepBytes}, options)
	case w.batch > 0:
		return serve(ctx, w, ferry.NewQueue(client, name, queueOptions(byJSON)...), adapter[[]byte]{h, keepBytes}, options)
	}
	return ferry.NewTask[[]byte, []byte](client, name, queueOptions(byJSON)...).Work(ctx, adapter[[]byte]{h, keepBytes}.result, options...)
}

// source is a queue, a list or a group.
type source[T, O any] interface {
	Work(context.Context, ferry.Handler[T], ...O) error
	WorkBatch(context.Context, int, time.Duration, ferry.BatchHandler[T], ...O) error
}

func serve[T, O any](ctx context.Context, w *workCommand, jobs source[T, O], h adapter[T], options []O) error {
	if w.batch > 0 {
		return jobs.WorkBatch(ctx, w.batch, w.batchWait, h.batch, options...)
	}
	return jobs.Work(ctx, h.one, options...)
}
