// Package store is the only code that speaks to Redis. Every change of state is
// one script in lua/; docs/storage.md describes what they keep.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/redis/rueidis"
)

const (
	// Patience is how long a call is sent again while Redis is out of reach.
	Patience = 15 * time.Second
	// AutoReplicas waits for one replica wherever one is connected.
	AutoReplicas = -1

	callTimeout = 4 * time.Second
	// A silent connection is found within two of these and a callTimeout.
	keepAlive = 2 * time.Second
	// The most connections that pushes use at once, however many queues they go to.
	pushConnections = 32
	// The driver dials sentinels with a dialer of their own, which this value of a harmless field tells apart.
	sentinelMark = 301 * time.Millisecond
)

// Options configure a Store. The zero value is not usable: start from Defaults.
type Options struct {
	Prefix        string
	TLS           *tls.Config
	Credentials   func(context.Context) (username, password string, err error)
	Logger        *slog.Logger
	Replicas      int
	AllowEviction bool
}

// Defaults returns the options that apply when none is given.
func Defaults() Options {
	return Options{Prefix: "ferry", Logger: slog.Default(), Replicas: AutoReplicas}
}

// Store is one client's way to one Redis deployment. It connects when first used.
type Store struct {
	// Log never panics, whatever the user's handler does.
	Log *slog.Logger
	// Signals delivers the hints that scripts publish.
	Signals *Signals

	options Options
	redis   rueidis.ClientOption
	address string
	id      string
	serial  atomic.Int64
	skew    atomic.Int64
	shedAt  atomic.Int64

	life    context.Context // ends at Close
	end     context.CancelFunc
	tasks   sync.WaitGroup
	sockets sockets
	// sentinels holds the addresses at which sentinels were reached.
	sentinels sync.Map
	health    health
	pushing   chan struct{}
	parked    atomic.Pointer[line]
	lone      atomic.Pointer[lone]

	link      atomic.Pointer[link]
	mu        sync.Mutex
	dialing   *dial
	producers map[Target]*twins
}

// New checks the URL and the options. It does not connect.
func New(rawURL string, options Options) (*Store, error) {
	if options.Prefix == "" || strings.ContainsAny(options.Prefix, "{}") || !utf8.ValidString(options.Prefix) {
		return nil, fmt.Errorf("%w: the key prefix %q is empty, has braces or is not UTF-8", ErrInvalid, options.Prefix)
	}
	redis, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Log:       slog.New(panicProof{options.Logger.Handler()}),
		options:   options,
		address:   strings.Join(redis.InitAddress, ","),
		id:        randomText(10),
		pushing:   make(chan struct{}, pushConnections),
		producers: map[Target]*twins{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.Signals = &Signals{store: s, listeners: map[string]map[*func(string)]struct{}{}}
	s.health.log = s.Log.With("redis", s.address)
	s.redis = s.tune(redis)
	return s, nil
}

func parseURL(rawURL string) (rueidis.ClientOption, error) {
	// The parsers' own errors quote the URL, or parts that may be its password.
	const form = "redis://[user:password@]host:port[/db], with reserved characters in the password percent-encoded"
	parsed, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || parsed.Opaque != "" || parsed.Scheme != "unix" && strings.Contains(parsed.Path+parsed.Fragment, "@") {
		return rueidis.ClientOption{}, fmt.Errorf("%w: the Redis URL is not of the form %s", ErrInvalid, form)
	}
	option, err := rueidis.ParseURL(parsed.String())
	if err != nil {
		return option, fmt.Errorf("%w: the Redis URL is not of the form %s (%s)", ErrInvalid, form, strings.TrimPrefix(err.Error(), "redis: "))
	}
	query := parsed.Query()
	option.Sentinel.Username, option.Sentinel.Password = query.Get("sentinel_username"), query.Get("sentinel_password")
	return option, nil
}

func (s *Store) tune(o rueidis.ClientOption) rueidis.ClientOption {
	o.DisableCache, o.DisableRetry, o.PipelineMultiplex = true, true, -1
	o.ReadBufferEachConn, o.WriteBufferEachConn, o.RingScaleEachConn = 64<<10, 64<<10, 8
	// Each spare connection costs a PING every keepAlive, so all but one soon go.
	o.BlockingPoolSize, o.BlockingPoolMinSize, o.BlockingPoolCleanup = 1<<14, 1, 5*time.Second
	o.ConnWriteTimeout = cmp.Or(o.ConnWriteTimeout, callTimeout)
	o.Dialer.Timeout, o.Dialer.KeepAlive = cmp.Or(o.Dialer.Timeout, 2*time.Second), keepAlive
	o.TLSConfig = cmp.Or(s.options.TLS, o.TLSConfig)
	o.Sentinel.Dialer, o.Sentinel.TLSConfig, o.Sentinel.TopologyRefreshInterval = o.Dialer, o.TLSConfig, 5*time.Second
	o.Sentinel.Dialer.FallbackDelay = sentinelMark
	o.DialCtxFn = s.dialer(o.DialCtxFn != nil)
	if s.options.Credentials != nil {
		o.AuthCredentialsFn = s.credentials
	}
	return o
}

// credentials asks again every few minutes, as services that rotate tokens
// close a connection whose token has run out.
func (s *Store) credentials(peer rueidis.AuthCredentialsContext) (rueidis.AuthCredentials, error) {
	// The driver asks for the sentinels too, which have users of their own.
	if _, ok := s.sentinels.Load(peer.Address.String()); ok {
		return rueidis.AuthCredentials{Username: s.redis.Sentinel.Username, Password: s.redis.Sentinel.Password}, nil
	}
	ctx, cancel := context.WithTimeout(s.life, Patience)
	defer cancel()
	username, password, err := s.options.Credentials(ctx)
	if err != nil {
		return rueidis.AuthCredentials{}, unsentError{fmt.Errorf("get credentials: %w", err)}
	}
	return rueidis.AuthCredentials{Username: username, Password: password, RefreshAfter: time.Now().Add(5 * time.Minute)}, nil
}

// Close ends every connection and waits for the Store's own goroutines.
func (s *Store) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.sockets.closeAll()
	s.tasks.Wait()
	s.park(nil)
	if l := s.link.Swap(nil); l != nil {
		l.close()
	}
}

// Closed ends when Close is called.
func (s *Store) Closed() context.Context { return s.life }

// spawn runs task unless the Store is closed. Close waits for it.
func (s *Store) spawn(task func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.tasks.Go(task)
	return true
}

// Address names the server, without credentials.
func (s *Store) Address() string { return s.address }

// Skew moves Redis's clock as this Store's scripts see it. It is for tests.
func (s *Store) Skew(d time.Duration) {
	s.skew.Add(d.Milliseconds())
	s.Signals.notifyAll()
}

// Ping makes one attempt to reach the server.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.do(ctx, arbitrary("EXISTS", s.registryKey())) // a Cluster's PING may go to a replica that is down
	return err
}

// Now reads the clock of the server that holds the target.
func (s *Store) Now(ctx context.Context, t Target) (time.Time, error) {
	ms, err := patiently(ctx, s, func() (int64, error) { return asInt(s.run(ctx, nowScript, s.keys(t), "")) })
	return time.UnixMilli(ms), err
}

// do makes one attempt at one command.
func (s *Store) do(ctx context.Context, build func(rueidis.Builder) rueidis.Completed) (rueidis.RedisMessage, error) {
	l, err := s.connect(ctx)
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	return s.doOn(ctx, l.shared, build)
}

func (s *Store) doOn(ctx context.Context, client rueidis.Client, build func(rueidis.Builder) rueidis.Completed) (rueidis.RedisMessage, error) {
	call, cancel := context.WithTimeout(ctx, s.redis.ConnWriteTimeout)
	defer cancel()
	reply, err := client.Do(call, build(client.B())).ToMessage()
	if rueidis.IsRedisNil(err) {
		err = nil
	}
	return reply, s.observe(ctx, err)
}

// command sends one command that is safe to repeat, until it is answered or Patience ends.
func (s *Store) command(ctx context.Context, name, key string, args ...string) (rueidis.RedisMessage, error) {
	return patiently(ctx, s, func() (rueidis.RedisMessage, error) { return s.do(ctx, arbitrary(name, key, args...)) })
}

func arbitrary(name, key string, args ...string) func(rueidis.Builder) rueidis.Completed {
	return func(b rueidis.Builder) rueidis.Completed {
		return b.Arbitrary(strings.Fields(name)...).Keys(key).Args(args...).Build()
	}
}

// patiently repeats attempt while it fails in a way that may pass.
func patiently[T any](ctx context.Context, s *Store, attempt func() (T, error)) (T, error) {
	var pause Backoff
	for deadline := time.Now().Add(Patience); ; {
		value, err := attempt()
		if err == nil || Lasting(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return value, err
		}
		if !pause.Wait(ctx) {
			return value, errors.Join(ctx.Err(), err)
		}
		if s.life.Err() != nil {
			return value, ErrClosed
		}
	}
}

// newID returns a name that no other client, or other call in this one, has.
// It starts with the client's, which tells a script where to send hints.
func (s *Store) newID() string { return s.id + "-" + strconv.FormatInt(s.serial.Add(1), 10) }

func randomText(n int) string { return strings.ToLower(rand.Text()[:n]) }

func itoa[N ~int | ~int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// millis rounds up, so that no wait is cut short.
func millis(d time.Duration) int64 {
	return int64(d/time.Millisecond + min(1, max(0, d%time.Millisecond)))
}

func flag(b bool) string {
	if b {
		return "1"
	}
	return "0"
}

func asInt(m rueidis.RedisMessage, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return m.AsInt64()
}

// text returns a reply's string, or "" for nil.
func text(m rueidis.RedisMessage) string {
	s, _ := m.ToString()
	return s
}

// items returns a reply's elements, or none for nil.
func items(m rueidis.RedisMessage) []rueidis.RedisMessage {
	values, _ := m.ToArray()
	return values
}

func scores(m rueidis.RedisMessage) []rueidis.ZScore {
	members, _ := m.AsZScores()
	return members
}
