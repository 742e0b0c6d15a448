// Package launch is the main function that the examples share.
package launch

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/ferryq/ferry"
)

// Main calls run with a client for FERRY_URL, a context that an interrupt ends, and a log on standard output.
func Main(run func(context.Context, *ferry.Client, *log.Logger) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	c, err := ferry.Open(ctx, cmp.Or(os.Getenv("FERRY_URL"), "redis://localhost:6379"))
	if err == nil {
		err = run(ctx, c, log.New(os.Stdout, "", 0))
		c.Close()
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}
