package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferryq/ferry"
)

// jobFlags are the options that a push, a publish and a schedule share.
type jobFlags struct {
	key, unique, rateKey string
	priority             int
	expire, keep         time.Duration
	headers              []ferry.JobOption
}

func (f *jobFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.key, "key", "", "run the jobs with this `KEY` one at a time, in order")
	flags.StringVar(&f.unique, "unique", "", "skip the job while another with this `VALUE` is unfinished")
	flags.StringVar(&f.rateKey, "rate-key", "", "count the job against the rate of this `KEY`, such as a host")
	parsed(flags, &f.priority, strconv.Atoi, "priority", "", "start before ready jobs with a lower `N`, from -1000 to 1000")
	parsed(flags, &f.expire, parseSpan, "expire", "", "drop the job unless it starts within `D`")
	parsed(flags, &f.keep, parseSpan, "keep", "", "keep the job's status and result for `D` after it ends")
	parsed(flags, &f.headers, f.addHeader, "header", "", "add the header `NAME=VALUE`; may be repeated")
}

func (f *jobFlags) addHeader(text string) ([]ferry.JobOption, error) {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return nil, errors.New("want NAME=VALUE")
	}
	return append(f.headers, ferry.Header(name, value)), nil
}

// options has only what was asked for, since a job without options takes the fast path.
func (f *jobFlags) options() []ferry.JobOption {
	return slices.Concat(f.headers,
		given(f.key, ferry.Key), given(f.unique, ferry.Unique), given(f.rateKey, ferry.RateKey),
		given(f.priority, ferry.Priority), given(f.expire, ferry.Expire), given(f.keep, ferry.Keep))
}

// given returns the option for a flag, unless the flag has its zero value.
func given[V comparable, O any](value V, option func(V) O) []O {
	if value == *new(V) {
		return nil
	}
	return []O{option(value)}
}

// as converts options to an interface that they all have.
func as[I, O any](options []O) []I {
	converted := make([]I, len(options))
	for i, option := range options {
		converted[i] = any(option).(I)
	}
	return converted
}

// pushFlags are the options of a push or a publish.
type pushFlags struct {
	jobFlags
	delay, uniqueFor, debounce time.Duration
	at, uniqueUntil            time.Time
}

func (f *pushFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.jobFlags.bind(flags)
	parsed(flags, &f.delay, parseDuration, "delay", "", "run no sooner than `D` from now")
	parsed(flags, &f.at, parseTime, "at", "", "run no sooner than `TIME`")
	parsed(flags, &f.uniqueFor, parseSpan, "unique-for", "", "hold the unique value for `D`, whatever becomes of the job")
	parsed(flags, &f.uniqueUntil, parseTime, "unique-until", "", "hold the --unique value until `TIME`")
	parsed(flags, &f.debounce, parseSpan, "debounce", "", "wait `D`, and replace the unstarted job with the same --unique value")
	cmd.MarkFlagsMutuallyExclusive("delay", "at", "debounce")
	cmd.MarkFlagsMutuallyExclusive("unique-for", "unique-until", "debounce")
}

// options takes uniqueField for whether a rule gives each job its unique value.
func (f *pushFlags) options(uniqueField bool) ([]ferry.PushOption, error) {
	options := slices.Concat(as[ferry.PushOption](f.jobFlags.options()), given(f.delay, ferry.After), given(f.at, ferry.At))
	var window ferry.PushOption
	switch {
	case f.debounce > 0:
		window = ferry.Debounce(f.unique, f.debounce)
	case !f.uniqueUntil.IsZero():
		window = ferry.UniqueUntil(f.unique, f.uniqueUntil)
	case f.uniqueFor > 0 && !uniqueField:
		window = ferry.UniqueFor(f.unique, f.uniqueFor)
	default:
		return options, nil
	}
	if f.unique == "" {
		return nil, usage("--unique-for, --unique-until and --debounce need --unique VALUE")
	}
	return append(options, window), nil
}

// fieldFlags name the fields of a payload that give a job its keys.
type fieldFlags struct{ key, unique, rateKey string }

func (f *fieldFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.key, "key-field", "", "take each job's key from this top-level JSON `FIELD`")
	flags.StringVar(&f.unique, "unique-field", "", "take each job's unique value from this `FIELD`")
	flags.StringVar(&f.rateKey, "rate-key-field", "", "take each job's rate key from this `FIELD`")
}

// check refuses a payload that lacks one of the fields.
func (f *fieldFlags) check(payload []byte) error {
	for _, name := range []string{f.key, f.unique, f.rateKey} {
		if name != "" && jsonField(payload, name) == "" {
			return fmt.Errorf("it is not a JSON object with a value for the field %q", name)
		}
	}
	return nil
}

func rules[T any](f fieldFlags, window time.Duration, field func(T, string) string) []ferry.Rule[T] {
	by := func(name string) func(T) string { return func(value T) string { return field(value, name) } }
	return slices.Concat(
		given(f.key, ferry.KeyField[T]),
		given(f.unique, func(name string) ferry.Rule[T] { return ferry.UniqueByFor(by(name), window) }),
		given(f.rateKey, func(name string) ferry.Rule[T] { return ferry.RateBy(by(name)) }))
}

// jsonField returns a string's content, any other value's exact text, or "" if there is none.
func jsonField(payload []byte, name string) string {
	var object map[string]json.RawMessage
	if !utf8.Valid(payload) || json.Unmarshal(bytes.TrimPrefix(payload, []byte("\uFEFF")), &object) != nil {
		return ""
	}
	var text string
	if json.Unmarshal(object[name], &text) != nil {
		return string(object[name])
	}
	return text
}

// exact passes payloads through without the copy that the default codec makes.
var exact = ferry.Codec(keepBytes, keepBytes)

func keepBytes(payload []byte) ([]byte, error) { return payload, nil }

func newList(c *ferry.Client, key string, rpush bool, rules []ferry.Rule[[]byte]) *ferry.List[[]byte] {
	options := append(as[ferry.ListOption[[]byte]](rules), exact)
	if rpush {
		options = append(options, ferry.RPush[[]byte]())
	}
	return ferry.NewList(c, key, options...)
}

func queueOptions(rules []ferry.Rule[[]byte]) []ferry.QueueOption[[]byte] {
	return append(as[ferry.QueueOption[[]byte]](rules), exact)
}
