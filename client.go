package ferry

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/ferryq/ferry/internal/bridge"
	"github.com/ferryq/ferry/internal/engine"
	"github.com/ferryq/ferry/internal/store"
)

// Client is a connection to one Redis deployment. A process needs only one.
type Client struct {
	store      *store.Store
	engine     *engine.Client
	middleware []Middleware
}

func init() {
	bridge.Store = func(client any) *store.Store { return client.(*Client).store }
}

// Open returns a client for the server at url:
//
//	redis://[user:password@]host:6379[/db]                 one server, or any node of a Cluster
//	rediss://host:6379                                     the same with TLS
//	redis://node1:6379?addr=node2:6379                     a Cluster, by several nodes
//	redis://sentinel1:26379?addr=sentinel2:26379&master_set=name
//	unix:///run/redis.sock
//
// The URL may also set dial_timeout (2s), write_timeout (4s, for a whole call),
// sentinel_username and sentinel_password.
//
// It returns what waiting cannot fix, such as a wrong password or a server that
// evicts keys. A server that is not up yet is no error, so a program may start
// before Redis; call [Client.Ping] to insist on one.
func Open(ctx context.Context, url string, options ...ClientOption) (*Client, error) {
	config := clientConfig{Options: store.Defaults()}
	for _, option := range options {
		option(&config)
	}
	s, err := store.New(url, config.Options)
	if err != nil {
		return nil, err
	}
	if err := s.Ping(ctx); store.Lasting(err) {
		s.Close()
		return nil, err
	}
	return &Client{store: s, engine: engine.NewClient(s), middleware: config.middleware}, nil
}

// Close ends the client's connections. Stop its workers first: any that still
// run have their handlers cancelled, and return [ErrClosed].
func (c *Client) Close() error {
	c.store.Close()
	return nil
}

// Ping makes one attempt to reach Redis.
func (c *Client) Ping(ctx context.Context) error { return c.store.Ping(ctx) }

// Health tells how a client's latest calls to Redis went.
type Health struct {
	// Err is why the latest call failed, or nil if it succeeded.
	Err error
	// LastSuccess is when a call last succeeded, or zero if none has. A worker
	// makes one at least every 5 seconds.
	LastSuccess time.Time
}

// Health returns at once, without a call of its own.
func (c *Client) Health() Health { return Health(c.store.Health()) }

// ClientOption configures [Open].
type ClientOption func(*clientConfig)

type clientConfig struct {
	store.Options
	middleware []Middleware
}

// Prefix starts the name of every key of Ferry's own, so that applications can
// share a server. The default is "ferry". It does not apply to the names of
// lists, streams and channels.
func Prefix(prefix string) ClientOption { return func(c *clientConfig) { c.Prefix = prefix } }

// TLS connects with the given settings, such as a private authority or a client
// certificate. By default a rediss:// URL uses the system's authorities.
func TLS(config *tls.Config) ClientOption { return func(c *clientConfig) { c.TLS = config } }

// Logger receives outages, recoveries and dead jobs, and retries at the debug
// level. The default is [slog.Default].
func Logger(logger *slog.Logger) ClientOption {
	return func(c *clientConfig) {
		if logger != nil {
			c.Logger = logger
		}
	}
}

// Credentials supplies the user name and password for each new connection, and
// again every 5 minutes, for tokens that rotate. By default they come from the URL.
func Credentials(get func(ctx context.Context) (username, password string, err error)) ClientOption {
	return func(c *clientConfig) { c.Credentials = get }
}

// Replicas makes every push wait until n replicas have it, and return
// [ErrNotReplicated] if they do not within 2 seconds. Zero never waits. By
// default a push waits for one replica wherever one is connected.
func Replicas(n int) ClientOption { return func(c *clientConfig) { c.Replicas = max(n, 0) } }

// AllowEviction accepts a server with a memory cap and an allkeys-* policy,
// which [Open] otherwise refuses because it can evict whole queues.
func AllowEviction() ClientOption { return func(c *clientConfig) { c.AllowEviction = true } }

// Use wraps every Push and every handler of the client, and each Publish to a
// [Topic] or a [Stream]. The first is outermost.
func Use(middleware ...Middleware) ClientOption {
	return func(c *clientConfig) { c.middleware = append(c.middleware, middleware...) }
}
