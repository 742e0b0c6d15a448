package docs

import (
	"go/build"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferryq/ferry/internal/redistest"
)

var repository = os.DirFS("..")

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(repository, name)
	redistest.Must(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// files returns the text of each file with that extension, by its path. It
// passes over the directories that the go command does.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	found := map[string]string{}
	redistest.Must(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (base[0] == '.' || base[0] == '_' || base == "testdata" || base == "node_modules"):
			return fs.SkipDir
		case path.Ext(name) == extension:
			found[name] = read(t, name)
		}
		return nil
	}))
	return found
}

// compiled returns the Go files that a build or a test on Linux takes in.
func compiled(t *testing.T) []string {
	t.Helper()
	linux := build.Default
	linux.GOOS = "linux"
	var sources []string
	for name, text := range files(t, ".go") {
		match, err := linux.MatchFile(path.Join("..", path.Dir(name)), path.Base(name))
		redistest.Must(t, err)
		if match {
			sources = append(sources, text)
		}
	}
	return sources
}

var (
	fence      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	indent     = regexp.MustCompile(`(?m)^[ \t]+`)
	citedTest  = regexp.MustCompile(`\b(?:Test|Example|Fuzz|Benchmark)[A-Z_]\w*`)
	definition = regexp.MustCompile(`(?m)^func (\w+)\(`)
)

// quotes reports whether source has the whole lines of block, in order and with
// nothing between them but where a line of "// ..." marks a cut.
func quotes(source, block string) bool {
	rest := "\n" + indent.ReplaceAllString(source, "")
	for part := range strings.SplitSeq("\n"+indent.ReplaceAllString(block, ""), "\n// ...\n") {
		if part = strings.Trim(part, "\n"); part == "" {
			continue
		}
		_, after, found := strings.Cut(rest, "\n"+part+"\n")
		if !found {
			return false
		}
		rest = "\n" + after
	}
	return true
}

func TestQuotes(t *testing.T) {
	const source = "func f() {\n\ta()\n\tb()\n\tc()\n}\n"
	for block, want := range map[string]bool{
		"a()\nb()\n":            true,
		"func f() {\n  a()\n":   true,
		"a()\n// ...\nc()\n":    true,
		"// ...\nb()\n// ...\n": true,
		"a()\nc()\n":            false,
		"c()\n// ...\na()\n":    false,
		"f() {\n":               false,
	} {
		if got := quotes(source, block); got != want {
			t.Errorf("quotes(%q) = %v, want %v", block, got, want)
		}
	}
}

func TestGoBlocksAreQuotedFromCode(t *testing.T) {
	sources := compiled(t)
	for name, page := range files(t, ".md") {
		for _, block := range fence.FindAllStringSubmatch(page, -1) {
			firstLine, _, _ := strings.Cut(strings.TrimSpace(block[2]), "\n")
			if block[1] == "go" && !slices.ContainsFunc(sources, func(source string) bool {
				return (firstLine == "// ..." || strings.Contains(source, firstLine)) && quotes(source, block[2])
			}) {
				t.Errorf("%s: no Go file has this block:\n%s", name, block[2])
			}
		}
	}
}

// anchors returns the fragments that GitHub gives a page's headings.
func anchors(page string) []string {
	var slugs []string
	for _, title := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return slugs
}

func TestLinksResolve(t *testing.T) {
	pages := files(t, ".md")
	for name, page := range pages {
		prose := codeSpan.ReplaceAllString(fence.ReplaceAllString(page, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, fragment, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			} else if text, isPage := pages[target]; isPage && fragment != "" && !slices.Contains(anchors(text), fragment) {
				t.Errorf("%s links to %s, and that page has no such heading", name, match[1])
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for name := range files(t, ".md") {
		if path.Dir(name) == "docs" && !strings.Contains(readme, "]("+name+") |") {
			t.Errorf("the README's table of pages lacks %s", name)
		}
	}
}

func TestCitedTestsExist(t *testing.T) {
	defined := map[string]bool{}
	for _, source := range compiled(t) {
		for _, match := range definition.FindAllStringSubmatch(source, -1) {
			defined[match[1]] = true
		}
	}
	for name, page := range files(t, ".md") {
		for _, test := range citedTest.FindAllString(page, -1) {
			if !defined[test] {
				t.Errorf("%s cites %s, which no Go file defines", name, test)
			}
		}
	}
}
