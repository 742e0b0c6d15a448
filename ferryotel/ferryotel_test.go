package ferryotel_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"testing"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/ferryotel"
	"github.com/ferryq/ferry/internal/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// traced returns a client whose spans go to the recorder.
func traced(t *testing.T, options ...ferryotel.Option) (*ferry.Client, *tracetest.SpanRecorder) {
	t.Parallel()
	recorder := tracetest.NewSpanRecorder()
	options = append(options, ferryotel.TracerProvider(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))))
	c, err := ferry.Open(t.Context(), redistest.URL(t), ferry.Prefix(redistest.Prefix(t)),
		ferry.Logger(slog.New(slog.DiscardHandler)), ferry.Use(ferryotel.Middleware(options...)))
	redistest.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c, recorder
}

func ended(t *testing.T, recorder *tracetest.SpanRecorder, want int) []sdk.ReadOnlySpan {
	t.Helper()
	spans := recorder.Ended()
	if len(spans) != want {
		t.Fatalf("got %d spans, want %d", len(spans), want)
	}
	return spans
}

func attributes(span sdk.ReadOnlySpan) map[string]string {
	all := map[string]string{}
	for _, a := range span.Attributes() {
		all[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return all
}

func succeed(context.Context, *ferry.Job[string]) error { return nil }

func TestTraceCrossesFromPushToHandler(t *testing.T) {
	c, recorder := traced(t)
	q := ferry.NewQueue[string](c, "emails")
	bag, err := baggage.Parse("tenant=acme")
	redistest.Must(t, err)
	request := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled})
	ref, err := q.Push(baggage.ContextWithBaggage(trace.ContextWithSpanContext(t.Context(), request), bag), "hello", ferry.Header("own", "kept"))
	redistest.Must(t, err)

	var inHandler trace.SpanContext
	redistest.Must(t, q.Work(t.Context(), func(ctx context.Context, job *ferry.Job[string]) error {
		inHandler = trace.SpanContextFromContext(ctx)
		if got := baggage.FromContext(ctx).String(); got != "tenant=acme" || job.Headers["own"] != "kept" {
			t.Errorf("the baggage is %q and the headers are %v", got, job.Headers)
		}
		return nil
	}, ferry.UntilEmpty()))

	spans := ended(t, recorder, 2)
	send, process := spans[0], spans[1]
	if send.Parent().SpanID() != request.SpanID() || process.Parent().SpanID() != send.SpanContext().SpanID() ||
		!inHandler.Equal(process.SpanContext()) || inHandler.TraceID() != request.TraceID() {
		t.Errorf("the request, the push and the handler are not one line of spans: %+v", tracetest.SpanStubsFromReadOnlySpans(spans))
	}
	if links := process.Links(); len(links) != 1 || links[0].SpanContext.SpanID() != send.SpanContext().SpanID() {
		t.Errorf("the links are %+v", links)
	}
	for operation, want := range map[string]struct {
		span sdk.ReadOnlySpan
		kind trace.SpanKind
	}{"send": {send, trace.SpanKindProducer}, "process": {process, trace.SpanKindConsumer}} {
		labels := map[string]string{
			"messaging.system.name": "ferry", "messaging.destination.name": "emails", "messaging.message.id": ref.ID,
			"messaging.operation.name": operation, "messaging.operation.type": operation,
		}
		if operation == "process" {
			labels["ferry.message.attempt"] = "1"
		}
		if span := want.span; span.Name() != operation+" emails" || span.SpanKind() != want.kind || !maps.Equal(attributes(span), labels) {
			t.Errorf("got the %v span %q with %v, want %v", span.SpanKind(), span.Name(), attributes(span), labels)
		}
	}
}

func TestEachAttemptTellsHowItEnded(t *testing.T) {
	c, recorder := traced(t)
	q := ferry.NewQueue[string](c, "q")
	_, err := q.Push(t.Context(), "x")
	redistest.Must(t, err)
	attempts := []struct {
		run                      func() error
		number, errorType, error string
	}{
		{func() error { return ferry.Snooze(time.Nanosecond) }, "1", "", ""},
		{func() error { return errors.New("bad \xff") }, "1", "*errors.errorString", "bad \uFFFD"},
		{func() error { panic("boom") }, "2", "panic", "panic"},
		{func() error { return ferry.Permanent(&fs.PathError{Op: "open", Path: "f", Err: fs.ErrNotExist}) }, "3", "*fs.PathError", "open f: file does not exist"},
	}
	ctx, stop := context.WithCancel(t.Context())
	runs := 0
	redistest.Must(t, q.Work(ctx, func(context.Context, *ferry.Job[string]) error {
		if runs++; runs == len(attempts) {
			stop()
		}
		return attempts[runs-1].run()
	}, ferry.Concurrency(1), ferry.Backoff(func(int) time.Duration { return 0 })))

	spans := ended(t, recorder, 1+len(attempts))
	for i, want := range attempts {
		span := spans[1+i]
		labels, status := attributes(span), span.Status()
		if labels["ferry.message.attempt"] != want.number || labels["error.type"] != want.errorType ||
			status.Description != want.error || (status.Code == codes.Error) != (want.error != "") {
			t.Errorf("run %d has %v and the status %+v", i+1, labels, status)
		}
		if span.Parent().SpanID() != spans[0].SpanContext().SpanID() {
			t.Errorf("run %d is no child of the push", i+1)
		}
	}
}

func TestBatchLinksToEachPush(t *testing.T) {
	c, recorder := traced(t)
	topic := ferry.NewTopic[string](c, "orders")
	_, err := topic.PublishMany(t.Context(), []string{"a", "b"})
	redistest.Must(t, err)
	_, err = topic.Publish(t.Context(), "c")
	redistest.Must(t, err)
	redistest.Must(t, topic.Group("billing").WorkBatch(t.Context(), 3, time.Minute,
		func(context.Context, []*ferry.Job[string]) error { return nil }, ferry.UntilEmpty()))

	spans := ended(t, recorder, 3)
	batch, labels := spans[2], attributes(spans[2])
	if labels["messaging.batch.message_count"] != "3" || labels["messaging.consumer.group.name"] != "billing" ||
		attributes(spans[0])["messaging.batch.message_count"] != "2" || batch.Parent().IsValid() || len(batch.Links()) != 3 {
		t.Fatalf("the spans are %+v", tracetest.SpanStubsFromReadOnlySpans(spans))
	}
	for i, push := range []sdk.ReadOnlySpan{spans[0], spans[0], spans[1]} {
		if batch.Links()[i].SpanContext.SpanID() != push.SpanContext().SpanID() {
			t.Errorf("link %d is not to its push", i)
		}
	}
}

func TestListValuesStayRaw(t *testing.T) {
	c, recorder := traced(t)
	list := ferry.NewList[string](c, redistest.Prefix(t))
	_, err := list.PushMany(t.Context(), []string{"popped", "worked"})
	redistest.Must(t, err)
	if value, _, err := list.TryPop(t.Context()); value != "popped" {
		t.Fatalf("popped %q, %v", value, err)
	}
	redistest.Must(t, list.Work(t.Context(), succeed, ferry.UntilEmpty()))
	if process := ended(t, recorder, 2)[1]; process.Parent().IsValid() || len(process.Links()) > 0 {
		t.Error("a raw value has carried a trace")
	}
}

func TestOwnPropagator(t *testing.T) {
	c, recorder := traced(t, ferryotel.Propagator(propagation.Baggage{}))
	q := ferry.NewQueue[string](c, "q")
	_, err := q.Push(t.Context(), "x")
	redistest.Must(t, err)
	redistest.Must(t, q.Work(t.Context(), succeed, ferry.UntilEmpty()))
	if ended(t, recorder, 2)[1].Parent().IsValid() {
		t.Error("the default propagator was used")
	}
}

func TestFailedPush(t *testing.T) {
	c, recorder := traced(t)
	if _, err := ferry.NewQueue[string](c, "bad \xff").Push(t.Context(), "x"); !errors.Is(err, ferry.ErrInvalid) {
		t.Fatalf("got %v", err)
	}
	span := ended(t, recorder, 1)[0]
	if labels := attributes(span); span.Status().Code != codes.Error || labels["error.type"] != "*ferry.PushError" || !utf8.ValidString(span.Name()+fmt.Sprint(labels)) {
		t.Errorf("got %q with %v and the status %+v", span.Name(), labels, span.Status())
	}
}
