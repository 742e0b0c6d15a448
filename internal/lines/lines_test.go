package lines

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(r io.Reader, limit int) string {
	var batches []Batch
	var failure error
	for batch, err := range Read(r, limit) {
		batches, failure = append(batches, batch), err
	}
	// Only now, to show that later reads spoil no earlier batch.
	var b strings.Builder
	for _, batch := range batches {
		for i, line := range batch.Lines {
			fmt.Fprintf(&b, "%d=%s|", batch.Numbers[i], line)
		}
	}
	if failure != nil {
		b.WriteString(failure.Error())
	}
	return b.String()
}

func TestRead(t *testing.T) {
	for in, want := range map[string]string{
		"":                                  "",
		"a\nb\n":                            "1=a|2=b|",
		"a\rb\nc\r":                         "1=a\rb|2=c|",
		"a\rb\r":                            `the lines end in CR alone; convert them, as with tr '\r' '\n'`,
		"a\r\nb":                            "1=a|2=b|",
		"\uFEFFa\n\uFEFFb\r\n":              "1=a|2=b|",
		"\n \t\r\n a \n\n":                  "3= a |",
		"\xff\xfea\x00\r\x00\n\x00\xe9\x00": "1=a|2=é|",
		"\xfe\xff\x00a\x00\n":               "1=a|",
		"\xff\x00\n\x80\n":                  "1=\xff\x00|2=\x80|",
		"\uFEFF12345\r\n":                   "1=12345|",
		"a\n123456\nb\n":                    "1=a|line 2 is over the limit of 5 bytes",
		"a\n" + strings.Repeat("x", 1<<20):  "1=a|line 2 is over the limit of 5 bytes",
	} {
		for _, r := range []io.Reader{strings.NewReader(in), iotest.OneByteReader(strings.NewReader(in))} {
			if got := readAll(r, 5); got != want {
				t.Errorf("%.40q gave %q, want %q", in, got, want)
			}
		}
	}
}

func TestLinesThatSpanReads(t *testing.T) {
	var in, want strings.Builder
	for i := range 60 {
		line := strings.Repeat(string(rune('A'+i)), 1+i*i*i*3)
		fmt.Fprintf(&in, "%s\r\n", line)
		fmt.Fprintf(&want, "%d=%s|", i+1, line)
	}
	if readAll(strings.NewReader(in.String()), 1<<20) != want.String() {
		t.Error("the lines differ")
	}
}

func TestAFailedReadGivesNoHalfLine(t *testing.T) {
	r := io.MultiReader(strings.NewReader("a\nhal"), iotest.ErrReader(errors.New("broken")))
	if got := readAll(r, 5); got != "1=a|broken" {
		t.Errorf("got %q", got)
	}
}

func TestASlowPipeHoldsNothingBack(t *testing.T) {
	r, w := io.Pipe()
	go w.Write([]byte("a\n")) //nolint:errcheck // the read below is the check
	for batch, err := range Read(r, 5) {
		if err != nil || string(batch.Lines[0]) != "a" {
			t.Errorf("got %q, %v", batch.Lines, err)
		}
		break
	}
}
