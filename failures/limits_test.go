//go:build unix

package failures

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// ofSize returns a task whose payload, or whose entry's fields, are so many bytes.
func (r *rig) ofSize(n, size int) task {
	overhead := len(`{"n":0,"pad":""}`)
	if r.target.Kind == store.Stream {
		overhead = len("n0pad")
	}
	return task{N: n, Pad: strings.Repeat("x", size-overhead)}
}

// This test is not parallel, nor are its parts: under the race detector such payloads take the whole machine.
func TestJobsAtTheSizeLimitRunAmongSmallOnes(t *testing.T) {
	for _, kind := range allKinds {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, kind)
			_, err := r.pushMany(t.Context(), []task{{}, r.ofSize(0, store.MaxPayload+1)})
			if !errors.Is(err, ferry.ErrTooLarge) || !errors.Is(err, ferry.ErrNotStored) || r.stats().Ready != 0 {
				t.Fatalf("one byte over the limit gave %v, with %d jobs stored", err, r.stats().Ready)
			}

			// The small jobs must get by while the huge one is in hand.
			const small = 100
			huge := r.ofSize(0, store.MaxPayload)
			r.push(append([]task{huge}, tasks(small, task{N: 1})...)...)
			r.background(func(ctx context.Context) error {
				return r.work(ctx, func(ctx context.Context, job *ferry.Job[task]) error {
					if job.Data.N > 0 {
						return r.obey(ctx, job)
					}
					if job.Data != huge {
						t.Errorf("attempt %d has %d bytes of %d", job.Attempt, len(job.Data.Pad), len(huge.Pad))
					}
					for len(r.tally(succeeded)) < small && ctx.Err() == nil {
						time.Sleep(10 * time.Millisecond)
					}
					job.Data.Fails = 1
					return r.obey(ctx, job)
				}, ferry.Concurrency(2), noBackoff, ferry.Grace(0))
			})
			r.awaitEnd(small+1, 0)
			r.checkNoBodies()
		})
	}
}

func TestHugeErrorIsCutShort(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.push(task{})
		r.background(func(ctx context.Context) error {
			return r.work(ctx, func(context.Context, *ferry.Job[task]) error {
				return errors.New("it began \xff" + strings.Repeat("é", 1<<20))
			}, ferry.Attempts(2), noBackoff)
		})
		r.awaitEnd(0, 1)
		if text := r.jobs(ferry.Dead)[0].LastError; len(text) > 4096 || !strings.HasPrefix(text, "it began") || !utf8.ValidString(text) {
			t.Errorf("the stored error has %d bytes: %.40q", len(text), text)
		}
		if logged := len(r.log.String()); logged > 1<<16 {
			t.Errorf("%d bytes were logged", logged)
		}
	})
}
