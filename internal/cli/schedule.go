package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/safetext"
)

func (a *app) schedule() *cobra.Command {
	pause := func(paused bool, past string) scheduleAction {
		return func(ctx context.Context, adm *admin.Admin, s admin.Schedule) (string, error) {
			return past + " " + describeSchedule(s), adm.PauseSchedule(ctx, s.Target, s.Name, paused)
		}
	}
	return family("schedule", "Push a job every interval, or by cron",
		a.scheduleAdd(),
		a.scheduleList(),
		a.onSchedule("remove", "Remove a schedule; the jobs that it has pushed stay", func(ctx context.Context, adm *admin.Admin, s admin.Schedule) (string, error) {
			return "removed " + describeSchedule(s), adm.RemoveSchedule(ctx, s.Target, s.Name)
		}),
		a.onSchedule("pause", "Stop a schedule; the ticks that pass are not made up for", pause(true, "paused")),
		a.onSchedule("resume", "Undo pause", pause(false, "resumed")),
		a.onSchedule("run", "Fire a schedule now, and print the job's ID", func(ctx context.Context, adm *admin.Admin, s admin.Schedule) (string, error) {
			return adm.RunSchedule(ctx, s.Target, s.Name)
		}))
}

func describeSchedule(s admin.Schedule) string {
	return fmt.Sprintf("schedule %q of %s", s.Name, s.Target)
}

// bindScheduled offers the two kinds that can have schedules.
func (f *targetFlags) bindScheduled(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.queue, "queue", "", "the `QUEUE` that it pushes to")
	cmd.Flags().StringVar(&f.list, "list", "", "the plain Redis list at `KEY` that it pushes to")
	cmd.MarkFlagsMutuallyExclusive("queue", "list")
}

// scheduleAction returns what to print.
type scheduleAction func(context.Context, *admin.Admin, admin.Schedule) (string, error)

func (a *app) onSchedule(verb, short string, action scheduleAction) *cobra.Command {
	var target targetFlags
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short, Args: takes(1, 1),
		Long:    short + ".\n--queue or --list is needed only where several schedules have the name.",
		Example: "  ferry schedule " + verb + " nightly",
		RunE: a.run(func(ctx context.Context, args []string) error {
			adm, err := a.admin(ctx)
			if err != nil {
				return err
			}
			s, err := adm.Schedule(ctx, target.flagged(), args[0])
			if err != nil {
				return err
			}
			answer, err := action(ctx, adm, s)
			if err != nil {
				return err
			}
			return a.say("%s", answer)
		}),
	}
	target.bindScheduled(cmd)
	return cmd
}

type scheduleAddCommand struct {
	*app
	target     targetFlags
	job        jobFlags
	every      time.Duration
	cron, zone string
	file       string
	overlap    bool
}

func (a *app) scheduleAdd() *cobra.Command {
	c := &scheduleAddCommand{app: a}
	cmd := &cobra.Command{
		Use:   "add NAME --queue QUEUE (--every D | --cron SPEC) [PAYLOAD]",
		Short: "Create or replace a schedule",
		Long: `Store a schedule that pushes PAYLOAD once a tick. Any worker of the queue fires
it, and so does "ferry serve". A tick is skipped while the last one's job is
unfinished, and ticks that pass while nothing runs become one.`,
		Example: `  ferry schedule add poll --queue feeds --every 3m '{"route":"hot"}'
  ferry schedule add nightly --queue reports --cron '30 2 * * *' --tz Europe/Paris sales`,
		Args: takes(1, 2),
		RunE: a.run(c.run),
	}
	flags := cmd.Flags()
	c.target.bindScheduled(cmd)
	c.job.bind(flags)
	flags.BoolVar(&c.target.rpush, "rpush", false, "the list's producers use RPUSH")
	parsed(flags, &c.every, parseSpan, "every", "", "tick each `D`, starting D from now")
	flags.StringVar(&c.cron, "cron", "", "tick by `SPEC`: five fields, six with seconds first, or one such as @daily")
	flags.StringVar(&c.zone, "tz", "", "read --cron in this IANA time `ZONE` (default UTC)")
	flags.StringVar(&c.file, "file", "", "take the payload from `FILE`, byte for byte; - is stdin")
	flags.BoolVar(&c.overlap, "overlap", false, "fire even while the last tick's job is unfinished")
	cmd.MarkFlagsOneRequired("queue", "list")
	cmd.MarkFlagsOneRequired("every", "cron")
	cmd.MarkFlagsMutuallyExclusive("every", "cron")
	cmd.MarkFlagsMutuallyExclusive("every", "tz")
	return cmd
}

func (c *scheduleAddCommand) run(ctx context.Context, args []string) (err error) {
	var payload []byte
	switch {
	case len(args) == 2 && c.file != "":
		err = usage("give the payload as an argument or with --file, not both")
	case len(args) == 2:
		payload = []byte(args[1])
	case c.file != "":
		payload, err = c.readPayload(c.file)
	}
	if err != nil {
		return err
	}
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}

	timing, store := ferry.Cron(c.cron, c.zone), ferry.NewQueue(client, c.target.queue, exact).Schedule
	if c.every > 0 {
		timing = ferry.Every(c.every)
	}
	if c.target.list != "" {
		store = newList(client, c.target.list, c.target.rpush, nil).Schedule
	}
	options := as[ferry.ScheduleOption](c.job.options())
	if c.overlap {
		options = append(options, ferry.AllowOverlap())
	}
	if err := store(ctx, args[0], timing, payload, options...); err != nil {
		return err
	}
	s, err := admin.New(client).Schedule(ctx, c.target.flagged(), args[0])
	if err != nil {
		return err
	}
	return c.say("stored %s; next tick: %s", describeSchedule(s), nextTick(s))
}

func nextTick(s admin.Schedule) string {
	switch {
	case s.Paused:
		return "paused"
	case time.Since(s.Next) > 5*time.Second:
		return relative(s.Next) + ", as nothing fires it"
	}
	return s.Next.UTC().Format(time.RFC3339) + " (" + relative(s.Next) + ")"
}

func (a *app) scheduleList() *cobra.Command {
	var s survey
	return a.survey(&cobra.Command{
		Use:     "list",
		Short:   "List all schedules, or those of one queue or list",
		Example: "  ferry schedule list\n  ferry schedule list --queue reports --json",
	}, &s, func(ctx context.Context, adm *admin.Admin, like admin.Target) error {
		targets, err := matching(ctx, adm, like)
		if err != nil {
			return err
		}
		schedules, err := adm.Schedules(ctx, targets...)
		if err != nil {
			return err
		}
		return scheduleListing.print(a, schedules, s.json)
	})
}

var scheduleListing = listing[admin.Schedule]{
	header: []any{"NAME", "PUSHES TO", "TIMING", "NEXT", "LAST", "FIRED", "SKIPPED", "PAYLOAD"},
	empty:  "there is no schedule; add one with: ferry schedule add NAME --queue QUEUE --every 1h PAYLOAD",
	row: func(s admin.Schedule) []any {
		timing := remarks(when(s.Every > 0, "every "+s.Every.String()), s.Cron, s.Zone)
		return []any{s.Name, label(s.Target), timing, nextTick(s), relative(s.Last), s.Fired, s.Skipped, safetext.Short(string(s.Job.Payload), 40)}
	},
}
