package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

const maxMessages = 10_000

// A messageReader takes the messages from a request, and says whether they came as a list.
type messageReader func(*params, admin.Kind) (messages []admin.Message, many bool)

func (a *api) push(kinds []admin.Kind, read messageReader) endpoint {
	return func(p *params) action {
		t := p.targetOf(kinds)
		messages, many := read(p, t.Kind)
		push := func(ctx context.Context, t admin.Target) (any, error) {
			refs, err := a.admin.PushOnce(ctx, t, p.request.Header.Get("Idempotency-Key"), messages...)
			switch {
			case err != nil:
				failure := explain(err)
				failure.Stored = refs
				return nil, failure
			case many:
				return refs, nil
			}
			return refs[0], nil
		}
		if kinds[0] == admin.Queue {
			return a.onAny(p, t, push)
		}
		return func(ctx context.Context) (any, error) { return push(ctx, t) }
	}
}

// oneMessage has the body for its payload, byte for byte, and its options in the query.
func oneMessage(p *params, kind admin.Kind) ([]admin.Message, bool) {
	messages := []admin.Message{p.jobOptions()}
	m := &messages[0]
	m.Delay, m.At = p.duration("delay"), p.time("at")
	m.UniqueFor, m.UniqueUntil, m.Debounce = p.duration("unique_for"), p.time("unique_until"), p.flag("debounce")
	if body := p.body(); kind != admin.Stream {
		m.Payload = admin.Text(body)
	} else if err := json.Unmarshal(withoutBOM(body), &m.Fields); err != nil {
		p.fail("a stream's entry must be a JSON object of strings: %v", err)
	}
	return messages, false
}

// jobOptions reads the options that a push shares with a schedule.
func (p *params) jobOptions() admin.Message {
	m := admin.Message{
		Key: p.text("key"), RateKey: p.text("rate_key"), Priority: p.number("priority"),
		Unique: p.text("unique"), Expire: p.duration("expire"), Keep: p.duration("keep"),
	}
	for _, header := range p.list("header") {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			p.fail("the header %.40q is not NAME=VALUE", header)
		}
		if m.Headers == nil {
			m.Headers = admin.Fields{}
		}
		m.Headers[name] = value
	}
	return m
}

func manyMessages(p *params, _ admin.Kind) ([]admin.Message, bool) {
	messages, err := decodeMessages(withoutBOM(p.body()))
	if err != nil {
		p.fail("%v", err)
	}
	return messages, true
}

// decodeMessages reads one at a time, to name a bad one and to stop at the limit.
func decodeMessages(body []byte) (messages []admin.Message, err error) {
	if !utf8.Valid(body) { // the decoder would change a key's bytes in silence
		return nil, errors.New(`the body is not UTF-8; give other bytes as {"base64": "..."}`)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if start, _ := decoder.Token(); start != json.Delim('[') {
		return nil, errors.New(`the body must be a JSON array, such as [{"payload": "one"}]`)
	}
	for decoder.More() {
		if len(messages) == maxMessages {
			return nil, fmt.Errorf("a request may have up to %d messages", maxMessages)
		}
		m, err := decodeMessage(decoder)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", len(messages)+1, err)
		}
		messages = append(messages, m)
	}
	if string(bytes.TrimSpace(body[decoder.InputOffset():])) != "]" {
		return nil, errors.New("the body must end with its array's closing bracket")
	}
	return messages, nil
}

// message is one of many, as it is sent.
type message struct {
	admin.Message
	Payload *admin.Text `json:"payload"`
	// JSON spares the caller encoding a payload twice.
	JSON json.RawMessage `json:"json"`
}

func decodeMessage(decoder *json.Decoder) (admin.Message, error) {
	var m message
	err := decoder.Decode(&m)
	switch {
	case err != nil:
	case m.Payload != nil && m.JSON == nil:
		m.Message.Payload = *m.Payload
	case m.Payload == nil && (m.JSON != nil || m.Fields != nil):
		m.Message.Payload = admin.Text(m.JSON)
	default:
		err = errors.New("give one of payload, json and fields")
	}
	return m.Message, err
}

func withoutBOM(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\uFEFF")) }

func (a *api) broadcast(p *params) action {
	channel, payload := p.required("channel"), p.body()
	return func(ctx context.Context) (any, error) {
		return struct{}{}, ferry.NewChannel[[]byte](a.client, channel).Publish(ctx, payload)
	}
}

func (a *api) setSchedule(p *params) action {
	t := p.targetOf(pushKinds)
	sc := admin.Schedule{
		Name: p.required("schedule"), Every: p.duration("every"), Cron: p.text("cron"), Zone: p.text("zone"),
		Overlap: p.flag("overlap"), Job: p.jobOptions(),
	}
	sc.Job.Payload = admin.Text(p.body())
	return a.onAny(p, t, func(ctx context.Context, t admin.Target) (any, error) {
		sc.Target = t
		return struct{}{}, a.admin.SetSchedule(ctx, sc)
	})
}
