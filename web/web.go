// Package web serves Ferry's dashboard and HTTP API as one [http.Handler].
//
// [Serve] runs it on an address of its own. [New] returns it for your own
// server, under any path:
//
//	mux.Handle("/ferry/", http.StripPrefix("/ferry", web.New(client, web.Options{})))
//
// The API is under api/v1, and api/v1/openapi.yaml describes it.
package web

import (
	"fmt"
	"net/http"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

// Options configure the handler. The zero value serves this machine alone, with no login.
type Options struct {
	// ReadOnly refuses every change, pushes included.
	ReadOnly bool
	// Token and Password each admit whoever has them, as "Authorization: Bearer"
	// or as the password of HTTP Basic with any user name. With neither, only
	// requests that arrive on a loopback address are served.
	Token, Password string
	// OwnLogin says that your server checks who calls before it calls this
	// handler, which then needs no Token or Password on any address.
	OwnLogin bool
	// Hosts are the names that the server is reached by, besides localhost and
	// IP addresses; "*" is any. Other names are refused, which stops DNS rebinding.
	Hosts []string
	// Metrics, if set, is served at /metrics, behind the login.
	Metrics http.Handler
}

// New returns the dashboard, the API, /healthz and /metrics. Its links are
// relative, so it works behind [http.StripPrefix] or a proxy at any path.
func New(client *ferry.Client, options Options) http.Handler {
	mux := http.NewServeMux()
	if options.Metrics != nil {
		mux.Handle("GET /metrics", options.Metrics)
	}
	newDashboard(client, options).route(mux)
	(&api{client, admin.New(client)}).route(mux)
	return newGuard(options, Health(client), mux)
}

// Health answers 200 while [admin.Admin.Health] is good, and 503 while it is
// not. The answer has no detail, so it needs no login.
func Health(client *ferry.Client) http.Handler {
	a := admin.New(client)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.Health(r.Context()).OK {
			http.Error(w, "cannot reach Redis", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}
