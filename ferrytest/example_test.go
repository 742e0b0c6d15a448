package ferrytest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/ferrytest"
)

type Email struct{ To string }

func signUp(ctx context.Context, emails *ferry.Queue[Email], address string) error {
	_, err := emails.Push(ctx, Email{To: address}, ferry.After(time.Hour))
	return err
}

func send(_ context.Context, job *ferry.Job[Email]) error {
	if job.Data.To == "" {
		return ferry.Permanent(errors.New("no address"))
	}
	return nil
}

func TestSignUp(t *testing.T) {
	c := ferrytest.New(t)
	emails := ferry.NewQueue[Email](c, "emails")

	if err := signUp(t.Context(), emails, "ada@example.com"); err != nil {
		t.Fatal(err)
	}
	if got := ferrytest.Pushed(t, emails); !slices.Equal(got, []Email{{To: "ada@example.com"}}) {
		t.Fatalf("pushed %v", got)
	}

	ferrytest.Advance(c, time.Hour)
	ferrytest.Drain(t, emails.Work, send)

	if left := ferrytest.Jobs(t, emails, ferry.Delayed, ferry.Dead); len(left) > 0 {
		t.Fatalf("not sent: %+v", left)
	}
}

func TestSend(t *testing.T) {
	job := &ferry.Job[Email]{Data: Email{To: ""}, Attempt: 1}
	if err := send(t.Context(), job); err == nil {
		t.Fatal("an empty address was accepted")
	}
}
