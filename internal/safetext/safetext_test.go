package safetext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Line("plain é 日本 👩‍💻 \\ \""), "plain é 日本 👩‍💻 \\ \""},
		{Line("\x1b[2J\x1b]0;title\a"), `\x1b[2J\x1b]0;title\a`},
		{Line("a\r\n\tb\x00\x7f"), `a\r\n\tb\x00\x7f`},
		{Line("\u009b31m \x9b \xff"), `\u009b31m \x9b \xff`},
		{Line("exe.\u202etxt\u2028"), `exe.\u202etxt\u2028`},
		{Block("a\r\n\tb\x1b"), "a\\r\n\tb\\x1b"},
		{string(JSON([]byte("[\"é\u009b\x7f\"]\n"))), `["é\u009b\u007f"]` + "\n"},
		{Short("日本語です", 3), "日本語…"},
		{Short("日本語", 3), "日本語"},
		{Short(strings.Repeat("😀", 9), 2), "😀😀…"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestNoControlCharacterSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		for _, out := range []string{Line(in), Short(in, 7)} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, unicode.IsControl) {
				t.Fatalf("%q became %q", in, out)
			}
		}
	})
}
