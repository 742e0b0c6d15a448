package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/safetext"
)

func (a *app) broadcast() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:   "broadcast CHANNEL [PAYLOAD...]",
		Short: "Send messages to whoever listens now",
		Long: `Send one pub/sub message for each PAYLOAD or, with none, for each line of stdin.
Redis keeps none of them; use "ferry publish" for messages that must last.`,
		Example: `  ferry broadcast alerts.eu 'disk is full'`,
		Args:    takes(1, -1),
		RunE: a.run(func(ctx context.Context, args []string) error {
			if err := in.open(a, args[1:]); err != nil {
				return err
			}
			client, err := a.connect(ctx)
			if err != nil {
				return err
			}
			channel := ferry.NewChannel(client, args[0], exact)
			f := feed{verb: "sent", send: func(ctx context.Context, payloads [][]byte) ([]ferry.Ref, error) {
				for i, payload := range payloads {
					if err := channel.Publish(ctx, payload); err != nil {
						return make([]ferry.Ref, i), err
					}
				}
				return make([]ferry.Ref, len(payloads)), nil
			}}
			return f.run(ctx, a, &in)
		}),
	}
	in.bind(cmd)
	return cmd
}

func (a *app) listen() *cobra.Command {
	var (
		count  int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "listen PATTERN...",
		Short: "Print what is broadcast on channels",
		Long: `Print one message a line from the channels that match a PATTERN, in the syntax
of PSUBSCRIBE. A line on stderr says when it listens, and where messages may
have been missed.`,
		Example: `  ferry listen 'alerts.*'
  ferry listen deploys --count 1`,
		Args: takes(1, -1),
		RunE: a.run(func(ctx context.Context, patterns []string) error {
			client, err := a.connect(ctx)
			if err != nil {
				return err
			}
			var more []ferry.Source[[]byte]
			for _, pattern := range patterns[1:] {
				more = append(more, ferry.NewPattern[[]byte](client, pattern))
			}
			sub, err := ferry.NewPattern(client, patterns[0], exact).Subscribe(ctx, more...)
			if err != nil {
				return err
			}
			defer sub.Close()
			a.note("listening to %s", strings.Join(patterns, ", "))
			return a.printBroadcasts(ctx, sub, count, asJSON)
		}),
	}
	parsed(cmd.Flags(), &count, parsePositive, "count", "", "stop after `N` messages")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object a line, with the channel")
	return cmd
}

func (a *app) printBroadcasts(ctx context.Context, sub *ferry.Subscription[[]byte], count int, asJSON bool) error {
	labelled := isTerminal(a.stdout) && !asJSON
	for printed := 0; count == 0 || printed < count; {
		m, err := sub.Next(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, ferry.ErrGap):
			a.note("%v", err)
			continue
		case err != nil:
			return err
		case labelled:
			fmt.Fprint(a.stdout, safetext.Line(m.Channel), ": ")
		}
		if err := a.printMessage(message{Channel: m.Channel}, m.Data, asJSON); err != nil {
			return err
		}
		printed++
	}
	return nil
}
