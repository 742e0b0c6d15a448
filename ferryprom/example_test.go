package ferryprom_test

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/ferryprom"
)

func Example() {
	ctx := context.Background()
	timings := ferryprom.NewTimings()
	c, err := ferry.Open(ctx, "redis://localhost:6379", ferry.Use(timings.Middleware))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	prometheus.MustRegister(timings, ferryprom.NewCollector(c))
	http.Handle("GET /metrics", promhttp.Handler())

	http.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if health := admin.New(c).Health(r.Context()); !health.OK {
			http.Error(w, health.Error, http.StatusServiceUnavailable)
		}
	})
}
