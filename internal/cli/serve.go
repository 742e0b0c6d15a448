package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/ferryprom"
	"github.com/ferryq/ferry/web"
)

type serveCommand struct {
	*app
	listen, dir string
	port        int
	options     web.Options
}

func (a *app) serve() *cobra.Command {
	s := &serveCommand{app: a}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the dashboard, the HTTP API, /metrics and /healthz",
		Long: `Serve the dashboard, the HTTP API, /metrics and /healthz. Unless --read-only, also
fire schedules and trim topics that have no worker. An address other than
loopback needs a token or a password.`,
		Example: `  ferry serve
  FERRY_TOKEN=secret ferry serve --listen :8080 --host ferry.internal
  ferry serve --local ./data`,
		Args: takes(0, 0),
		RunE: a.run(s.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "listen at `ADDR`")
	flags.BoolVar(&s.options.ReadOnly, "read-only", false, "refuse every change")
	flags.StringVar(&s.options.Token, "token", "", "admit whoever has this `TOKEN` (default $FERRY_TOKEN, which ps does not show)")
	flags.StringVar(&s.options.Password, "password", "", "admit whoever has this `PASSWORD` (default $FERRY_WEB_PASSWORD)")
	flags.StringSliceVar(&s.options.Hosts, "host", nil, "accept requests for this host `NAME`, besides localhost and IP addresses; may be repeated")
	flags.StringVar(&s.dir, "local", "", "run the installed Redis or Valkey on loopback, with durable data in `DIR`")
	parsed(flags, &s.port, parsePositive, "local-port", "", "the `PORT` of --local (default: a free one, then the same each time)")
	a.connection.bindReplicas(flags)
	a.connection.bindLog(flags)
	return cmd
}

func (s *serveCommand) run(ctx context.Context, _ []string) error {
	switch {
	case s.dir != "" && s.connection.url != "":
		return usage("give --local or --url, not both")
	case s.dir == "" && s.port > 0:
		return usage("--local-port needs --local")
	case s.dir == "":
		return s.serve(ctx)
	}
	server, err := startLocal(ctx, s.dir, s.port)
	if err != nil {
		return err
	}
	defer server.Close()
	s.connection.url = server.URL()
	if err := s.say("FERRY_URL=%s", server.URL()); err != nil {
		return err
	}
	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return supervise(running, server, s.logger()) })
	tasks.Go(func() error { return s.serve(running) })
	return errors.Join(tasks.Wait(), server.Stop(s.hurry))
}

func (s *serveCommand) serve(ctx context.Context) error {
	timings := ferryprom.NewTimings()
	client, err := s.open(ctx, ferry.Use(timings.Middleware))
	if err != nil {
		return err
	}
	options := s.options
	options.Token = cmp.Or(options.Token, os.Getenv("FERRY_TOKEN"))
	options.Password = cmp.Or(options.Password, os.Getenv("FERRY_WEB_PASSWORD"))
	options.Metrics = metrics(timings, ferryprom.NewCollector(client))

	var maintenance sync.WaitGroup
	defer maintenance.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = web.Serve(ctx, client, s.listen, options, func(url string) {
		_ = s.say("Dashboard: %s", url) // serving matters more than who reads this
		if !options.ReadOnly {
			maintenance.Go(func() { admin.New(client).Maintain(ctx) })
		}
	})
	if errors.Is(err, web.ErrExposed) {
		return usage("%w; set FERRY_TOKEN or --token", err)
	}
	return err
}
