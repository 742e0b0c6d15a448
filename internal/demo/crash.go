package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/ferryq/ferry"
)

// VictimCommand is the argument with which this binary must call [Victim], followed by the URL.
const VictimCommand = "demo-victim"

const frames = 100

// crash has a worker in another process take a job, and kills it half way.
func (s *shop) crash(ctx context.Context) error {
	if _, err := s.videos.Push(context.WithoutCancel(ctx), work{Serial: s.ledger.add("videos"), Item: "holiday.mov"}); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	victim := exec.CommandContext(ctx, self, VictimCommand, s.url)
	if _, err := victim.StdinPipe(); err != nil {
		return err
	}
	out, err := victim.StdoutPipe()
	if err != nil {
		return err
	}
	if err := victim.Start(); err != nil {
		return err
	}
	if !bufio.NewScanner(out).Scan() {
		return fmt.Errorf("the worker that was to crash ended by itself: %w", victim.Wait())
	}
	_ = victim.Process.Kill()
	_ = victim.Wait() // it was killed
	s.story.tell(bad, "videos", "killed worker process %d with no warning, half way through holiday.mov", victim.Process.Pid)
	return nil
}

// Victim does half a job, says so on stdout, and waits to be killed. It ends with its parent's stdin.
func Victim(url string, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, stdin)
		cancel()
	}()
	client, err := ferry.Open(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close()
	return ferry.NewQueue[work](client, "videos").Work(ctx, func(ctx context.Context, j *job) error {
		if err := j.SaveProgress(ctx, ferry.Progress{Done: frames / 2, Total: frames}); err != nil {
			return err
		}
		fmt.Fprintln(stdout, j.ID)
		<-ctx.Done()
		return context.Cause(ctx)
	}, ferry.Lease(time.Second), ferry.Grace(0))
}

func (s *shop) encode(ctx context.Context, j *job) error {
	if j.Progress.Done > 0 {
		s.story.tell(good, "videos", "another worker recovered %s, and resumes at frame %d of %d", j.Data.Item, j.Progress.Done, j.Progress.Total)
	}
	return toil(ctx, 100*time.Millisecond)
}
