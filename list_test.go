package ferry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

// outsider returns a way to send plain commands, as a program that knows nothing of Ferry would.
func outsider(t *testing.T) func(command, key string, args ...string) *rueidis.RedisMessage {
	raw := redistest.Raw(t, redistest.URL(t))
	return func(command, key string, args ...string) *rueidis.RedisMessage {
		t.Helper()
		reply, err := raw.Do(t.Context(), raw.B().Arbitrary(strings.Fields(command)...).Keys(key).Args(args...).Build()).ToMessage()
		if !rueidis.IsRedisNil(err) {
			redistest.Must(t, err)
		}
		return &reply
	}
}

// sendJobs is a handler that passes each job on, and is done.
func sendJobs[T any](to chan<- *ferry.Job[T]) ferry.Handler[T] {
	return func(_ context.Context, job *ferry.Job[T]) error {
		to <- job
		return nil
	}
}

// appendData is a handler, for a concurrency of 1, that collects the payloads.
func appendData[T any](to *[]T) ferry.Handler[T] {
	return func(_ context.Context, job *ferry.Job[T]) error {
		*to = append(*to, job.Data)
		return nil
	}
}

// eachSide runs a test on a list that is filled from the left, and on one that is filled from the right.
func eachSide(t *testing.T, test func(t *testing.T, l *ferry.List[string], push, key string)) {
	t.Parallel()
	for push, options := range map[string][]ferry.ListOption[string]{"LPUSH": nil, "RPUSH": {ferry.RPush[string]()}} {
		t.Run(push, func(t *testing.T) {
			t.Parallel()
			key := redistest.Prefix(t)
			test(t, ferry.NewList(open(t), key, options...), push, key)
		})
	}
}

func TestListPushesRawValues(t *testing.T) {
	eachSide(t, func(t *testing.T, l *ferry.List[string], push, key string) {
		want := []string{"a", "", "\xff\x00", strings.Repeat("x", 9000)}
		must(l.PushMany(t.Context(), want))
		got := must(outsider(t)("LRANGE", key, "0", "-1").AsStrSlice())
		if push == "LPUSH" {
			slices.Reverse(got)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the list holds %.10q", got)
		}
	})
}

func TestListTryPopTakesTheOldest(t *testing.T) {
	eachSide(t, func(t *testing.T, l *ferry.List[string], push, key string) {
		outsider(t)(push, key, "a", "")
		must(l.Push(t.Context(), "c"))
		for i, want := range []string{"a", "", "c", ""} {
			if got, ok, err := l.TryPop(t.Context()); got != want || ok != (i < 3) || err != nil {
				t.Errorf("call %d returned %q, %v and %v", i, got, ok, err)
			}
		}
	})
}

func TestListPopWaitsAndGivesEachValueOnce(t *testing.T) {
	eachSide(t, func(t *testing.T, l *ferry.List[string], push, key string) {
		do, popped := outsider(t), make(chan string, 200)
		ctx, cancel := context.WithCancel(t.Context())
		var poppers sync.WaitGroup
		for range 3 {
			poppers.Go(func() {
				for ctx.Err() == nil {
					// Contexts that keep ending must lose no value.
					brief, cancel := context.WithTimeout(ctx, 3*time.Millisecond)
					if value, err := l.Pop(brief); err == nil {
						popped <- value
					} else if !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
						t.Error(err)
					}
					cancel()
				}
			})
		}
		for i := range 100 {
			do(push, key, fmt.Sprint(i))
			if got := receive(t, popped); got != fmt.Sprint(i) {
				t.Errorf("value %d came as %q", i, got)
			}
		}
		cancel()
		poppers.Wait()
	})
}

func TestListPopBlocksUntilAValueComes(t *testing.T) {
	eachSide(t, func(t *testing.T, l *ferry.List[string], push, key string) {
		brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if value, err := l.Pop(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an empty list gave %q and %v", value, err)
		}
		popped := make(chan string, 1)
		background(t, func(ctx context.Context) error {
			value, err := l.Pop(ctx)
			popped <- value
			return err
		})
		time.Sleep(100 * time.Millisecond)
		outsider(t)(push, key, "first", "second", "third")
		if got := receive(t, popped); got != "first" {
			t.Errorf("got %q", got)
		}
		if next, _, _ := l.TryPop(t.Context()); next != "second" {
			t.Errorf("waiting changed the order: %q is next", next)
		}
	})
}

func TestListPopKeepsWhatItCannotDecode(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]string{"empty": "", "cut off": "{cut", "over the size limit": strings.Repeat("x", store.MaxPayload+1)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, key := open(t), redistest.Prefix(t)
			outsider(t)("LPUSH", key, bad, "7")
			l := ferry.NewList[int](c, key)
			redistest.Must(t, l.SetLimits(t.Context(), ferry.Limits{MaxBacklog: 1})) // which binds only new jobs
			if _, err := l.Pop(t.Context()); err == nil || !strings.Contains(err.Error(), "decode") {
				t.Errorf("Pop returned %v", err)
			}
			if n := must(l.Pop(t.Context())); n != 7 {
				t.Errorf("the next value is %d", n)
			}
			awaitStats(t, l, ferry.Stats{Dead: 1})
			for job, err := range ferry.NewList[string](c, key).Jobs(t.Context(), ferry.Dead) {
				if job.Data != bad || err != nil {
					t.Errorf("the dead job is %.20q, %v", job.Data, err)
				}
			}
		})
	}
}

func TestBlockedCallsEndWithTheirClient(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(context.Context, *ferry.Client, string) error{
		"Pop": func(ctx context.Context, c *ferry.Client, name string) error {
			_, err := ferry.NewList[string](c, name).Pop(ctx)
			return err
		},
		"Follow": func(ctx context.Context, c *ferry.Client, name string) (err error) {
			for _, err = range ferry.NewTopic[string](c, name).Follow(ctx, ferry.Latest) {
				break
			}
			return err
		},
		"Call": func(ctx context.Context, c *ferry.Client, name string) error {
			_, err := ferry.NewTask[string, string](c, name).Call(ctx, "value")
			return err
		},
	} {
		c := open(t)
		time.AfterFunc(100*time.Millisecond, func() { _ = c.Close() })
		for _, when := range []string{"during", "before"} {
			if err := call(bounded(t), c, redistest.Prefix(t)); !errors.Is(err, ferry.ErrClosed) {
				t.Errorf("a Close %s %s gave %v", when, name, err)
			}
		}
	}
}

func TestListPopRefusesAKeyOfAnotherType(t *testing.T) {
	t.Parallel()
	key := redistest.Prefix(t)
	outsider(t)("SET", key, "mine")
	if _, err := ferry.NewList[string](open(t), key).Pop(t.Context()); !errors.Is(err, ferry.ErrRefused) {
		t.Errorf("Pop returned %v", err)
	}
}

func TestListWorksOldestFirst(t *testing.T) {
	eachSide(t, func(t *testing.T, l *ferry.List[string], push, key string) {
		want := []string{"a", "", "r=a", "e3:abc", "@a "}
		outsider(t)(push, key, want...)
		var got []string
		redistest.Must(t, l.Work(t.Context(), appendData(&got), ferry.Concurrency(1), ferry.UntilEmpty()))
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestListEqualValuesAreSeparateJobs(t *testing.T) {
	eachSide(t, func(t *testing.T, l *ferry.List[string], push, key string) {
		outsider(t)(push, key, slices.Repeat([]string{"same"}, 30)...)
		ids := map[string]bool{}
		redistest.Must(t, l.Work(t.Context(), func(_ context.Context, job *ferry.Job[string]) error {
			if ids[job.ID] = true; len(ids)%3 == 0 {
				return ferry.Permanent(errors.New("not this one"))
			}
			return nil
		}, ferry.Concurrency(1), ferry.UntilEmpty()))
		awaitStats(t, l, ferry.Stats{Done: 20, Dead: 10, Failed: 10})
	})
}

func TestListWakesOnABarePush(t *testing.T) {
	eachSide(t, func(t *testing.T, l *ferry.List[string], push, key string) {
		do, jobs := outsider(t), make(chan *ferry.Job[string], 1)
		background(t, func(ctx context.Context) error { return l.Work(ctx, sendJobs(jobs)) })
		// A worker that found these only on its patrols would need minutes.
		for deadline, i := time.Now().Add(30*time.Second), 0; i < 30; i++ {
			time.Sleep(time.Duration(i) * 300 * time.Microsecond)
			do(push, key, fmt.Sprint(i))
			if job := receive(t, jobs); job.Data != fmt.Sprint(i) || time.Now().After(deadline) {
				t.Fatalf("value %d came as %q, %v before the deadline", i, job.Data, time.Until(deadline))
			}
		}
	})
}

func TestListKeyMayHaveBraces(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"{%s}.tasks", "a{%s", "%s}b", "{}%s", "%s:{a}{b}"} {
		key := fmt.Sprintf(form, redistest.Prefix(t))
		outsider(t)("LPUSH", key, "value")
		l := ferry.NewList[string](open(t), key)
		redistest.Must(t, l.Work(t.Context(), appendData(new([]string)), ferry.UntilEmpty()))
		awaitStats(t, l, ferry.Stats{Done: 1})
	}
}
