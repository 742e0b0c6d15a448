package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

// Level is how much a [Finding] matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Unknown Level = "unknown" // the server would not say
	Warning Level = "warning" // jobs are at risk, or wait for nothing
	Failure Level = "failure" // jobs can be lost or refused now
)

// Finding is the outcome of one check.
type Finding struct {
	// Check is "version", "eviction", "persistence", "replication", "memory", "groups" or "workers".
	Check string `json:"check"`
	Level Level  `json:"level"`
	// Subject is a server's address or a target.
	Subject string `json:"subject,omitempty"`
	Detail  string `json:"detail"`
	// Fix says what to do, unless the level is OK.
	Fix string `json:"fix,omitempty"`
}

// Doctor checks every primary, and every target. It needs no CONFIG, and what a
// denied INFO hides is Unknown. Open the client with [ferry.AllowEviction], or a
// server that evicts is refused before it can be examined.
func (a *Admin) Doctor(ctx context.Context) ([]Finding, error) {
	nodes, err := a.store.Nodes(ctx) // the default sections
	if err != nil {
		return nil, err
	}
	slices.SortFunc(nodes, func(a, b store.Node) int { return strings.Compare(a.Address, b.Address) })
	var findings []Finding
	for _, node := range nodes {
		if node.Info["role"] == "slave" && len(nodes) > 1 {
			continue
		}
		for _, check := range serverChecks {
			finding := Finding{Level: Unknown, Detail: "INFO does not tell", Fix: "Look it up in the provider's console: " + check.want + "."}
			if node.Err != nil {
				finding.Detail = "INFO failed: " + node.Err.Error()
			} else if node.Info[check.needs] != "" {
				finding = check.judge(node.Info)
			}
			finding.Check, finding.Subject = check.name, node.Address
			findings = append(findings, finding)
		}
	}

	stats, err := a.Stats(ctx)
	if err != nil {
		return findings, err
	}
	groups, err := a.checkGroups(ctx, stats)
	return slices.Concat(findings, groups, checkWorkers(stats)), err
}

type info map[string]string

func (i info) number(field string) int64 {
	n, _ := strconv.ParseInt(i[field], 10, 64)
	return n
}

var serverChecks = []struct {
	name, needs, want string
	judge             func(info) Finding
}{
	{"version", "redis_version", "Ferry needs Redis 7.0 or later, or Valkey", checkVersion},
	{"eviction", "maxmemory_policy", "maxmemory-policy should be noeviction", checkEviction},
	{"persistence", "aof_enabled", "the append-only file should be on", checkPersistence},
	{"replication", "role", "the primary should have a replica", checkReplication},
	{"memory", "maxmemory", "a fifth of maxmemory should be free", checkMemory},
}

func checkVersion(i info) Finding {
	if version := i["valkey_version"]; version != "" {
		return Finding{Level: OK, Detail: "Valkey " + version}
	}
	major, _, _ := strings.Cut(i["redis_version"], ".")
	if n, err := strconv.Atoi(major); err == nil && n < 7 {
		return Finding{Level: Failure, Detail: "Redis " + i["redis_version"], Fix: "Upgrade to Redis 7.0 or later, or to Valkey."}
	}
	return Finding{Level: OK, Detail: "Redis " + i["redis_version"]}
}

func checkEviction(i info) Finding {
	const fix = "Set maxmemory-policy to noeviction, or give Ferry a server that is not a cache."
	switch policy := i["maxmemory_policy"]; {
	case strings.HasPrefix(policy, "volatile-"):
		return Finding{Level: OK, Detail: "the policy is " + policy + ", and Ferry's keys have no TTL"}
	case !strings.HasPrefix(policy, "allkeys-"):
		return Finding{Level: OK, Detail: "the policy is " + policy}
	case i.number("maxmemory") == 0:
		return Finding{Level: Warning, Detail: "the policy is " + policy + ", which would evict whole queues once maxmemory is set", Fix: fix}
	default:
		return Finding{Level: Failure, Detail: "the policy is " + policy + ", which evicts whole queues", Fix: fix}
	}
}

func checkPersistence(i info) Finding {
	switch {
	case i["aof_last_write_status"] == "err" || i["rdb_last_bgsave_status"] == "err":
		return Finding{Level: Failure, Detail: "the last write to disk failed", Fix: "Free disk space or mend the data directory's permissions; the server's log has the cause."}
	case i["aof_enabled"] != "1":
		return Finding{Level: Warning, Detail: "the append-only file is off, so a restart loses every job since the last snapshot", Fix: "Set appendonly to yes."}
	}
	return Finding{Level: OK, Detail: "the append-only file is on"}
}

func checkReplication(i info) Finding {
	if i["role"] != "master" {
		return Finding{Level: Failure, Detail: "this server is a replica, and refuses writes", Fix: "Give Ferry the address of the primary, or of the sentinels."}
	}
	replicas := i.number("connected_slaves")
	if replicas == 0 {
		return Finding{Level: Warning, Detail: "there is no replica, so jobs are lost with this machine", Fix: "Add a replica. Pushes then wait for it by themselves."}
	}
	for n := range replicas {
		if !strings.Contains(i[fmt.Sprint("slave", n)], "state=online") {
			return Finding{Level: Warning, Detail: "a replica has not caught up", Fix: "Wait for its first sync; if that never ends, read its log."}
		}
	}
	return Finding{Level: OK, Detail: fmt.Sprintf("replicas connected: %d", replicas)}
}

func checkMemory(i info) Finding {
	used, limit := i.number("used_memory"), i.number("maxmemory")
	if limit == 0 {
		return Finding{
			Level: Warning, Detail: fmt.Sprintf("%d MiB used and no limit, so a backlog can grow until the system kills Redis", used>>20),
			Fix: "Set maxmemory below the machine's memory. A full Redis then refuses pushes and lets workers go on.",
		}
	}
	finding := Finding{Level: OK, Detail: fmt.Sprintf("%d of %d MiB used (%d%%)", used>>20, limit>>20, 100*used/limit)}
	if used > limit/5*4 {
		finding.Level, finding.Fix = Warning, "Raise maxmemory, add workers, or delete dead jobs; `ferry stats` shows what takes the room."
	}
	if used > limit/20*19 {
		finding.Level = Failure
	}
	return finding
}

// checkGroups finds the groups that nothing reads, which keep their logs from being trimmed.
func (a *Admin) checkGroups(ctx context.Context, all []Stats) ([]Finding, error) {
	var findings []Finding
	known := map[Target]bool{}
	for _, s := range all {
		if known[s.Target] = true; s.Group != "" && s.unattended() {
			findings = append(findings, Finding{"groups", Warning, s.String(), s.waiting() + "; unread entries are never trimmed",
				"Start a worker for the group, or delete the group."})
		}
	}
	// A user's stream is expected to have groups that Ferry does not work.
	for _, s := range all {
		if s.Kind != Topic || s.HasJobs() || s.Error != "" {
			continue
		}
		groups, err := a.store.Groups(ctx, s.stored())
		if err != nil {
			return findings, err
		}
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			if t := (Target{Kind: Topic, Name: s.Name, Group: name}); !known[t] && groups[name].Consumers == 0 {
				findings = append(findings, Finding{"groups", Warning, t.String(), "it was made outside Ferry and has no consumer; unread entries are never trimmed", "Delete the group."})
			}
		}
	}
	return orFine(findings, "groups", "no group is abandoned"), nil
}

func checkWorkers(all []Stats) []Finding {
	var findings []Finding
	for _, s := range all {
		switch {
		case s.Error != "":
			findings = append(findings, Finding{"workers", Failure, s.String(), s.Error, "Remove the cause; no worker can run until then."})
		case s.Stuck > 0:
			findings = append(findings, Finding{"workers", Warning, s.String(), fmt.Sprintf("handlers that run on past their timeout: %d", s.Stuck),
				"Restart the worker, and make the handler return when its context ends."})
		case s.Group == "" && s.unattended():
			findings = append(findings, Finding{"workers", Warning, s.String(), s.waiting(), "Start a worker, or delete the " + string(s.Kind) + " if its name is a mistake."})
		}
	}
	return orFine(findings, "workers", "every queue and list with ready jobs has a worker")
}

func (s Stats) unattended() bool { return s.Workers == 0 && s.Ready+s.Active > 0 }

func (s Stats) waiting() string {
	detail := fmt.Sprintf("no worker, with %d ready and %d active", s.Ready, s.Active)
	if s.OldestAge > 0 {
		detail += fmt.Sprintf("; the oldest has waited %v", cmp.Or(time.Duration(s.OldestAge).Round(time.Second), time.Second))
	}
	return detail
}

func orFine(findings []Finding, check, detail string) []Finding {
	if len(findings) == 0 {
		return []Finding{{Check: check, Level: OK, Detail: detail}}
	}
	return findings
}
