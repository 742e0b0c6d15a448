package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferryq/ferry"
)

// work is the payload of every job. Serial is its line in the ledger, and is
// zero for a job that the user or a schedule pushed.
type work struct {
	Serial  int    `json:"serial,omitempty"`
	To      string `json:"to,omitempty"`
	Account string `json:"account,omitempty"`
	Item    string `json:"item,omitempty"`
}

type job = ferry.Job[work]

var (
	customers = []string{"ada", "grace", "edsger", "barbara", "alan"}
	groups    = []string{"billing", "shipping"}
)

type shop struct {
	url    string
	story  *story
	ledger *ledger

	emails, payments, videos, reports *ferry.Queue[work]
	orders                            *ferry.Topic[work]
}

func newShop(c *ferry.Client, url string, story *story) *shop {
	return &shop{
		url: url, story: story, ledger: newLedger(),
		emails:   ferry.NewQueue[work](c, "emails"),
		payments: ferry.NewQueue(c, "payments", ferry.KeyBy(func(w work) string { return w.Account })),
		videos:   ferry.NewQueue[work](c, "videos"),
		reports:  ferry.NewQueue[work](c, "reports"),
		orders:   ferry.NewTopic[work](c, "orders"),
	}
}

// open starts the producers, which run until producing ends, and the workers, until working does.
func (s *shop) open(producing, working context.Context, tasks *errgroup.Group) {
	options := []ferry.WorkOption{ferry.Grace(100 * time.Millisecond), ferry.Attempts(3),
		ferry.Backoff(func(attempt int) time.Duration { return time.Duration(attempt) * 400 * time.Millisecond })}
	tasks.Go(func() error { return s.emails.Work(working, s.counted("emails", s.sendEmail), options...) })
	tasks.Go(func() error { return s.payments.Work(working, s.counted("payments", s.pay), options...) })
	tasks.Go(func() error { return s.reports.Work(working, s.report, options...) })
	for _, group := range groups {
		tasks.Go(func() error {
			return s.orders.Group(group).Work(working, s.counted("orders/"+group, s.fulfil(group)), options[0])
		})
	}
	tasks.Go(func() error {
		if err := s.crash(producing); err != nil && producing.Err() == nil {
			return err
		}
		return s.videos.Work(working, s.counted("videos", s.encode), options...)
	})

	// A push that has begun is seen through, so that the ledger knows its fate.
	ctx := context.WithoutCancel(working)
	tasks.Go(func() error {
		return s.reports.Schedule(ctx, "sales", ferry.Every(2*time.Second), work{Item: "sales report"})
	})
	every := func(pause time.Duration, push func(ctx context.Context, n int) error) {
		tasks.Go(func() error {
			for n := 1; sleep(producing, pause/2+rand.N(pause)); n++ {
				if err := push(ctx, n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	every(40*time.Millisecond, s.pushEmail)
	every(80*time.Millisecond, s.pushPayment)
	every(150*time.Millisecond, s.publishOrder)
}

// counted tells the ledger what a handler did.
func (s *shop) counted(place string, handler ferry.Handler[work]) ferry.Handler[work] {
	return func(ctx context.Context, j *job) error {
		err := handler(ctx, j)
		if ctx.Err() == nil || err == nil {
			s.ledger.ran(place, j.Data.Serial, err)
		}
		return err
	}
}

// toil stands for real work of about d.
func toil(ctx context.Context, d time.Duration) error {
	if !sleep(ctx, d/2+rand.N(d)) {
		return context.Cause(ctx)
	}
	return nil
}

func (s *shop) pushEmail(ctx context.Context, n int) error {
	to := customers[n%len(customers)] + "@example.com"
	switch {
	case n%150 == 35:
		to = strings.Replace(to, "@", " at ", 1)
	case n%200 == 20:
		to = customers[n%len(customers)] + "@down.example"
	case n%12 == 5:
		to = customers[n%len(customers)] + "@busy.example"
	}
	_, err := s.emails.Push(ctx, work{Serial: s.ledger.add("emails"), To: to})
	return err
}

func (s *shop) sendEmail(ctx context.Context, j *job) error {
	if err := toil(ctx, 60*time.Millisecond); err != nil {
		return err
	}
	switch _, host, _ := strings.Cut(j.Data.To, "@"); {
	case j.Data.Serial == 0:
		s.story.tell(good, "emails", "your job %s is done", j.ID)
	case host == "":
		s.story.once(bad, "emails", "%q is no address and no retry can help, so the job is dead at once", j.Data.To)
		return ferry.Permanent(errors.New("the address has no @"))
	case host == "down.example":
		if j.Attempt == 3 {
			s.story.once(bad, "emails", "mail to %s failed all 3 attempts; the dead job is kept for you to retry", j.Data.To)
		}
		return errors.New("connect to down.example: connection refused")
	case host == "busy.example" && j.Attempt == 1:
		s.story.once(warning, "emails", "mail to %s failed, and waits for its retry", j.Data.To)
		return errors.New("421 busy.example: try again later")
	case host == "busy.example":
		s.story.once(good, "emails", "mail to %s went through at attempt %d", j.Data.To, j.Attempt)
	}
	return nil
}

func (s *shop) pushPayment(ctx context.Context, _ int) error {
	_, err := s.payments.Push(ctx, work{Serial: s.ledger.add("payments"), Account: customers[rand.N(len(customers))]})
	return err
}

func (s *shop) pay(ctx context.Context, j *job) error {
	if j.Data.Serial > 0 {
		s.story.once(plain, "payments", "each account is a key: its payments run one at a time, in order")
		defer s.ledger.hold(j.Key, j.Data.Serial)()
	}
	return toil(ctx, 120*time.Millisecond)
}

func (s *shop) publishOrder(ctx context.Context, n int) error {
	serial := s.ledger.add("orders/"+groups[0], "orders/"+groups[1])
	_, err := s.orders.Publish(ctx, work{Serial: serial, Item: fmt.Sprintf("order %d", n)})
	return err
}

func (s *shop) fulfil(group string) ferry.Handler[work] {
	return func(ctx context.Context, j *job) error {
		s.story.once(plain, "orders", "each group of the topic, %s, gets every message", strings.Join(groups, " and "))
		return toil(ctx, 50*time.Millisecond)
	}
}

func (s *shop) report(ctx context.Context, _ *job) error {
	s.story.once(plain, "reports", "a schedule has fired, and will every 2s")
	return toil(ctx, 200*time.Millisecond)
}

// audit finds in Redis the jobs that the ledger has not seen done.
func (s *shop) audit(ctx context.Context) ([]account, error) {
	places := []struct {
		name string
		jobs lister
	}{
		{"emails", s.emails}, {"payments", s.payments}, {"videos", s.videos},
		{"orders/" + groups[0], s.orders.Group(groups[0])}, {"orders/" + groups[1], s.orders.Group(groups[1])},
	}
	accounts := make([]account, len(places))
	for i, place := range places {
		var err error
		if accounts[i], err = s.ledger.audit(ctx, place.name, place.jobs); err != nil {
			return nil, err
		}
	}
	return accounts, nil
}
