// Command ferry pushes, works on, inspects and repairs the jobs that Ferry keeps
// in Redis. docs/cli.md is its reference.
package main

import (
	"os"
	_ "time/tzdata" // schedules name time zones, and a container may have none

	"github.com/ferryq/ferry/internal/cli"
)

// version is set by a release build: -ldflags "-X main.version=v1.2.3".
var version string

func main() { os.Exit(cli.Main(version, os.Args[1:])) }
