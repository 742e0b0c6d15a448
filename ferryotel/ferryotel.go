// Package ferryotel carries OpenTelemetry traces from a push to its handler, with
// spans named and labelled by the messaging conventions.
package ferryotel

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/telemetry"
)

// Option configures [Middleware].
type Option func(*tracing)

// TracerProvider makes the spans. The default is the global one.
func TracerProvider(provider trace.TracerProvider) Option {
	return func(t *tracing) { t.provider = provider }
}

// Propagator writes and reads a job's headers. The default is W3C trace context
// and baggage, not the global propagator, which does nothing unless it is set.
func Propagator(propagator propagation.TextMapPropagator) Option {
	return func(t *tracing) { t.propagator = propagator }
}

type tracing struct {
	provider   trace.TracerProvider
	propagator propagation.TextMapPropagator
	tracer     trace.Tracer
}

// Middleware makes a "send" span for each push and a "process" span for each attempt.
// The span of one job is a child of its push and links to it; that of a batch
// links to the push of each job. Give it to [ferry.Use] in producers and workers.
//
// A list's values and a stream's entries have no headers, so their traces start at the handler.
func Middleware(options ...Option) ferry.Middleware {
	t := &tracing{
		provider:   otel.GetTracerProvider(),
		propagator: propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}),
	}
	for _, option := range options {
		option(t)
	}
	t.tracer = t.provider.Tracer("github.com/ferryq/ferry/ferryotel", trace.WithSchemaURL(semconv.SchemaURL))
	return t.around
}

func (t *tracing) around(ctx context.Context, call *ferry.Call, next func(context.Context) error) error {
	start := t.process
	if call.Push {
		start = t.send
	}
	ctx, span := start(ctx, call)
	defer span.End()
	if len(call.Jobs) > 1 {
		span.SetAttributes(semconv.MessagingBatchMessageCount(len(call.Jobs)))
	}

	var err error = panicked{} // unless next returns
	defer func() {
		if len(call.Jobs) == 1 && call.Jobs[0].ID != "" { // a push has its ID only now
			span.SetAttributes(semconv.MessagingMessageID(call.Jobs[0].ID))
		}
		if telemetry.Result(err) == "error" {
			span.SetAttributes(semconv.ErrorType(telemetry.Cause(err)))
			span.SetStatus(codes.Error, telemetry.Text(err.Error()))
		}
	}()
	err = next(ctx)
	return err
}

type panicked struct{}

func (panicked) Error() string     { return "panic" }
func (panicked) ErrorType() string { return "panic" }

func (t *tracing) send(ctx context.Context, call *ferry.Call) (context.Context, trace.Span) {
	ctx, span := t.tracer.Start(ctx, "send "+telemetry.Text(call.Name), trace.WithSpanKind(trace.SpanKindProducer),
		describe(call, "send", semconv.MessagingOperationTypeSend))
	t.propagator.Inject(ctx, propagation.MapCarrier(call.Headers))
	return ctx, span
}

func (t *tracing) process(ctx context.Context, call *ferry.Call) (context.Context, trace.Span) {
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer), describe(call, "process", semconv.MessagingOperationTypeProcess)}
	for _, job := range call.Jobs {
		pushed := t.propagator.Extract(context.Background(), propagation.MapCarrier(job.Headers))
		if link := trace.LinkFromContext(pushed, semconv.MessagingMessageID(job.ID)); link.SpanContext.IsValid() {
			options = append(options, trace.WithLinks(link))
		}
	}
	if len(call.Jobs) == 1 {
		ctx = t.propagator.Extract(ctx, propagation.MapCarrier(call.Jobs[0].Headers))
		options = append(options, trace.WithAttributes(attribute.Int("ferry.message.attempt", call.Jobs[0].Attempt)))
	}
	return t.tracer.Start(ctx, "process "+call.Name, options...)
}

func describe(call *ferry.Call, operation string, operationType attribute.KeyValue) trace.SpanStartOption {
	attributes := []attribute.KeyValue{
		semconv.MessagingSystemNameKey.String("ferry"), semconv.MessagingOperationName(operation), operationType,
		semconv.MessagingDestinationName(telemetry.Text(call.Name)),
	}
	if call.Group != "" {
		attributes = append(attributes, semconv.MessagingConsumerGroupName(call.Group))
	}
	return trace.WithAttributes(attributes...)
}
