package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/ferryq/ferry/internal/safetext"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// animated reports whether a stream takes colours and redrawn lines.
func animated(stream any) bool {
	_, modern := os.LookupEnv("WT_SESSION") // the older Windows console prints the escapes
	return isTerminal(stream) && os.Getenv("TERM") != "dumb" && os.Getenv("NO_COLOR") == "" && (runtime.GOOS != "windows" || modern)
}

// printData writes a user's bytes and then end: exactly for a program, and as whole lines of text for a terminal.
func (a *app) printData(data []byte, end string) error {
	text := string(data) + end
	if isTerminal(a.stdout) && text != "" {
		text = safetext.Block(strings.TrimSuffix(text, "\n")) + "\n"
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// asText passes bytes on exactly to a program, and as text to a terminal.
func asText(out io.Writer) io.Writer {
	if !isTerminal(out) {
		return out
	}
	return writerFunc(func(p []byte) (int, error) {
		_, err := io.WriteString(out, safetext.Block(string(p)))
		return len(p), err
	})
}

// jsonLine encodes a value whose type always can be.
func jsonLine(value any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return line.Bytes()
}

func (a *app) printJSON(value any) error {
	_, err := a.stdout.Write(safetext.JSON(jsonLine(value)))
	return err
}

// say writes one line of a command's answer.
func (a *app) say(format string, args ...any) error {
	_, err := fmt.Fprintln(a.stdout, safetext.Line(fmt.Sprintf(format, args...)))
	return err
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(n), 10) + " " + noun
}

// rough gives a duration to the precision that people read.
func rough(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d.Round(time.Second) < time.Hour:
		return d.Round(time.Second).String()
	case d < 2*day:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	d = d.Round(time.Hour)
	return fmt.Sprint(int64(d/day), "d", when(d%day > 0, fmt.Sprintf("%dh", d%day/time.Hour)))
}

// relative says how long ago t was, or how soon it is.
func relative(t time.Time) string {
	switch d := time.Until(t); {
	case t.IsZero():
		return ""
	case d > 0:
		return "in " + rough(d)
	default:
		return rough(-d) + " ago"
	}
}
