package ferry_test

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

type Email struct{ To string }

type Order struct {
	Customer string `json:"customer"`
	Total    int    `json:"total"`
}

// connect stands for ferry.Open, on a server that lasts as long as the example.
func connect(options ...ferry.ClientOption) (ctx context.Context, c *ferry.Client, done func()) {
	server := must(redistest.NewServer())
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	c = must(ferry.Open(ctx, server.URL(), append(options, ferry.Logger(slog.New(slog.DiscardHandler)))...))
	return ctx, c, func() {
		cancel()
		_ = c.Close()
		server.Close()
	}
}

// check stands for your handling of an error. Its output fails the example.
func check(err error) {
	if err != nil {
		fmt.Println("error:", err)
	}
}

func ExampleQueue() {
	ctx, c, done := connect()
	defer done()

	emails := ferry.NewQueue[Email](c, "emails")
	_, err := emails.Push(ctx, Email{To: "later@example.com"}, ferry.After(time.Hour))
	check(err)
	_, err = emails.PushMany(ctx, []Email{{To: "a@example.com"}, {To: "b@example.com"}})
	check(err)
	_, err = emails.Push(ctx, Email{To: "urgent@example.com"}, ferry.Priority(1))
	check(err)

	err = emails.Work(ctx, func(ctx context.Context, job *ferry.Job[Email]) error {
		fmt.Println("sending to", job.Data.To)
		return nil
	}, ferry.Concurrency(1), ferry.UntilEmpty())
	check(err)
	// Output:
	// sending to urgent@example.com
	// sending to a@example.com
	// sending to b@example.com
}

func ExampleQueue_Cancel() {
	ctx, c, done := connect()
	defer done()

	emails := ferry.NewQueue[Email](c, "emails")
	ref, err := emails.Push(ctx, Email{To: "a@example.com"}, ferry.After(time.Hour), ferry.Keep(time.Hour))
	check(err)
	check(emails.Cancel(ctx, ref.ID))

	status, err := emails.Get(ctx, ref.ID)
	check(err)
	fmt.Println(status.State)
	// Output: cancelled
}

func ExampleHandler() {
	ctx, c, done := connect()
	defer done()

	emails := ferry.NewQueue[Email](c, "emails")
	_, err := emails.PushMany(ctx, []Email{{To: "a@example.com"}, {To: "nobody"}})
	check(err)
	send := func(context.Context, Email) error { return errors.New("the mail server is down") }

	err = emails.Work(ctx, func(ctx context.Context, job *ferry.Job[Email]) error {
		if !strings.Contains(job.Data.To, "@") {
			return ferry.Permanent(errors.New("not an address"))
		}
		return send(ctx, job.Data)
	}, ferry.Attempts(5), ferry.Backoff(func(int) time.Duration { return time.Hour }), ferry.UntilEmpty())
	check(err)

	for _, state := range []ferry.State{ferry.Delayed, ferry.Dead} {
		for job, err := range emails.Jobs(ctx, state) {
			check(err)
			fmt.Printf("%s is %s: %s\n", job.Data.To, job.State, job.LastError)
		}
	}
	// Output:
	// a@example.com is delayed: the mail server is down
	// nobody is dead: not an address
}

func ExampleJob_SaveProgress() {
	ctx, c, done := connect()
	defer done()

	exports := ferry.NewQueue[[]string](c, "exports")
	_, err := exports.Push(ctx, []string{"users", "orders"})
	check(err)
	export := func(table string, attempt int) error {
		if table == "orders" && attempt == 1 {
			return ferry.RetryAfter(0, errors.New("the table is locked"))
		}
		fmt.Println("attempt", attempt, "exports", table)
		return nil
	}

	err = exports.Work(ctx, func(ctx context.Context, job *ferry.Job[[]string]) error {
		total := int64(len(job.Data))
		for i := job.Progress.Done; i < total; i++ {
			if err := export(job.Data[i], job.Attempt); err != nil {
				return err
			}
			if err := job.SaveProgress(ctx, ferry.Progress{Done: i + 1, Total: total}); err != nil {
				return err
			}
		}
		return nil
	}, ferry.UntilEmpty())
	check(err)
	// Output:
	// attempt 1 exports users
	// attempt 2 exports orders
}

func ExampleTask() {
	ctx, c, done := connect()
	defer done()

	lengths := ferry.NewTask[string, int](c, "lengths")
	ref, err := lengths.Push(ctx, "ferry")
	check(err)

	err = lengths.Work(ctx, func(ctx context.Context, job *ferry.Job[string]) (int, error) {
		return len(job.Data), nil
	}, ferry.UntilEmpty())
	check(err)

	length, err := lengths.Wait(ctx, ref.ID)
	check(err)
	fmt.Println(length)
	// Output: 5
}

func ExampleBatchErrors() {
	ctx, c, done := connect()
	defer done()

	orders := ferry.NewQueue[Order](c, "orders")
	_, err := orders.PushMany(ctx, []Order{{"c1", 10}, {"c2", -1}, {"c3", 30}})
	check(err)
	err = orders.WorkBatch(ctx, 500, time.Second, func(ctx context.Context, jobs []*ferry.Job[Order]) error {
		failed := ferry.BatchErrors{}
		for i, job := range jobs {
			if job.Data.Total < 0 {
				failed[i] = ferry.Permanent(errors.New("negative total"))
			}
		}
		return failed
	}, ferry.UntilEmpty())
	check(err)

	stats, err := orders.Stats(ctx)
	check(err)
	fmt.Println(stats.Done, "done,", stats.Dead, "dead")
	// Output: 2 done, 1 dead
}

func ExampleCodec() {
	ctx, c, done := connect()
	defer done()

	asXML := ferry.Codec(
		func(e Email) ([]byte, error) { return xml.Marshal(e) },
		func(payload []byte) (e Email, err error) {
			err = xml.Unmarshal(payload, &e)
			return e, err
		})
	emails := ferry.NewQueue(c, "emails", asXML)
	ref, err := emails.Push(ctx, Email{To: "a@example.com"})
	check(err)

	raw, err := ferry.NewQueue[string](c, "emails").Get(ctx, ref.ID)
	check(err)
	fmt.Println(raw.Data)
	// Output: <Email><To>a@example.com</To></Email>
}

func ExampleMiddleware() {
	origin := func(ctx context.Context, call *ferry.Call, next func(context.Context) error) error {
		if call.Push {
			call.Headers["origin"] = "shop"
			return next(ctx)
		}
		err := next(ctx)
		fmt.Println(call.Name, "from", call.Jobs[0].Headers["origin"], "ended with", err)
		return err
	}
	ctx, c, done := connect(ferry.Use(origin))
	defer done()

	emails := ferry.NewQueue[Email](c, "emails")
	_, err := emails.Push(ctx, Email{To: "a@example.com"})
	check(err)
	check(emails.Work(ctx, func(context.Context, *ferry.Job[Email]) error { return nil }, ferry.UntilEmpty()))
	// Output: emails from shop ended with <nil>
}

func ExampleKeyBy() {
	ctx, c, done := connect()
	defer done()

	orders := ferry.NewQueue(c, "orders", ferry.KeyBy(func(o Order) string { return o.Customer }))
	_, err := orders.PushMany(ctx, []Order{{"c1", 10}, {"c1", 20}, {"c1", 30}})
	check(err)
	err = orders.Work(ctx, func(ctx context.Context, job *ferry.Job[Order]) error {
		fmt.Println(job.Key, job.Data.Total)
		return nil
	}, ferry.Concurrency(32), ferry.UntilEmpty())
	check(err)
	// Output:
	// c1 10
	// c1 20
	// c1 30
}

func ExampleUnique() {
	ctx, c, done := connect()
	defer done()

	reports := ferry.NewQueue[string](c, "reports")
	first, err := reports.Push(ctx, "sales", ferry.Unique("sales"))
	check(err)
	second, err := reports.Push(ctx, "sales", ferry.Unique("sales"))
	check(err)
	fmt.Println(second.Duplicate, second.ID == first.ID)
	// Output: true true
}

func ExampleDebounce() {
	ctx, c, done := connect()
	defer done()

	saves := ferry.NewQueue[string](c, "saves")
	for _, text := range []string{"H", "Hel", "Hello"} {
		_, err := saves.Push(ctx, text, ferry.Debounce("document-7", time.Minute))
		check(err)
	}
	for job, err := range saves.Jobs(ctx, ferry.Delayed) {
		check(err)
		fmt.Println(job.Data)
	}
	// Output: Hello
}

func ExampleLimits() {
	ctx, c, done := connect()
	defer done()

	pages := ferry.NewQueue[string](c, "pages")
	err := pages.SetLimits(ctx, ferry.Limits{
		Concurrency: 50,
		KeyRate:     ferry.Rate{Count: 2, Per: time.Second},
		MaxBacklog:  2,
	})
	check(err)

	urls := []string{"https://example.com/a", "https://example.com/b", "https://example.com/c"}
	refs, err := pages.PushMany(ctx, urls, ferry.RateKey("example.com"))
	if errors.Is(err, ferry.ErrBacklog) {
		fmt.Println("push later:", urls[len(refs):])
	}
	// Output: push later: [https://example.com/c]
}

func ExampleClient_Lock() {
	ctx, c, done := connect()
	defer done()
	migrate := func(ctx context.Context) error {
		_, err := c.TryLock(ctx, "migration")
		fmt.Println(err)
		return nil
	}

	lock, err := c.Lock(ctx, "migration")
	if err != nil {
		panic(err)
	}
	check(migrate(lock.Context()))
	check(lock.Unlock(ctx))
	// Output: "migration": the lock is taken
}

func ExampleQueue_Schedule() {
	ctx, c, done := connect()
	defer done()

	reports := ferry.NewQueue[string](c, "reports")
	check(reports.Schedule(ctx, "nightly", ferry.Cron("30 2 * * *", "America/New_York"), "sales"))
	check(reports.Schedule(ctx, "poll", ferry.Every(time.Second), "stock", ferry.Priority(1)))

	check(reports.Unschedule(ctx, "nightly"))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	check(reports.Work(ctx, func(ctx context.Context, job *ferry.Job[string]) error {
		fmt.Println(job.Data)
		stop()
		return nil
	}))
	// Output: stock
}

func ExampleList() {
	ctx, c, done := connect()
	defer done()

	orders := ferry.NewList[Order](c, "shop.orders")
	_, err := orders.Push(ctx, Order{"c1", 10}) // LPUSH shop.orders '{"customer":"c1","total":10}'
	check(err)
	err = orders.Work(ctx, func(ctx context.Context, job *ferry.Job[Order]) error {
		fmt.Println(job.Data.Customer, job.Data.Total)
		return nil
	}, ferry.UntilEmpty())
	check(err)
	// Output: c1 10
}

func ExampleList_TryPop() {
	ctx, c, done := connect()
	defer done()

	names := ferry.NewList(c, "names", ferry.RPush[string]())
	_, err := names.PushMany(ctx, []string{"first", "second"})
	check(err)
	name, ok, err := names.TryPop(ctx)
	check(err)
	fmt.Println(name, ok)
	// Output: first true
}

func ExampleTopic() {
	ctx, c, done := connect()
	defer done()

	orders := ferry.NewTopic[Order](c, "orders")
	_, err := orders.Publish(ctx, Order{"c1", 10})
	check(err)
	for _, name := range []string{"billing", "shipping"} {
		err = orders.Group(name).Work(ctx, func(ctx context.Context, job *ferry.Job[Order]) error {
			fmt.Println(name, job.Data.Customer)
			return nil
		}, ferry.UntilEmpty())
		check(err)
	}
	// Output:
	// billing c1
	// shipping c1
}

func ExampleTopic_Read() {
	ctx, c, done := connect()
	defer done()

	orders := ferry.NewTopic[Order](c, "orders")
	_, err := orders.PublishMany(ctx, []Order{{"c1", 10}, {"c2", 20}})
	check(err)
	for entry, err := range orders.Read(ctx, ferry.Since(time.Now().Add(-time.Hour)), ferry.Latest) {
		check(err)
		fmt.Println(entry.Data.Customer)
	}
	// Output:
	// c1
	// c2
}

func ExampleStream() {
	ctx, c, done := connect()
	defer done()

	orders := ferry.NewStream[Order](c, "shop:orders")
	_, err := orders.Publish(ctx, Order{"c1", 10}) // XADD shop:orders * customer c1 total 10
	check(err)
	err = orders.Group("billing").Work(ctx, func(ctx context.Context, job *ferry.Job[Order]) error {
		fmt.Println(job.Data.Customer, job.Data.Total)
		return nil
	}, ferry.StartAt(ferry.Oldest), ferry.ClaimAfter(5*time.Minute), ferry.UntilEmpty())
	check(err)
	// Output: c1 10
}

func ExampleChannel() {
	ctx, c, done := connect()
	defer done()

	sub, err := ferry.NewPattern[string](c, "alerts.*").Subscribe(ctx)
	if err != nil {
		panic(err)
	}
	defer sub.Close()
	check(ferry.NewChannel[string](c, "alerts.eu").Publish(ctx, "disk full"))

	message, err := sub.Next(ctx)
	check(err)
	fmt.Println(message.Channel, message.Data)
	// Output: alerts.eu disk full
}
