package proof

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/ferryq/ferry/internal/redistest"
)

// dump returns the commands that rebuild a server's data, one a line, with each
// argument quoted as in Go. Unlike a snapshot, they load on Redis and Valkey alike.
func dump(t *testing.T, server *redistest.Server) string {
	d := &dumper{t: t, server: server}
	for _, key := range slices.Sorted(slices.Values(d.texts(d.ask("KEYS", "*")))) {
		equal(t, "the TTL of "+key, d.text(d.ask("TTL", key)), "-1")
		switch kind := d.text(d.ask("TYPE", key)); kind {
		case "hash":
			fields := d.fields(d.ask("HGETALL", key))
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				d.add("HSET", key, name, d.text(fields[name]))
			}
		case "list":
			for _, value := range d.texts(d.ask("LRANGE", key, "0", "-1")) {
				d.add("RPUSH", key, value)
			}
		case "set":
			for _, member := range slices.Sorted(slices.Values(d.texts(d.ask("SMEMBERS", key)))) {
				d.add("SADD", key, member)
			}
		case "zset":
			for _, pair := range d.items(d.ask("ZRANGE", key, "0", "-1", "WITHSCORES")) {
				z := got(pair.AsZScore())(t)
				d.add("ZADD", key, strconv.FormatFloat(z.Score, 'f', -1, 64), z.Member)
			}
		case "stream":
			d.stream(key)
		default:
			t.Fatalf("cannot dump %s, which is a %s", key, kind)
		}
	}
	return d.out.String()
}

type dumper struct {
	t      *testing.T
	server *redistest.Server
	out    strings.Builder
}

func (d *dumper) stream(key string) {
	stream := d.fields(d.ask("XINFO", "STREAM", key, "FULL", "COUNT", "0"))
	for _, entry := range d.items(stream["entries"]) {
		parts := d.items(entry)
		d.add("XADD", append([]string{key, d.text(parts[0])}, d.texts(parts[1])...)...)
	}
	d.add("XSETID", key, d.text(stream["last-generated-id"]), "ENTRIESADDED", d.text(stream["entries-added"]))
	for _, reply := range d.items(stream["groups"]) {
		group := d.fields(reply)
		name, read := d.text(group["name"]), "-1"
		if count := group["entries-read"]; !count.IsNil() {
			read = d.text(count)
		}
		d.add("XGROUP", "CREATE", key, name, d.text(group["last-delivered-id"]), "ENTRIESREAD", read)
		for _, consumer := range d.items(group["consumers"]) {
			d.add("XGROUP", "CREATECONSUMER", key, name, d.text(d.fields(consumer)["name"]))
		}
		for _, pending := range d.items(group["pending"]) {
			p := d.texts(pending) // the entry, its consumer, when it was delivered and how often
			d.add("XCLAIM", key, name, p[1], "0", p[0], "TIME", p[2], "RETRYCOUNT", p[3], "FORCE", "JUSTID")
		}
	}
}

func (d *dumper) add(command string, args ...string) {
	d.out.WriteString(command)
	for _, arg := range args {
		d.out.WriteString(" " + strconv.Quote(arg))
	}
	d.out.WriteString("\n")
}

func (d *dumper) ask(command string, args ...string) rueidis.RedisMessage {
	return got(d.server.Do(command, args...))(d.t)
}

func (d *dumper) items(m rueidis.RedisMessage) []rueidis.RedisMessage { return got(m.ToArray())(d.t) }

func (d *dumper) fields(m rueidis.RedisMessage) map[string]rueidis.RedisMessage {
	return got(m.AsMap())(d.t)
}

func (d *dumper) text(m rueidis.RedisMessage) string {
	if m.IsInt64() {
		return strconv.FormatInt(got(m.AsInt64())(d.t), 10)
	}
	return got(m.ToString())(d.t)
}

func (d *dumper) texts(m rueidis.RedisMessage) (all []string) {
	for _, item := range d.items(m) {
		all = append(all, d.text(item))
	}
	return all
}

// restore runs the commands of a dump.
func restore(t *testing.T, server *redistest.Server, commands string) {
	client := redistest.Raw(t, server.URL())
	for line := range strings.Lines(commands) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		var args []string
		for rest != "" {
			quoted := got(strconv.QuotedPrefix(rest))(t)
			args, rest = append(args, got(strconv.Unquote(quoted))(t)), strings.TrimPrefix(rest[len(quoted):], " ")
		}
		if err := client.Do(t.Context(), client.B().Arbitrary(name).Args(args...).Build()).Error(); err != nil {
			t.Fatalf("%.200s: %v", line, err)
		}
	}
}
