package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/demo"
	"github.com/ferryq/ferry/web"
)

func (a *app) demo() *cobra.Command {
	var listen string
	config := demo.Config{
		Out: a.stdout, Terminal: animated(a.stdout),
		Dashboard: func(ctx context.Context, client *ferry.Client, ready func(string)) error {
			return web.Serve(ctx, client, listen, web.Options{}, ready)
		},
	}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it all at work, with nothing else installed",
		Long: `Run producers and workers on a throwaway server, with failures, retries, dead
jobs, keys, a topic, a schedule and a crash, and serve the dashboard. It never
touches the server of --url. It exits with 0 only if every job is accounted for.`,
		Example: `  ferry demo
  ferry demo --for 10s`,
		Args: takes(0, 0),
		RunE: a.run(func(ctx context.Context, _ []string) error { return demo.Run(ctx, config) }),
	}
	parsed(cmd.Flags(), &config.For, parseSpan, "for", "", "end after `D`")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "serve the dashboard at this loopback `ADDR`; port 0 is any free one")
	return cmd
}

func (a *app) demoVictim() *cobra.Command {
	return &cobra.Command{
		Use: demo.VictimCommand + " URL", Hidden: true, Args: takes(1, 1),
		RunE: a.run(func(_ context.Context, args []string) error { return demo.Victim(args[0], a.stdin, a.stdout) }),
	}
}
