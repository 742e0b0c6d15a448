package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// bullMQ runs in a Node.js process. Its pushes cross a pipe, so only its drain is a fair figure.
var bullMQ = contender{"BullMQ", func(_ context.Context, url string, l load) (driver, error) {
	cmd := exec.Command("node", "bullmq/peer.js", url)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := bullDriver{cmd, stdin, json.NewDecoder(stdout), l}
	if err := d.lines.Decode(new([]int)); err != nil {
		return nil, fmt.Errorf("did not start; run npm install in bench/bullmq: %w", d.Close())
	}
	return d, nil
}}

type bullDriver struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	lines *json.Decoder
	load  load
}

func (d bullDriver) push(ctx context.Context, j job) error { return d.pushMany(ctx, []job{j}) }

func (d bullDriver) pushMany(_ context.Context, jobs []job) error {
	if err := json.NewEncoder(d.stdin).Encode(jobs); err != nil {
		return err
	}
	return d.lines.Decode(new([]int))
}

func (d bullDriver) work(ctx context.Context, handle handler) error {
	defer context.AfterFunc(ctx, func() { d.stdin.Close() })()
	_, err := fmt.Fprintln(d.stdin, d.load.Concurrency)
	for err == nil {
		var done []int
		err = d.lines.Decode(&done)
		for _, n := range done {
			handle(job{N: n})
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (d bullDriver) Close() error {
	d.stdin.Close()
	return d.cmd.Wait()
}
