package ferryotel_test

import (
	"context"
	"log"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/ferryotel"
)

func ExampleMiddleware() {
	ctx := context.Background()
	c, err := ferry.Open(ctx, "redis://localhost:6379", ferry.Use(ferryotel.Middleware()))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
}
