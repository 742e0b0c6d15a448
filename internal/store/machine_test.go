package store_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferryq/ferry/internal/redistest"
	"github.com/ferryq/ferry/internal/store"
)

func TestMain(m *testing.M) {
	// The same cases at every run; -rapid.seed and -rapid.checks explore others.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(2)
		}
	}
	redistest.Main(m)
}

// TestTheScriptsAgreeWithAModel interleaves every kind of change, on a real
// server and with lost replies, and compares each answer with the model's.
func TestTheScriptsAgreeWithAModel(t *testing.T) {
	server := redistest.Start(t)
	proxy := redistest.StartProxy(t, strings.TrimPrefix(server.URL(), "redis://"))
	rapid.Check(t, func(rt *rapid.T) {
		options := store.Defaults()
		options.Prefix = redistest.Prefix(t)
		s, err := store.New(proxy.URL(), options)
		must(rt, err)
		defer s.Close()

		m := &machine{ctx: t.Context(), store: s, proxy: proxy, model: model{
			lanes: map[string][]*modelJob{}, windows: map[string]window{}, nextStart: map[string]int{}, dueTaken: map[int]bool{},
		}}
		m.limits.KeyConcurrency = rapid.IntRange(0, 2).Draw(rt, "key concurrency")
		m.workers = []*holder{m.join(rt), m.join(rt)}
		m.setLimits(rt)
		rt.Repeat(map[string]func(*rapid.T){
			"push": m.push, "push again": m.push, "push plain": m.pushPlain,
			"exchange": m.exchange, "exchange again": m.exchange, "exchange once more": m.exchange,
			"crash": m.crash, "act": m.act, "purge": m.purge, "wait": m.wait, "limit": m.setLimits, "": m.check,
		})
		m.empty(rt)

		keys, err := server.Do("KEYS", options.Prefix+":*")
		must(rt, err)
		names, _ := keys.AsStrSlice()
		for _, name := range names {
			if !slices.Contains([]string{"meta", "history", "wake", "targets"}, name[strings.LastIndex(name, ":")+1:]) {
				rt.Errorf("%s is left behind", name)
			}
		}
	})
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

var target = store.Target{Kind: store.Queue, Name: "q"}

type machine struct {
	model
	ctx     context.Context
	store   *store.Store
	proxy   *redistest.Proxy
	workers []*holder
	pushes  int
}

type holder struct {
	*store.Worker
	batches []*store.Batch
}

func (m *machine) join(t *rapid.T) *holder {
	w := m.store.NewWorker(target, store.Terms{Lease: 10000 * time.Hour})
	m.insist(t, func() error { return w.Join(m.ctx, store.WorkerInfo{}) })
	return &holder{Worker: w}
}

// insist repeats a call as a worker would, when its reply is dropped.
func (m *machine) insist(t *rapid.T, call func() error) {
	err := call()
	for i := 0; i < 3 && errors.Is(err, store.ErrUnreachable); i++ {
		err = call()
	}
	must(t, err)
}

func (m *machine) mayLoseReply(t *rapid.T) (heal func()) {
	if rapid.IntRange(0, 7).Draw(t, "loss") < 7 {
		return func() {}
	}
	return m.proxy.DropReply(1, redistest.Command("EVALSHA")).Remove
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func (m *machine) payload(t *rapid.T) string {
	m.pushes++
	return fmt.Sprint(m.pushes, strings.Repeat(".", oneOf(t, "size", 0, 0, 1500, 5000)))
}

func (m *machine) send(t *rapid.T, options store.Record, payloads ...string) []store.Ref {
	items := make([]store.Item, len(payloads))
	for i, payload := range payloads {
		var err error
		items[i], err = store.NewItem(store.Queue, []byte(payload), nil, options)
		must(t, err)
	}
	room := len(items)
	if limit := m.limits.MaxBacklog; limit > 0 {
		room = max(0, min(room, limit-len(m.in(store.Ready, store.Delayed))))
	}
	defer m.mayLoseReply(t)()
	refs, err := m.store.Producer(target)(m.ctx, items)
	if len(refs) != room || (room < len(items)) != errors.Is(err, store.ErrBacklog) {
		t.Fatalf("%d of %d jobs were stored, with room for %d: %v", len(refs), len(items), room, err)
	}
	return refs
}

func (m *machine) pushPlain(t *rapid.T) {
	payloads := make([]string, rapid.IntRange(1, 6).Draw(t, "jobs"))
	for i := range payloads {
		payloads[i] = m.payload(t)
	}
	for i, ref := range m.send(t, store.Record{}, payloads...) {
		m.jobs = append(m.jobs, &modelJob{id: ref.ID, payload: payloads[i], state: store.Ready})
	}
}

func (m *machine) push(t *rapid.T) {
	j := &modelJob{
		payload: m.payload(t), key: oneOf(t, "key", "", "a", "a", "ab"), unique: oneOf(t, "unique", "", "", "u", "v"),
		rate: oneOf(t, "rate key", "", "", "r", "s"), priority: oneOf(t, "priority", 0, 0, 1, -1),
	}
	delay, expire := m.freeDelay(oneOf(t, "delay", 0, 0, 1, 3)), oneOf(t, "expire", 0, 0, 0, 2)
	options := store.Record{
		Key: j.key, Unique: j.unique, Rate: j.rate, Priority: j.priority,
		Delay: store.Span(minutes(delay)), Expire: store.Span(minutes(expire)), Keep: oneOf[int64](t, "keep", 0, 60000),
	}
	span := 0
	if j.unique != "" {
		span = oneOf(t, "window", 0, 0, 2)
		options.Window, options.Debounce = store.Span(minutes(span)), span == 0 && rapid.Bool().Draw(t, "debounce")
	}
	refs := m.send(t, options, j.payload)
	if len(refs) == 0 {
		return
	}

	want, old := m.holder(j.unique)
	if options.Debounce && old != nil && (old.state == store.Active || old.attempts > 0) {
		want, old.unique = "", ""
	}
	if refs[0].Duplicate != (want != "") || want != "" && refs[0].ID != want {
		t.Fatalf("the push gave %+v, and the holder is %q", refs[0], want)
	}
	if want != "" {
		if m.counts.Skipped++; !options.Debounce || old == nil {
			return
		}
		m.end(old, "replaced")
	}
	if j.id = refs[0].ID; span > 0 {
		m.windows[j.unique], j.unique = window{j.id, m.now + span}, ""
	}
	if expire > 0 {
		j.expires = m.now + expire
	}
	m.jobs = append(m.jobs, j)
	m.enqueue(j, delay)
}

// settle gives a job an outcome, in the settlement and in the model.
func (m *machine) settle(s *store.Settlement, b *store.Batch, i int, verb store.Verb, delay int, crash bool) {
	j, outcome := m.find(b.Jobs[i].ID), store.Outcome{Verb: verb}
	if verb == store.Later || verb == store.Bury {
		j.attempts, j.expires = j.attempts+1, 0
		m.counts.Failed++
		outcome.Patch = &store.Record{Attempt: j.attempts, Delay: store.Span(minutes(delay))}
	} else if crash {
		j.crashes++
		m.counts.Recovered++
		outcome.Patch = &store.Record{Crashes: j.crashes}
	}
	s.Add(b, i, &outcome)
	switch {
	case verb != store.Finish && j.order != "":
		m.end(j, j.order)
	case verb == store.Later:
		m.enqueue(j, delay)
	case verb == store.Back:
		m.enqueue(j, 0)
		if j.expires <= m.now { // the sweep passed over it while it was active, so it is for a worker to drop
			j.expires = 0
		}
	default:
		m.end(j, store.State(verb))
	}
}

func (m *machine) exchange(t *rapid.T) {
	w := oneOf(t, "worker", m.workers...)
	r := &store.Request{Mode: oneOf(t, "mode", store.FetchRun, store.FetchRun, store.FetchRun, store.FetchAlone), Free: rapid.IntRange(0, 5).Draw(t, "free"), Listen: true}
	for _, b := range w.batches {
		for i := range b.Jobs {
			if verb := oneOf(t, "verb", "", store.Finish, store.Finish, store.Later, store.Back, store.Bury); verb != "" && !b.Settled(i) {
				m.settle(&r.Settlement, b, i, verb, m.freeDelay(oneOf(t, "backoff", 0, 1)), false)
			}
		}
	}
	if r.Settlement.Empty() && r.Mode == store.FetchRun && len(m.in(store.Ready)) > 0 && rapid.IntRange(0, 3).Draw(t, "woken") == 3 {
		r.Block = time.Millisecond
	}
	defer m.mayLoseReply(t)()
	m.fetch(t, w, r)
}

// fetch makes an exchange, and checks that it gave what the model allows, and all of it.
func (m *machine) fetch(t *rapid.T, w *holder, r *store.Request) {
	var reply *store.Reply
	m.insist(t, func() (err error) {
		reply, err = w.Exchange(m.ctx, r)
		return err
	})
	if reply.Gap || reply.Lost {
		t.Fatalf("the reply is %+v", reply)
	}
	emptied := r.Settlement.Confirm()
	w.batches = append(slices.DeleteFunc(w.batches, func(b *store.Batch) bool { return slices.Contains(emptied, b) }), reply.Batches...)

	alone, room := r.Mode == store.FetchAlone, r.Free
	if alone {
		room = 1
	}
	for _, b := range reply.Batches {
		for _, job := range b.Jobs {
			j := m.find(job.ID)
			if room--; j == nil || room < 0 || !m.mayStart(j, alone) {
				t.Fatalf("job %s was fetched, and may not start: %+v", job.ID, j)
			}
			for _, other := range m.jobs {
				if other.priority > j.priority && other.rate == "" && m.mayStart(other, alone) {
					t.Fatalf("%+v was fetched before %+v", j, other)
				}
			}
			m.checkPayload(t, j, job.Body)
			m.start(j, alone)
		}
	}
	for _, j := range m.jobs {
		if room > 0 && m.mayStart(j, alone) {
			t.Fatalf("%+v could start, and was not fetched", j)
		}
	}
}

func (m *machine) checkPayload(t *rapid.T, j *modelJob, body store.Body) {
	body, err := m.store.Load(m.ctx, target, body)
	must(t, err)
	if content, err := body.Open(store.Queue); err != nil || content.Payload != j.payload {
		t.Fatalf("job %s has the payload %.20q, want %.20q: %v", j.id, content.Payload, j.payload, err)
	}
}

// crash has one worker recover the other, and a new one take its place.
func (m *machine) crash(t *rapid.T) {
	n := oneOf(t, "worker", 0, 1)
	dead, reaper := m.workers[n], m.workers[1-n]
	workers, err := m.store.Workers(m.ctx, target)
	must(t, err)
	expiry := workers[slices.IndexFunc(workers, func(w store.WorkerStatus) bool { return w.ID == dead.ID })].Expiry
	if seized, _, err := reaper.Seize(m.ctx, dead.ID, expiry.UnixMilli()); !seized {
		t.Fatalf("the worker was not seized: %v", err)
	}
	if reply, err := dead.Exchange(m.ctx, &store.Request{Mode: store.FetchRun, Free: 1}); err != nil || !reply.Lost {
		t.Fatalf("a seized worker was answered %+v, %v", reply, err)
	}
	batches, err := reaper.Held(m.ctx, dead.ID)
	must(t, err)
	var s store.Settlement
	for _, b := range batches {
		for i := range b.Jobs {
			if !b.Settled(i) {
				m.settle(&s, b, i, store.Back, 0, true)
			}
		}
	}
	for range 2 { // the second changes nothing
		_, err = reaper.Recover(m.ctx, dead.ID, &s)
		must(t, err)
	}
	must(t, reaper.Retire(m.ctx, dead.ID))
	m.workers[n] = m.join(t)
}

func (m *machine) act(t *rapid.T) {
	if len(m.jobs) > 0 {
		m.apply(t, oneOf(t, "action", store.Cancel, store.Delete, store.Retry, store.Retry, store.SetAside), m.jobs[rapid.IntRange(0, len(m.jobs)-1).Draw(t, "job")])
	}
}

// purge lists a state, a few jobs at a time, and deletes all that it finds.
func (m *machine) purge(t *rapid.T) {
	state := oneOf(t, "state", store.Ready, store.Delayed, store.Dead, store.Active)
	var found []*modelJob
	for at := new(store.Cursor); at != nil; {
		page, next, err := m.store.Scan(m.ctx, target, state, *at, 2)
		must(t, err)
		for _, job := range page {
			j := m.find(job.ID)
			if j == nil || j.state != state || slices.Contains(found, j) {
				t.Fatalf("job %s is listed as %s, or twice: %+v", job.ID, state, j)
			}
			m.checkPayload(t, j, job.Body)
			found = append(found, j)
		}
		at = next
	}
	if len(found) != len(m.in(state)) {
		t.Fatalf("%d jobs are listed as %s, want %d", len(found), state, len(m.in(state)))
	}
	if rapid.IntRange(0, 2).Draw(t, "delete") == 2 {
		m.apply(t, store.Delete, found...)
	}
}

func (m *machine) apply(t *rapid.T, action store.Action, jobs ...*modelJob) {
	ids := make([]string, len(jobs))
	for i, j := range jobs {
		ids[i] = j.id
	}
	effects, err := m.store.Act(m.ctx, target, action, ids, nil)
	must(t, err)
	for i, j := range jobs {
		want, ending := store.Effect{State: j.state, Applied: true}, store.Cancelled
		if action == store.SetAside {
			ending = store.Dead
		}
		switch {
		case action == store.Retry && j.state == store.Dead:
			if id, _ := m.holder(j.unique); id != "" {
				j.unique = ""
			}
			j.attempts, j.crashes = 0, 0
			m.enqueue(j, 0)
		case action == store.Retry && j.state == store.Delayed:
			m.enqueue(j, 0)
		case action == store.Delete && j.state == store.Dead:
			m.end(j, "deleted")
		case action == store.Retry || j.state == store.Dead:
			want.Applied = false
		case j.state == store.Active:
			j.order = ending
		default:
			m.end(j, ending)
		}
		if effects[i] != want {
			t.Fatalf("%s of job %s gave %+v, want %+v", action, j.id, effects[i], want)
		}
	}
}

func (m *machine) wait(t *rapid.T) { m.pass(t, rapid.IntRange(1, 3).Draw(t, "minutes")) }

// pass moves the clock, and makes the call in which Redis notices.
func (m *machine) pass(t *rapid.T, n int) {
	m.store.Skew(minutes(n) + 5*time.Millisecond)
	m.advance(n)
	m.fetch(t, m.workers[0], &store.Request{Mode: store.FetchNone})
}

func (m *machine) setLimits(t *rapid.T) {
	rates := []store.Rate{{}, {}, {Count: 1, Per: time.Minute}}
	before := m.limits.Rate
	m.limits.Concurrency, m.limits.MaxBacklog = oneOf(t, "concurrency", 0, 0, 3), oneOf(t, "backlog", 0, 0, 8)
	m.limits.Rate, m.limits.KeyRate = oneOf(t, "rate", append(rates, store.Rate{})...), oneOf(t, "key rate", rates...)
	m.paused = oneOf(t, "paused", false, false, false, true)
	m.storeLimits(t, before)
}

func (m *machine) storeLimits(t *rapid.T, before store.Rate) {
	if before != m.limits.Rate {
		m.nextStart[""] = 0
	}
	must(t, errors.Join(m.store.SetLimits(m.ctx, target, m.limits), m.store.Pause(m.ctx, target, m.paused)))
}

func (m *machine) check(t *rapid.T) {
	s, err := m.store.Stats(m.ctx, target)
	must(t, err)
	got := store.Stats{
		Ready: s.Ready, Delayed: s.Delayed, Active: s.Active, Dead: s.Dead, Done: s.Done, Failed: s.Failed,
		Cancelled: s.Cancelled, Expired: s.Expired, Skipped: s.Skipped, Recovered: s.Recovered,
	}
	if want := m.stats(); got != want {
		t.Fatalf("the counts are\n%+v, want\n%+v", got, want)
	}
	if len(m.jobs) > 0 {
		j := m.jobs[m.pushes%len(m.jobs)]
		if status, err := m.store.Lookup(m.ctx, target, j.id); err != nil || status.State != j.state || status.Record.Attempt != j.attempts {
			t.Fatalf("job %+v is found as %+v: %v", j, status, err)
		}
	}
}

// empty finishes every job, and lets all that is kept for a while run out.
func (m *machine) empty(t *rapid.T) {
	before := m.limits.Rate
	m.limits, m.paused = store.Limits{KeyConcurrency: m.limits.KeyConcurrency}, false
	m.storeLimits(t, before)
	for len(m.in(store.Ready, store.Delayed, store.Active)) > 0 {
		m.pass(t, 5)
		for n, w := range m.workers {
			r := &store.Request{Mode: []store.Mode{store.FetchRun, store.FetchAlone}[n], Free: 100}
			for _, b := range w.batches {
				for i := range b.Jobs {
					if !b.Settled(i) {
						m.settle(&r.Settlement, b, i, store.Finish, 0, false)
					}
				}
			}
			m.fetch(t, w, r)
		}
	}
	m.apply(t, store.Delete, m.in(store.Dead)...)
	m.pass(t, 25*60)
	m.check(t)
	for _, w := range m.workers {
		must(t, w.Retire(m.ctx, w.ID))
	}
}
