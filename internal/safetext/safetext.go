// Package safetext makes users' bytes safe to show on a terminal, where a
// control character could move the cursor, retitle the window or hide text.
package safetext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line. Control characters, marks that reorder text and
// bytes that are not UTF-8 appear as they would in a Go string, such as \x1b.
func Line(s string) string { return escape(s, "") }

// Block is [Line], but keeps line feeds and tabs.
func Block(s string) string { return escape(s, "\n\t") }

// Short is [Line], cut to at most n characters and an ellipsis.
func Short(s string, n int) string {
	// No character has more bytes than this, so the rest cannot show.
	line := Line(s[:min(len(s), (n+1)*utf8.UTFMax)])
	for i := range line {
		if n--; n < 0 {
			return line[:i] + "…"
		}
	}
	return line
}

// JSON escapes what an encoder leaves in strings and a terminal would act on. The value stays the same.
func JSON(encoded []byte) []byte {
	safe := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r > '~' && acts(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

func acts(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func escape(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		broken := r == utf8.RuneError && size == 1
		if broken || acts(r) && !strings.ContainsRune(keep, r) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}
