package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferryq/ferry"
)

const defaultURL = "redis://localhost:6379"

// connection is the flags that every command has. The environment is read
// late, not given as their defaults, so that help never prints a password.
type connection struct {
	url, prefix, passwordCommand string
	ca, certificate, key         string
	replicas                     int
	allowEviction, logJSON       bool
	level                        slog.Level
}

func (c *connection) bind(flags *pflag.FlagSet) {
	flags.StringVar(&c.url, "url", "", "the `URL` of Redis (default $FERRY_URL, or "+defaultURL+")")
	flags.StringVar(&c.prefix, "prefix", "", "start Ferry's keys with `PREFIX` (default $FERRY_PREFIX, or ferry)")
	flags.StringVar(&c.passwordCommand, "password-command", "", "a shell `COMMAND` that prints the password (default $FERRY_PASSWORD_COMMAND)")
	flags.StringVar(&c.ca, "tls-ca", "", "trust the authorities in this PEM `FILE` (default $FERRY_TLS_CA)")
	flags.StringVar(&c.certificate, "tls-cert", "", "show the client certificate in this PEM `FILE` (default $FERRY_TLS_CERT)")
	flags.StringVar(&c.key, "tls-key", "", "the PEM `FILE` with the key of --tls-cert (default $FERRY_TLS_KEY)")
	flags.BoolVar(&c.allowEviction, "allow-eviction", false, "accept a server that may evict whole queues")
	c.replicas = -1
}

func (c *connection) bindReplicas(flags *pflag.FlagSet) {
	parsed(flags, &c.replicas, parseCount, "replicas", "", "have each push wait for `N` replicas (default 1 wherever one is connected)")
}

func (c *connection) bindLog(flags *pflag.FlagSet) {
	flags.BoolVar(&c.logJSON, "log-json", false, "write the log as JSON")
}

func (c *connection) address() string {
	return strings.TrimSpace(cmp.Or(c.url, os.Getenv("FERRY_URL"), defaultURL))
}

func (c *connection) keyPrefix() string { return cmp.Or(c.prefix, os.Getenv("FERRY_PREFIX"), "ferry") }

// environment passes the flags that were given on to a program that runs ferry
// in its turn. It adds no password, as the program may print its environment.
func (c *connection) environment() []string {
	env := os.Environ()
	for name, value := range map[string]string{
		"FERRY_URL": when(c.url != "", c.withoutPassword().String()), "FERRY_PREFIX": c.prefix, "FERRY_PASSWORD_COMMAND": c.passwordCommand,
		"FERRY_TLS_CA": c.ca, "FERRY_TLS_CERT": c.certificate, "FERRY_TLS_KEY": c.key,
	} {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// open returns a client whether or not Redis is up.
func (a *app) open(ctx context.Context, more ...ferry.ClientOption) (*ferry.Client, error) {
	c := &a.connection
	options := append(more, ferry.Prefix(c.keyPrefix()), ferry.Logger(a.logger()))
	if c.allowEviction {
		options = append(options, ferry.AllowEviction())
	}
	if c.replicas >= 0 {
		options = append(options, ferry.Replicas(c.replicas))
	}
	if command := cmp.Or(c.passwordCommand, os.Getenv("FERRY_PASSWORD_COMMAND")); command != "" {
		options = append(options, ferry.Credentials(c.credentials(command)))
	}
	config, err := c.tls()
	if err != nil {
		return nil, err
	}
	client, err := ferry.Open(ctx, c.address(), append(options, ferry.TLS(config))...)
	if err != nil {
		return nil, err
	}
	a.clients = append(a.clients, client)
	// Waiting would not mend a command that has never worked.
	if failure, ok := errors.AsType[passwordError](client.Health().Err); ok {
		return nil, failure
	}
	return client, nil
}

// connect returns a client that has reached Redis. A server that answers that it
// is loading or failing over will do, since calls wait for that to pass.
func (a *app) connect(ctx context.Context, more ...ferry.ClientOption) (*ferry.Client, error) {
	client, err := a.open(ctx, more...)
	if err != nil {
		return nil, err
	}
	if err := client.Health().Err; errors.Is(err, ferry.ErrUnreachable) {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return client, ctx.Err()
}

func (a *app) logger() *slog.Logger {
	// Both handlers quote control characters.
	options := &slog.HandlerOptions{Level: a.connection.level}
	if a.connection.logJSON {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

func (c *connection) tls() (*tls.Config, error) {
	ca, certificate := cmp.Or(c.ca, os.Getenv("FERRY_TLS_CA")), cmp.Or(c.certificate, os.Getenv("FERRY_TLS_CERT"))
	if ca == "" && certificate == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, usage("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usage("--tls-ca: %s has no certificate in PEM", ca)
		}
	}
	if certificate != "" {
		pair, err := tls.LoadX509KeyPair(certificate, cmp.Or(c.key, os.Getenv("FERRY_TLS_KEY"), certificate))
		if err != nil {
			return nil, usage("--tls-cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

type passwordError struct{ cause error }

func (e passwordError) Error() string { return "the password command failed: " + e.cause.Error() }

// credentials takes the user's name from the URL, and the password from a command.
func (c *connection) credentials(command string) func(context.Context) (string, string, error) {
	shell := []string{"sh", "-c"}
	if runtime.GOOS == "windows" {
		shell = []string{"cmd", "/C"}
	}
	// One client makes several connections at once, and a cloud's token command is slow.
	const reuse = 10 * time.Second
	var (
		mu       sync.Mutex
		password string
		fetched  time.Time
	)
	return func(ctx context.Context) (string, string, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(fetched) > reuse {
			cmd := exec.CommandContext(ctx, shell[0], shell[1], command)
			cmd.WaitDelay = time.Second
			output, err := cmd.Output()
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
				err = fmt.Errorf("%w: %.300s", err, bytes.TrimSpace(exit.Stderr))
			}
			if password = strings.Trim(string(output), "\uFEFF\r\n"); err == nil && password == "" {
				err = errors.New("it printed nothing")
			}
			if err != nil {
				return "", "", passwordError{err}
			}
			fetched = time.Now()
		}
		return c.withoutPassword().User.Username(), password, nil
	}
}

// withoutPassword is the URL as others may see it. It is for a URL that the library has accepted.
func (c *connection) withoutPassword() *url.URL {
	u, err := url.Parse(c.address())
	if err != nil {
		return &url.URL{}
	}
	if name := u.User.Username(); name != "" {
		u.User = url.User(name)
	} else {
		u.User = nil
	}
	if query := u.Query(); query.Has("sentinel_password") {
		query.Del("sentinel_password")
		u.RawQuery = query.Encode()
	}
	return u
}
