package cli

import (
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/web"
)

// metrics serves the given collectors beside those of the process.
func metrics(own ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(own, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// serveProbes serves a worker's /healthz and /metrics until stop is called.
// They change nothing and show no payload, so they need no login.
func serveProbes(addr string, client *ferry.Client, metrics http.Handler) (bound net.Addr, stop func() error, err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", web.Health(client))
	mux.Handle("GET /metrics", metrics)
	server := &http.Server{Handler: mux, ReadTimeout: 5 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns when stop is called
	return listener.Addr(), server.Close, nil
}
