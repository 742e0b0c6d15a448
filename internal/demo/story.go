package demo

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/ferryq/ferry/internal/safetext"
)

// style is an ANSI rendition.
type style string

const (
	plain   style = "0"
	strong  style = "1"
	faint   style = "2"
	bad     style = "31"
	good    style = "32"
	warning style = "33"
)

// story writes what the user reads.
type story struct {
	out      io.Writer
	terminal bool
	began    time.Time

	mu       sync.Mutex
	told     map[string]bool
	statuses int
}

func newStory(out io.Writer, terminal bool) *story {
	return &story{out: out, terminal: terminal, began: time.Now(), told: map[string]bool{}}
}

func (s *story) paint(style style, text string) string {
	if !s.terminal {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// printf first rubs out the status line, if there is one.
func (s *story) printf(format string, args ...any) {
	if s.terminal {
		format = "\r\x1b[K" + format
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.out, format, args...)
}

func (s *story) begin(server server, dashboard string, limit time.Duration) {
	ending := "Ctrl-C ends it"
	if limit > 0 {
		ending = "It ends in " + limit.String()
	}
	s.printf(`%s: a small shop's background work. %s.

  Dashboard  %s
  Server     %s
             Its data is thrown away at the end.

  Join in from another terminal:
    export FERRY_URL=%s
    ferry push emails '{"to":"you@example.com"}'
    ferry stats --watch

`, s.paint(strong, "Ferry demo"), ending, s.paint(strong, dashboard), server.name, server.url)
}

func (s *story) tell(style style, place, format string, args ...any) {
	s.printf("%s  %-8s  %s\n", s.clock(), place, s.paint(style, safetext.Line(fmt.Sprintf(format, args...))))
}

// once tells only the first event of a kind.
func (s *story) once(style style, place, format string, args ...any) {
	s.mu.Lock()
	told := s.told[format]
	s.told[format] = true
	s.mu.Unlock()
	if !told {
		s.tell(style, place, format, args...)
	}
}

func (s *story) clock() string {
	return s.paint(faint, fmt.Sprintf("%5.1fs", time.Since(s.began).Seconds()))
}

// status is called once a second. A log gets every tenth.
func (s *story) status(summary string) {
	if s.statuses++; s.terminal {
		s.printf("%s  %s", s.clock(), s.paint(faint, summary))
	} else if s.statuses%10 == 0 {
		s.printf("%s  %s\n", s.clock(), summary)
	}
}

func (s *story) end(accounts []account, verdict error) error {
	const row = "  %-16s %7v %7v %8v %5v %8v\n"
	s.printf("\n"+row, "", "pushed", "done", "waiting", "dead", "missing")
	total := 0
	for _, a := range accounts {
		s.printf(row, a.place, a.pushed, a.done, a.waiting, a.dead, a.missing)
		total += a.pushed
	}
	if verdict == nil {
		s.printf("\n%s\n", s.paint(good, fmt.Sprintf("All %d jobs are accounted for, and every key kept its order.", total)))
	}
	return verdict
}
