package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// targetFlags say what an operator's command is for. A bare NAME stands for
// whatever has that name; a flag gives the kind as well.
type targetFlags struct {
	queue, list, topic, stream, group string
	rpush                             bool
}

func (f *targetFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.queue, "queue", "", "the `QUEUE`")
	flags.StringVar(&f.list, "list", "", "the plain Redis list at `KEY`")
	flags.StringVar(&f.topic, "topic", "", "the `TOPIC`")
	flags.StringVar(&f.stream, "stream", "", "the Redis stream at `KEY`")
	flags.StringVar(&f.group, "group", "", "this `GROUP` of the topic or stream")
	flags.BoolVar(&f.rpush, "rpush", false, "the list's producers use RPUSH, if Ferry has yet to use it")
	cmd.MarkFlagsMutuallyExclusive("queue", "list", "topic", "stream")
}

// flagged returns as much of a target as the flags give.
func (f *targetFlags) flagged() admin.Target {
	like := admin.Target{Group: f.group}
	for kind, name := range map[admin.Kind]string{admin.Queue: f.queue, admin.List: f.list, admin.Topic: f.topic, admin.Stream: f.stream} {
		if name != "" {
			like.Kind, like.Name = kind, name
		}
	}
	return like
}

// like takes the name from the first argument, unless a flag gave it.
func (f *targetFlags) like(args []string) (admin.Target, []string) {
	like := f.flagged()
	if like.Name == "" && len(args) > 0 {
		like.Name, args = args[0], args[1:]
	}
	return like, args
}

// operation is a command that works on one target.
type operation struct {
	targetFlags
	// operands names the arguments that follow NAME. If it ends in "...", there may be any number.
	operands string
	// creates, if set, reports whether a name that is not in use makes a new queue.
	creates func() bool

	admin  *admin.Admin
	target admin.Target
}

// operate makes body the body of cmd. It is called with the target found, and the operands.
func (a *app) operate(cmd *cobra.Command, op *operation, body func(ctx context.Context, operands []string) error) *cobra.Command {
	op.bind(cmd)
	cmd.Use = strings.TrimSpace(cmd.Use + " NAME " + op.operands)
	cmd.ValidArgsFunction = a.completeName
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		least, most := 1+len(strings.Fields(op.operands)), 1+len(strings.Fields(op.operands))
		if strings.HasPrefix(op.operands, "[") {
			least = 1
		}
		if strings.Contains(op.operands, "...") {
			most = -1
		}
		if name := op.flagged().Name; name != "" {
			args = append([]string{name}, args...)
		}
		return takes(least, most)(cmd, args)
	}
	cmd.RunE = a.run(func(ctx context.Context, args []string) (err error) {
		like, operands := op.like(args)
		if op.admin, err = a.admin(ctx); err != nil {
			return err
		}
		if op.target, err = op.resolve(ctx, like); err != nil {
			return err
		}
		return body(ctx, operands)
	})
	return cmd
}

func (op *operation) resolve(ctx context.Context, like admin.Target) (admin.Target, error) {
	if like.Name == "" {
		return like, usage("the name is empty")
	}
	target, err := op.admin.Resolve(ctx, like)
	switch {
	case errors.Is(err, ferry.ErrInvalid) && like.Kind == "":
		err = fmt.Errorf("%w; say which with --queue, --list, --topic or --stream", err)
	case !errors.Is(err, ferry.ErrNotFound):
	case like.Kind != "", like.Group == "" && op.creates != nil && op.creates():
		like.Kind, like.RPush = cmp.Or(like.Kind, admin.Queue), op.rpush
		return like, nil
	default:
		err = fmt.Errorf("%w; `ferry stats` lists what there is, and --queue or --list names what Ferry has yet to use", err)
	}
	return target, err
}

func always() bool { return true }

func (a *app) admin(ctx context.Context) (*admin.Admin, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	return admin.New(client), nil
}

// survey is a command that describes all targets, or those that match a name.
type survey struct {
	targetFlags
	json bool
}

func (a *app) survey(cmd *cobra.Command, s *survey, body func(ctx context.Context, adm *admin.Admin, like admin.Target) error) *cobra.Command {
	s.bind(cmd)
	bindJSON(cmd, &s.json)
	cmd.Use += " [NAME]"
	cmd.Args, cmd.ValidArgsFunction = takes(0, 1), a.completeName
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		like, rest := s.like(args)
		if len(rest) > 0 {
			return usage("give NAME or a flag that names it, not both")
		}
		adm, err := a.admin(ctx)
		if err != nil {
			return err
		}
		return body(ctx, adm, like)
	})
	return cmd
}

// matching returns no targets for all of them, as package admin takes it.
func matching(ctx context.Context, adm *admin.Admin, like admin.Target) ([]admin.Target, error) {
	if like == (admin.Target{}) {
		return nil, nil
	}
	targets, err := adm.Match(ctx, like)
	switch {
	case err != nil || len(targets) > 0:
		return targets, err
	case like.Kind != "":
		return []admin.Target{like}, nil
	}
	return nil, fmt.Errorf("%w: nothing is named %q", ferry.ErrNotFound, label(like))
}

// label is a target's name in a table.
func label(t admin.Target) string {
	if t.Group != "" {
		return t.Name + "/" + t.Group
	}
	return t.Name
}

// completeName completes a first argument from what is in Redis.
func (a *app) completeName(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	var names []cobra.Completion
	if adm, err := a.admin(ctx); err == nil {
		targets, _ := adm.Targets(ctx) // a shell has nowhere to show an error
		for _, t := range targets {
			if strings.HasPrefix(t.Name, typed) && plainName.MatchString(t.Name) {
				names = append(names, t.Name)
			}
		}
	}
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// plainName leaves out the names that a shell's completion would expand or split.
var plainName = regexp.MustCompile(`^[\pL\pN_.:/@+-]+$`)
