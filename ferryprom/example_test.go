package ferryprom_test

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/ferryprom"
	"github.com/ferryq/ferry/web"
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
	http.Handle("GET /healthz", web.Health(c))
}
