package web_test

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/web"
)

func ExampleNew() {
	client, err := ferry.Open(context.Background(), "redis://localhost:6379")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	dashboard := web.New(client, web.Options{
		Password: os.Getenv("DASHBOARD_PASSWORD"),
		Hosts:    []string{"ops.example.com"},
	})
	http.Handle("/ferry/", http.StripPrefix("/ferry", dashboard))
	log.Print(http.ListenAndServe("127.0.0.1:8080", nil))
}
