package store

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/redis/rueidis"
)

// Signals hands the hints that scripts publish to whoever waits for them in this
// process, over one connection. A hint may be lost, so every listener also
// looks for itself now and then.
type Signals struct {
	store *Store
	start sync.Once

	mu        sync.Mutex
	listeners map[string]map[*func(string)]struct{}
}

// Listen calls notify, which must not block, at each hint with that name, and
// whenever hints may have been missed.
func (s *Signals) Listen(name string, notify func()) (stop func()) {
	return s.listen(name, func(string) { notify() })
}

func (s *Signals) listen(name string, notify func(detail string)) (stop func()) {
	s.start.Do(func() { s.store.spawn(s.receive) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listeners[name] == nil {
		s.listeners[name] = map[*func(string)]struct{}{}
	}
	s.listeners[name][&notify] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.listeners[name], &notify); len(s.listeners[name]) == 0 {
			delete(s.listeners, name)
		}
	}
}

// Chan is Listen for those who select. A hint may come with a detail.
func (s *Signals) Chan(name string) (hints <-chan string, stop func()) {
	c := make(chan string, 1)
	return c, s.listen(name, func(detail string) {
		select {
		case c <- detail:
		default:
		}
	})
}

// notify takes a name, and then perhaps the byte 255 and a detail.
func (s *Signals) notify(message string) {
	name, detail, _ := strings.Cut(message, "\xff")
	s.mu.Lock()
	defer s.mu.Unlock()
	for notify := range s.listeners[name] {
		(*notify)(detail)
	}
}

func (s *Signals) notifyAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, listeners := range s.listeners {
		for notify := range listeners {
			(*notify)("")
		}
	}
}

func (s *Signals) receive() {
	store := s.store
	channel := store.signalChannel()
	err := store.Subscribe(store.life, Subscription{
		Channels:   []string{channel, channel + ":" + store.id},
		Subscribed: s.notifyAll,
		Message:    func(_, _, name string) { s.notify(name) },
	})
	if errors.Is(err, ErrRefused) {
		store.Log.Warn("cannot subscribe to wake-up hints, so idle workers look for jobs only every few seconds", "error", err)
	}
}

// Subscription says what to subscribe to, and whom to tell. Neither function may block.
type Subscription struct {
	Channels, Patterns []string
	// Subscribed is called each time Redis has confirmed: at first, and after every reconnect.
	Subscribed func()
	Message    func(channel, pattern, payload string)
	// Lost, if set, is called when the connection has broken or cannot be made.
	Lost func(error)
}

// Subscribe stays subscribed, on a connection of its own, until ctx ends or the
// server refuses the subscription itself.
func (s *Store) Subscribe(ctx context.Context, sub Subscription) error {
	var pause Backoff
	for {
		err := s.subscribeOnce(ctx, sub, &pause)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, ErrClosed) || hasCode(err, "NOPERM") {
			return err
		}
		if sub.Lost != nil {
			sub.Lost(err)
		}
		pause.Wait(ctx)
	}
}

func (s *Store) subscribeOnce(ctx context.Context, sub Subscription, pause *Backoff) error {
	l, err := s.connect(ctx)
	if err != nil {
		return err
	}
	conn, _ := l.solo.Dedicate()
	defer conn.Close()
	broken := conn.SetPubSubHooks(rueidis.PubSubHooks{
		OnMessage: func(m rueidis.PubSubMessage) { sub.Message(m.Channel, m.Pattern, m.Message) },
	})

	call, cancel := context.WithTimeout(ctx, s.redis.ConnWriteTimeout)
	defer cancel()
	var commands []rueidis.Completed
	if len(sub.Channels) > 0 {
		commands = append(commands, conn.B().Subscribe().Channel(sub.Channels...).Build())
	}
	if len(sub.Patterns) > 0 {
		commands = append(commands, conn.B().Psubscribe().Pattern(sub.Patterns...).Build())
	}
	for _, command := range commands {
		if err := s.observe(ctx, conn.Do(call, command).Error()); err != nil {
			return err
		}
	}
	*pause = Backoff{}
	sub.Subscribed()

	select {
	case err := <-broken:
		return s.observe(ctx, errors.Join(err, errors.New("the subscription's connection broke")))
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Broadcast publishes on a channel. It tries again only while the message surely has not gone out.
func (s *Store) Broadcast(ctx context.Context, channel string, payload []byte) error {
	if _, err := checkSize(payload, nil); err != nil {
		return err
	}
	doubt, err := patiently(ctx, s, func() (error, error) {
		_, err := s.do(ctx, func(b rueidis.Builder) rueidis.Completed {
			return b.Publish().Channel(channel).Message(rueidis.BinaryString(payload)).Build()
		})
		if err != nil && !harmless(err) {
			return err, nil
		}
		return nil, err
	})
	return cmp.Or(err, doubt)
}
