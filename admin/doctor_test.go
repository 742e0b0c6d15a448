package admin_test

import (
	"strings"
	"testing"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/admin"
	"github.com/ferryq/ferry/internal/redistest"
)

// levels returns the level of each check, and makes sure that each problem comes with a fix.
func (r *rig) levels() string {
	var levels []string
	for _, f := range must(r.Doctor(r.ctx)) {
		if levels = append(levels, f.Check+":"+string(f.Level)); f.Detail == "" || (f.Fix == "") != (f.Level == admin.OK) {
			r.t.Errorf("the finding is %+v", f)
		}
	}
	return strings.Join(levels, " ")
}

func TestDoctorPassesASoundServer(t *testing.T) {
	t.Parallel()
	r := newRigAt(t, redistest.StartPair(t, "--appendonly", "yes", "--maxmemory", "1gb").URL())
	equal(t, r.levels(), "version:ok eviction:ok persistence:ok replication:ok memory:ok groups:ok workers:ok")
}

func TestDoctorChecksEachPrimary(t *testing.T) {
	t.Parallel()
	r := newRigAt(t, redistest.StartCluster(t, 0).URL())
	equal(t, r.levels(), strings.Repeat("version:ok eviction:ok persistence:warning replication:warning memory:warning ", 3)+"groups:ok workers:ok")
}

func TestDoctorFindsAGroupMadeOutside(t *testing.T) {
	r := newRig(t)
	r.push(admin.Target{Kind: admin.Topic, Name: "t"}, "x")
	raw := redistest.Raw(t, r.url)
	redistest.Must(t, raw.Do(r.ctx, raw.B().XgroupCreate().Key(r.prefix+":{topic:t}:entries").Group("stray").Id("0").Build()).Error())
	equal(t, strings.HasSuffix(r.levels(), "groups:warning workers:ok"), true)
	redistest.Must(t, r.Destroy(r.ctx, admin.Target{Kind: admin.Topic, Name: "t", Group: "stray"}))
	equal(t, strings.HasSuffix(r.levels(), "groups:ok workers:ok"), true)
}

func TestDoctorFindsEachFault(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
	r := newRigAt(t, server.URL(), ferry.AllowEviction())
	r.push(r.queue, "x")
	r.push(admin.Target{Kind: admin.Topic, Name: "t"}, "x")
	redistest.Must(t, r.Seek(r.ctx, admin.Target{Kind: admin.Topic, Name: "t", Group: "g"}, "oldest"))
	equal(t, r.levels(), "version:ok eviction:failure persistence:warning replication:warning memory:ok groups:warning workers:warning")

	must(server.Do("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "100kb"))
	equal(t, r.levels(), "version:ok eviction:ok persistence:warning replication:warning memory:failure groups:warning workers:warning")
}

func TestDoctorWithInfoDenied(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	must(server.Do("ACL", "SETUSER", "default", "-info", "-config", "-memory", "-client"))
	r := newRigAt(t, server.URL())
	r.push(r.queue, "x")
	equal(t, r.levels(), "version:unknown eviction:unknown persistence:unknown replication:unknown memory:unknown groups:ok workers:warning")
	equal(t, r.stats(r.queue).Memory, -1)
}

func TestHealthFollowsRedis(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr())
	r := newRigAt(t, proxy.URL())
	equal(t, r.Health(r.ctx).OK, true)
	proxy.Refuse()
	fails(t, r.client.Ping(r.ctx), ferry.ErrUnreachable, "")
	if h := r.Health(r.ctx); h.OK || h.Error == "" || h.LastSuccess.IsZero() {
		t.Errorf("the health is %+v", h)
	}
	redistest.Must(t, proxy.Heal())
	redistest.Eventually(t, "good health", func() bool { return r.Health(r.ctx).OK })
}
