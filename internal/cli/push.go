package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
)

type pushCommand struct {
	*app
	input       input
	flags       pushFlags
	fields      fieldFlags
	list        string
	rpush, wait bool
	timeout     time.Duration
}

func (a *app) push() *cobra.Command {
	p := &pushCommand{app: a}
	cmd := &cobra.Command{
		Use:   "push QUEUE [PAYLOAD...]",
		Short: "Add jobs to a queue or a list",
		Long: `Add one job for each PAYLOAD or, with none, for each line of stdin, and print
one ID a line. Blank lines are skipped. A job whose ID is printed is stored.`,
		Example: `  ferry push emails '{"to":"ada@example.com"}'
  ferry push urls < urls.txt
  ferry push reports --delay 1h --unique daily '{}'
  ferry push thumbnails --file photo.jpg --wait > small.jpg
  ferry push --list book.tasks 42`,
		ValidArgsFunction: a.completeName,
		RunE:              a.run(p.run),
	}
	p.flags.bind(cmd)
	p.input.bind(cmd)
	a.connection.bindReplicas(cmd.Flags())
	flags := cmd.Flags()
	p.fields.bind(flags)
	flags.StringVar(&p.list, "list", "", "push to the plain Redis list at `KEY`, in place of QUEUE")
	flags.BoolVar(&p.rpush, "rpush", false, "the list's producers use RPUSH")
	flags.BoolVar(&p.wait, "wait", false, "wait for each job, and print its result in place of its ID")
	parsed(flags, &p.timeout, parseSpan, "timeout", "", "give up --wait after `D`; the jobs stay")
	for _, name := range []string{"key", "unique", "rate-key"} {
		cmd.MarkFlagsMutuallyExclusive(name, name+"-field")
	}
	cmd.MarkFlagsMutuallyExclusive("list", "wait")
	return cmd
}

func (p *pushCommand) run(ctx context.Context, args []string) error {
	name, args, err := named(p.list, args, "QUEUE or --list KEY")
	switch {
	case err != nil:
		return err
	case p.rpush && p.list == "":
		return usage("--rpush needs --list")
	case p.timeout > 0 && !p.wait:
		return usage("--timeout needs --wait; how long a job may run is for `ferry work` to say")
	case p.list != "" && p.fields.key+p.fields.rateKey != "":
		return usage("a list's values stay raw, so give --key-field and --rate-key-field to `ferry work --list`")
	}
	options, err := p.flags.options(p.fields.unique != "")
	if err != nil {
		return err
	}
	if err := p.input.open(p.app, args); err != nil {
		return err
	}
	client, err := p.connect(ctx)
	if err != nil {
		return err
	}

	var f feed
	rules := rules(p.fields, p.flags.uniqueFor, jsonField)
	if len(rules) > 0 {
		f.check = p.fields.check
	}
	switch {
	case p.wait:
		return p.call(ctx, f, ferry.NewTask[[]byte, []byte](client, name, queueOptions(rules)...), options)
	case p.list != "":
		f.send = with(newList(client, name, p.rpush, rules).PushMany, options)
	default:
		f.send = with(ferry.NewQueue(client, name, queueOptions(rules)...).PushMany, options)
	}
	return f.run(ctx, p.app, &p.input)
}

// call pushes jobs and prints their results, in the order of the input.
func (p *pushCommand) call(ctx context.Context, f feed, task *ferry.Task[[]byte, []byte], options []ferry.PushOption) error {
	waiting := ctx
	if p.timeout > 0 {
		var cancel func()
		waiting, cancel = context.WithTimeout(ctx, p.timeout)
		defer cancel()
	}
	var failure error
	f.send = with(task.PushMany, options)
	f.print = func(refs []ferry.Ref) error {
		for _, ref := range refs {
			result, err := task.Wait(waiting, ref.ID)
			switch _, failed := errors.AsType[*ferry.JobError](err); {
			case failed && failure != nil:
				p.note("%v", failure) // the last is printed on the way out
				fallthrough
			case failed:
				failure, err = exitError{err, exitJobFailed}, nil
			case errors.Is(err, context.DeadlineExceeded):
				err = fmt.Errorf("job %s has not ended within %v", ref.ID, p.timeout)
			case err == nil:
				err = p.printData(result, "")
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err := f.run(ctx, p.app, &p.input)
	return cmp.Or(err, failure)
}

// named takes a name from a flag if it was given, and else from the first argument.
func named(flag string, args []string, what string) (name string, rest []string, err error) {
	switch {
	case flag != "":
		return flag, args, nil
	case len(args) == 0:
		return "", nil, usage("name a %s", what)
	}
	return args[0], args[1:], nil
}

func with(push func(context.Context, [][]byte, ...ferry.PushOption) ([]ferry.Ref, error), options []ferry.PushOption) func(context.Context, [][]byte) ([]ferry.Ref, error) {
	return func(ctx context.Context, payloads [][]byte) ([]ferry.Ref, error) {
		return push(ctx, payloads, options...)
	}
}
