// Package cli is the ferry binary: one file a command, or a family of them.
// Commands parse and print. What they do to Redis is in packages ferry and admin.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/program"
)

// app is what the commands of one run share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	connection     connection

	// hurry ends at the second signal. A command's own context ends at the first.
	hurry   context.Context
	clients []*ferry.Client
	// running is set once the command line has been accepted.
	running bool
}

// Main runs the command line and returns the exit code.
func Main(version string, args []string) int {
	if len(args) == 1 && args[0] == program.GuardCommand {
		program.Guard(os.Stdin)
		return exitOK
	}
	stop, hurry := signals()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, hurry: hurry}
	return a.execute(stop, version, args)
}

// signals returns contexts that end at the first and the second signal. A third kills the process.
func signals() (first, second context.Context) {
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	received := make(chan os.Signal, 2)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-received
		endFirst()
		<-received
		endSecond()
		signal.Stop(received)
	}()
	return first, second
}

func (a *app) execute(ctx context.Context, version string, args []string) int {
	root := a.root(version)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	for _, client := range a.clients {
		client.Close()
	}
	if err != nil && !a.running {
		// Cobra's suggestions span lines.
		suggestion := strings.NewReplacer("\n\nDid you mean this?", "; did you mean:")
		err = usage("%s (see `%s --help`)", strings.Join(strings.Fields(suggestion.Replace(err.Error())), " "), cmd.CommandPath())
	}
	return a.report(err)
}

func (a *app) root(version string) *cobra.Command {
	if info, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, info.Main.Version)
	}
	root := &cobra.Command{
		Use:   "ferry",
		Short: "A message and job queue on Redis",
		Long:  "Ferry is a message and job queue on Redis.\n\n" + exitCodeHelp,
		Example: `  ferry demo                            see it all at work, with nothing else installed
  ferry push emails '{"to":"ada"}'      add a job
  ferry work emails -- ./send-email     run a program for each job
  ferry stats                           count what waits, runs and has failed`,
		Version:       cmp.Or(version, "unknown"),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.connection.bind(root.PersistentFlags())

	cobra.EnableCommandSorting = false
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Jobs", a.push(), a.work(), a.schedule())
	section("Messages", a.publish(), a.tail(), a.broadcast(), a.listen())
	section("Find", a.stats(), a.jobs(), a.show(), a.causes(), a.keys(), a.workers(), a.doctor())
	section("Repair", a.retry(), a.cancel(), a.delete(), a.pause(), a.resume(), a.limits(), a.window(),
		a.freeKey(), a.clearRule(), a.groups(), a.destroy(), a.export(), a.importJobs())
	section("Serve", a.serve(), a.demo())
	root.AddCommand(a.demoVictim())

	// Left to itself, cobra answers an unknown shell or topic with its help and success.
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = showHelp
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	return root
}

// run adapts a command's body, and refuses flags that were given as "": that is
// usually an unset shell variable, and would pass for the flag's absence.
func (a *app) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if flag.Value.Type() == "string" && flag.Value.String() == "" {
				err = fmt.Errorf("--%s is empty", flag.Name)
			}
		})
		if a.running = err == nil; a.running {
			err = body(cmd.Context(), args)
		}
		return err
	}
}

// takes accepts from least to most arguments, or any more if most is negative.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		form := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", form)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("%q is one argument too many: %s", args[most], form)
		}
		return nil
	}
}

// family is a command that only holds others.
func family(use, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: showHelp}
	cmd.AddCommand(members...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// surviveClosedPipes makes a write that nobody reads an error, where it would kill the process.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
