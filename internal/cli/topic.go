package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
)

func (a *app) publish() *cobra.Command {
	var (
		in     input
		flags  pushFlags
		stream string
	)
	cmd := &cobra.Command{
		Use:   "publish TOPIC [PAYLOAD...]",
		Short: "Add messages to a topic or a stream",
		Long: `Add one message for each PAYLOAD or, with none, for each line of stdin, and print
one ID a line. Every group of the topic gets every message; options take effect
in each group apart. For a stream, a payload is a JSON object of the entry's fields.`,
		Example: `  ferry publish orders '{"id":17}'
  ferry publish --stream events '{"user":"ada","action":"login"}'`,
		ValidArgsFunction: a.completeName,
		RunE: a.run(func(ctx context.Context, args []string) error {
			name, args, err := named(stream, args, "TOPIC or --stream KEY")
			if err != nil {
				return err
			}
			options, err := flags.options(false)
			if err != nil {
				return err
			} else if stream != "" && len(options) > 0 {
				return usage("a stream's entry has only fields, so it takes no options of a job")
			}
			if err := in.open(a, args); err != nil {
				return err
			}
			client, err := a.connect(ctx)
			if err != nil {
				return err
			}
			if stream != "" {
				return entryFeed(ferry.NewStream[json.RawMessage](client, name)).run(ctx, a, &in)
			}
			f := feed{send: with(ferry.NewTopic(client, name, exact).PublishMany, options)}
			return f.run(ctx, a, &in)
		}),
	}
	flags.bind(cmd)
	in.bind(cmd)
	a.connection.bindReplicas(cmd.Flags())
	cmd.Flags().StringVar(&stream, "stream", "", "add entries to the Redis stream at `KEY`, in place of TOPIC")
	return cmd
}

func entryFeed(stream *ferry.Stream[json.RawMessage]) *feed {
	return &feed{
		check: func(payload []byte) error {
			var fields map[string]*json.RawMessage
			if utf8.Valid(payload) && json.Unmarshal(payload, &fields) == nil {
				for _, value := range fields {
					if value != nil {
						return nil
					}
				}
			}
			return errors.New(`a stream's entry must be a JSON object with at least one field, such as {"user":"ada"}`)
		},
		send: func(ctx context.Context, payloads [][]byte) ([]ferry.Ref, error) {
			entries := make([]json.RawMessage, len(payloads))
			for i, payload := range payloads {
				entries[i] = payload
			}
			return stream.PublishMany(ctx, entries)
		},
	}
}

// fields is a stream's entry.
type fields = map[string]string

// entryJSON returns an entry as one JSON object of strings.
func entryJSON(entry fields) ([]byte, error) {
	for name, value := range entry {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the field %q is not UTF-8, so JSON cannot hold it", name)
		}
	}
	return bytes.TrimSuffix(jsonLine(entry), []byte("\n")), nil
}

type tailCommand struct {
	*app
	stream         string
	from           position
	count          int
	noFollow, json bool
}

func (a *app) tail() *cobra.Command {
	t := &tailCommand{app: a}
	cmd := &cobra.Command{
		Use:   "tail TOPIC",
		Short: "Print the messages of a topic or a stream",
		Long:  "Print one message a line as they are published. It belongs to no group, and takes nothing from any.",
		Example: `  ferry tail orders
  ferry tail orders --from 10m --json
  ferry tail --stream events --no-follow | wc -l`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeName,
		RunE:              a.run(t.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&t.stream, "stream", "", "read the Redis stream at `KEY`, in place of TOPIC")
	parsed(flags, &t.from, parsePosition, "from", "", "start at `POSITION`: "+positionHelp+" (default latest; oldest with --no-follow)")
	parsed(flags, &t.count, parsePositive, "count", "", "stop after `N` messages")
	flags.BoolVar(&t.noFollow, "no-follow", false, "stop at the latest message")
	flags.BoolVar(&t.json, "json", false, "print a JSON object a line, with the ID, the time and the headers")
	return cmd
}

func (t *tailCommand) run(ctx context.Context, args []string) error {
	name, rest, err := named(t.stream, args, "TOPIC or --stream KEY")
	if err != nil {
		return err
	} else if len(rest) > 0 {
		return usage("name a TOPIC or --stream KEY, not both")
	}
	client, err := t.connect(ctx)
	if err != nil {
		return err
	}
	if t.stream != "" {
		return printEntries(ctx, t, ferry.NewStream[fields](client, name), entryJSON)
	}
	return printEntries(ctx, t, ferry.NewTopic(client, name, exact), keepBytes)
}

type entryReader[T any] interface {
	Read(ctx context.Context, from, to ferry.Position) iter.Seq2[ferry.Entry[T], error]
	Follow(ctx context.Context, from ferry.Position) iter.Seq2[ferry.Entry[T], error]
}

func printEntries[T any](ctx context.Context, t *tailCommand, log entryReader[T], encode func(T) ([]byte, error)) error {
	var entries iter.Seq2[ferry.Entry[T], error]
	if t.noFollow {
		entries = log.Read(ctx, cmp.Or(t.from, oldest).Position, ferry.Latest)
	} else {
		entries = log.Follow(ctx, cmp.Or(t.from, latest).Position)
	}
	printed := 0
	for entry, err := range entries {
		var payload []byte
		if err == nil {
			payload, err = encode(entry.Data)
		}
		switch {
		case ctx.Err() != nil && !t.noFollow:
			return nil
		case errors.Is(err, ferry.ErrGap):
			t.note("%v", err)
			continue
		case err != nil && entry.ID != "":
			t.note("entry %s is left out: %v", entry.ID, err)
			continue
		case err != nil:
			return err
		}
		if err := t.printMessage(message{ID: entry.ID, Time: entry.Time, Headers: entry.Headers}, payload, t.json); err != nil {
			return err
		}
		if printed++; printed == t.count {
			break
		}
	}
	return nil
}

// message is what --json prints for an entry, or for a message of a channel.
type message struct {
	ID      string       `json:"id,omitempty"`
	Time    time.Time    `json:"time,omitzero"`
	Channel string       `json:"channel,omitempty"`
	Headers admin.Fields `json:"headers,omitempty"`
	Payload admin.Text   `json:"payload"`
}

func (a *app) printMessage(m message, payload []byte, asJSON bool) error {
	if !asJSON {
		return a.printData(payload, "\n")
	}
	m.Payload = admin.Text(payload)
	return a.printJSON(m)
}
