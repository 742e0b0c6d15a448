package proof

import (
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/redistest"
)

// documentedRule returns what follows the password in the ACL SETUSER of the production checklist.
func documentedRule(t *testing.T) []string {
	page := got(os.ReadFile("../docs/production.md"))(t)
	match := regexp.MustCompile("(?s)ACL SETUSER ferry on '>PASSWORD'(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatal("docs/production.md has no ACL rule")
	}
	return strings.Fields(strings.NewReplacer("'", "", `\`, "").Replace(string(match[1])))
}

// asDocumentedUser creates that user on the servers, and returns the address with its login.
func asDocumentedUser(t *testing.T, address string, servers ...*redistest.Server) string {
	for _, server := range servers {
		got(server.Do("ACL", append([]string{"SETUSER", "ferry", "on", ">secret"}, documentedRule(t)...)...))(t)
	}
	parsed := got(url.Parse(address))(t)
	parsed.User = url.UserPassword("ferry", "secret")
	return parsed.String()
}

// nothingDenied also finds the denials that Ferry puts up with, such as that of a wake-up hint.
func nothingDenied(t *testing.T, servers ...*redistest.Server) {
	for _, server := range servers {
		log := got(server.Do("ACL", "LOG", "100"))(t)
		for _, entry := range got(log.ToArray())(t) {
			object := got(entry.AsMap())(t)["object"]
			// The driver tells its name where it may.
			if denied := got(object.ToString())(t); denied != "client|setinfo" {
				t.Errorf("%s denied %s", server.Addr(), denied)
			}
		}
	}
}

func TestEveryFeatureOverTLSWithTheDocumentedACL(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t, documentedRule(t)...)
	everyFeature(t, open(t, server.URL()+"/1", ferry.TLS(server.Config)), "app:%s")
	nothingDenied(t, server.Server)
}

// driverCommands are sent by rueidis on its own.
var driverCommands = strings.Fields("ping select cluster asking unsubscribe punsubscribe sunsubscribe discard")

// errorWords are commands that the source names only where it reads errors.
var errorWords = strings.Fields("acl auth readonly")

// The store's source names every command, also those on paths that no feature takes.
func TestDocumentedACLHasTheCommandsOfTheSourceAndNoMore(t *testing.T) {
	t.Parallel()
	source := os.DirFS("../internal/store")
	named := regexp.MustCompile(`['"]([A-Z]+)['" ]|\b(?:b|B\(\))\.([A-Z][a-z]+)\(\)`)
	list := got(redistest.Start(t).Do("COMMAND", "LIST"))(t)
	commands, sent := got(list.AsStrSlice())(t), slices.Clone(driverCommands)
	redistest.Must(t, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "testdata") {
			return err
		}
		for _, match := range named.FindAllStringSubmatch(string(got(fs.ReadFile(source, path))(t)), -1) {
			if word := strings.ToLower(match[1] + match[2]); slices.Contains(commands, word) && !slices.Contains(errorWords, word) {
				sent = append(sent, word)
			}
		}
		return nil
	}))

	var allowed []string
	for _, word := range documentedRule(t) {
		if command, ok := strings.CutPrefix(word, "+"); ok {
			command, _, _ = strings.Cut(command, "|")
			allowed = append(allowed, command)
		}
	}
	equal(t, "commands that the rule lacks", without(sent, allowed), "")
	equal(t, "commands that Ferry never sends", without(allowed, sent), "")
}

func without(words, others []string) string {
	rest := slices.DeleteFunc(slices.Sorted(slices.Values(words)), func(word string) bool { return slices.Contains(others, word) })
	return strings.Join(slices.Compact(rest), " ")
}
