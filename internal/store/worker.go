package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// Worker is one identity under which jobs are held. After it loses its lease,
// the same process comes back as a new Worker.
type Worker struct {
	ID string

	store *Store
	keys  *keys
	terms Terms
	calls int64
	// irregular is set while the last call that brought jobs showed the shortcut to be of no use.
	irregular bool
	// refreshed is the pending entry after which the next patrol goes on, if the last did not get to the end.
	refreshed string
}

// Terms are what a worker tells Redis of itself.
type Terms struct {
	Lease time.Duration
	// Rule names how keys are derived from payloads. All workers of a target must agree.
	Rule string
	// Start is where a missing group is created. Without it, a missing group is an error.
	Start string
	// ClaimAfter is how long an outside consumer's entry is pending before it is taken. Zero is never.
	ClaimAfter time.Duration
}

// WorkerInfo is what operators see of a worker.
type WorkerInfo struct {
	Host        string `json:"host"`
	PID         int    `json:"pid"`
	Concurrency int    `json:"concurrency"`
	// Uptime, like a Running's Elapsed, is in milliseconds as of the worker's last patrol.
	Uptime   int64     `json:"uptime"`
	Lease    int64     `json:"lease"`
	Busy     int       `json:"busy"`
	Stuck    int       `json:"stuck,omitempty"`
	Stopping bool      `json:"stopping,omitempty"`
	Running  []Running `json:"running,omitempty"` // the longest runs
}

// Running is one job in a handler's hands.
type Running struct {
	ID      string `json:"id"`
	Key     string `json:"key,omitempty"`
	Elapsed int64  `json:"elapsed"`
	// Stuck is set when the handler runs on past its timeout.
	Stuck bool `json:"stuck,omitempty"`
}

// NewWorker names a worker. Join makes it known to Redis.
func (s *Store) NewWorker(t Target, terms Terms) *Worker {
	return &Worker{ID: s.newID(), store: s, keys: s.keys(t), terms: terms}
}

// Hints are the Signals that a worker listens to: its own, and its target's.
func (w *Worker) Hints() (own, all string) { return w.ID, w.keys.key("meta") }

// Join makes one attempt to get a lease.
func (w *Worker) Join(ctx context.Context, info WorkerInfo) error {
	_, err := w.store.run(ctx, joinScript, w.keys, w.ID, w.ID, itoa(millis(w.terms.Lease)), marshal(info), w.terms.Rule, w.terms.Start)
	if err != nil {
		return err
	}
	if err := w.store.register(ctx, w.keys.Target); !errors.Is(err, ErrFull) {
		return err
	}
	return nil
}

// Mode says what an exchange may fetch.
type Mode string

// The modes.
const (
	FetchNone  Mode = "none"
	FetchRun   Mode = "run"
	FetchSoon  Mode = "wait"  // nothing, while the process empties for FetchAlone
	FetchAlone Mode = "alone" // one job that was in two crashes
)

// Request is one exchange. Once sent, its Settlement must not change until it is answered.
type Request struct {
	Settlement Settlement
	Mode       Mode
	// Free is how many jobs can start now; Ahead is how many more are wanted where no limit is set.
	Free, Ahead int
	// Listen asks for a hint when there is work, if this call finds too little.
	Listen bool
	// Draining asks whether the target is empty.
	Draining bool
	// Patrol, if set, also asks for expired leases and operators' orders.
	Patrol *WorkerInfo
	// Block waits that long for a push before the call runs. The call must
	// listen, fetch to run and do nothing else.
	Block time.Duration
}

// Reply answers a Request. Times are Redis's, in Unix milliseconds.
type Reply struct {
	Now     int64    `json:"now"`
	Batches []*Batch `json:"-"`

	// Lost: the lease is gone, and nothing was settled. Gap: Redis lost writes; see what Held returns.
	Lost bool `json:"lost"`
	Gap  bool `json:"gap"`
	// Refused: the stored key rule is no longer this worker's.
	Refused bool `json:"refused"`

	// More: another call may find more. Drained: the inlet was seen empty. Empty: so is everything else.
	More    bool `json:"more"`
	Drained bool `json:"drained"`
	Empty   bool `json:"empty"`
	// Sorts: new jobs are fetched to be sorted, even when no slot is free.
	Sorts   bool `json:"sorts"`
	Limited bool `json:"limited"`
	// Isolate: a job waits to run alone, and this worker is to take it.
	Isolate bool `json:"isolate"`
	// Timer is when something falls due, and Tick when a schedule does.
	Timer int64 `json:"timer"`
	Tick  int64 `json:"tick"`

	Expired    map[string]int64 `json:"expired"`
	NextExpiry int64            `json:"next_expiry"`
	// Orders maps the IDs of active jobs to the state that an operator wants them in.
	Orders map[string]State `json:"orders"`

	// Unfinished: the patrol has more to trim or to refresh. Regrouped: the group was missing.
	// Missed: so many entries were removed before the group read them.
	Unfinished bool  `json:"unfinished"`
	Regrouped  bool  `json:"regrouped"`
	Missed     int64 `json:"missed"`
	// Refreshed is the last of a full page of pending entries.
	Refreshed string `json:"refreshed"`
}

// Exchange makes one attempt to settle and fetch. After an error, the next
// attempt is taken as the same call.
func (w *Worker) Exchange(ctx context.Context, r *Request) (*Reply, error) {
	info := ""
	if r.Patrol != nil {
		info = marshal(r.Patrol)
	}
	in := w.store.invoke(exchangeScript, w.keys, w.ID, r.Settlement.appendTo([]string{
		w.ID, itoa(w.calls + 1), itoa(millis(w.terms.Lease)), w.terms.Rule, newSalt(),
		itoa(r.Free), itoa(r.Ahead), string(r.Mode), flag(r.Listen), flag(r.Draining), info, itoa(millis(w.terms.ClaimAfter)), w.refreshed,
	})...)

	var message rueidis.RedisMessage
	var err error
	if r.Block > 0 {
		message, err = w.awaitPush(ctx, r, in)
	}
	if r.Block == 0 || err == nil && message.IsNil() {
		message, err = w.store.eval(ctx, in)
	}
	if err != nil {
		return nil, err
	}

	reply, parts := &Reply{}, items(message)
	if len(parts) == 0 {
		return nil, ErrDamaged
	}
	if err := unmarshal(text(parts[0]), reply); err != nil {
		return nil, err
	}
	if reply.Batches, err = parseBatches(parts[1:]); err != nil {
		return nil, err
	}
	if orders := reply.Orders; orders != nil {
		reply.Orders = make(map[string]State, len(orders))
		for id, state := range orders {
			reply.Orders[publicID(id)] = state
		}
	}
	if r.Patrol != nil {
		w.refreshed = reply.Refreshed
	}
	if len(reply.Batches) > 0 {
		w.irregular = reply.Timer+reply.Tick > 0 || slices.ContainsFunc(reply.Batches[0].Jobs, func(j Job) bool { return j.Record != nil })
	}
	w.calls++
	return reply, nil
}

// awaitPush sends an exchange behind a blocking wait for a push. It returns nil if the shortcut declined.
func (w *Worker) awaitPush(ctx context.Context, r *Request, in invocation) (rueidis.RedisMessage, error) {
	if !w.irregular && w.terms.Rule == "" {
		in = invocation{wokenShortcut, append(slices.Clip(w.keys.forWoken), w.keys.held(w.ID)),
			[]string{itoa(w.store.skew.Load()), w.ID, itoa(w.calls + 1), itoa(millis(w.terms.Lease)), itoa(r.Free)}}
	}
	message, err := w.store.block(ctx, r.Block, func(b rueidis.Builder) []rueidis.Completed {
		return []rueidis.Completed{b.Blpop().Key(w.keys.key("wake")).Timeout(r.Block.Seconds()).Build(), in.build(b, false).Build()}
	})
	if hasCode(err, "NOSCRIPT") {
		return w.store.eval(ctx, in)
	}
	return message, err
}

func parseBatches(replies []rueidis.RedisMessage) ([]*Batch, error) {
	batches := make([]*Batch, len(replies))
	for i, reply := range replies {
		var err error
		if batches[i], err = parseBatch(reply); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

// block sends commands, of which the first waits for up to wait, on a
// connection of their own, and returns the last reply. It is cut short with ctx.
func (s *Store) block(ctx context.Context, wait time.Duration, build func(rueidis.Builder) []rueidis.Completed) (rueidis.RedisMessage, error) {
	l, err := s.connect(ctx)
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	conn, release := l.solo.Dedicate()
	// With only a deadline the driver reads on this goroutine, which is the quickest way to wake.
	call, cancel := context.WithTimeout(context.Background(), wait+s.redis.ConnWriteTimeout)
	defer cancel()
	closed := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		conn.Close()
		close(closed)
	})
	replies := conn.DoMulti(call, build(conn.B())...)
	if !stop() {
		<-closed
	}
	release()
	reply, err := replies[len(replies)-1].ToMessage()
	if rueidis.IsRedisNil(err) {
		err = nil
	}
	return reply, s.observe(ctx, err)
}

// AwaitEntries blocks for up to wait, until the user's list or the stream may
// have something new. It takes nothing, and returns false if the time ran out.
func (w *Worker) AwaitEntries(ctx context.Context, wait time.Duration) (bool, error) {
	k := w.keys
	if !k.IsLog() {
		return w.store.AwaitValue(ctx, k.Target, wait)
	}
	groups, err := w.store.groups(ctx, k)
	group, ok := groups[k.Group]
	if err != nil || !ok {
		return false, errors.Join(err, ErrNotFound)
	}
	reply, err := w.store.block(ctx, wait, xread(k, group.LastDelivered, 1, wait))
	return err == nil && !reply.IsNil(), err
}

// Renew makes one attempt to extend the lease. It returns ErrLeaseLost if it is gone.
func (w *Worker) Renew(ctx context.Context) error {
	return leaseHeld(w.store.eval(ctx, invocation{renewScript, []string{w.keys.key("leases")},
		[]string{itoa(w.store.skew.Load()), w.ID, itoa(millis(w.terms.Lease))}}))
}

func leaseHeld(reply rueidis.RedisMessage, err error) error {
	n, err := asInt(reply, err)
	if err == nil && n == 0 {
		return ErrLeaseLost
	}
	return err
}

// Open returns the content of a job, which takes a call to Redis if its body is
// a pointer. It is slow to believe that there is nothing there: in a failover,
// the connection that reads it may lead to the other primary.
func (w *Worker) Open(ctx context.Context, b Body) (Content, error) {
	if !b.IsPointer() {
		return b.Open(w.keys.Kind)
	}
	var pause Backoff
	for began := time.Now(); ; {
		switch stored, err := w.store.load(ctx, w.keys, b); {
		case err == nil && b.pointsToBare():
			return Content{Payload: string(stored)}, nil
		case err == nil:
			return stored.Open(w.keys.Kind)
		case !errors.Is(err, ErrNotFound) || time.Since(began) > Patience:
			return Content{}, err
		case !pause.Wait(ctx):
			return Content{}, ctx.Err()
		}
	}
}

// Held returns what the named worker of the same target holds, oldest first.
func (w *Worker) Held(ctx context.Context, worker string) ([]*Batch, error) {
	return w.store.held(ctx, w.keys, worker)
}

func (s *Store) held(ctx context.Context, k *keys, worker string) ([]*Batch, error) {
	fields, err := s.command(ctx, "HKEYS", k.held(worker))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, field := range items(fields) {
		if name, ok := strings.CutSuffix(text(field), ".left"); ok {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(fmt.Sprintf("%20s", a), fmt.Sprintf("%20s", b)) })

	var batches []*Batch
	for len(names) > 0 {
		reply, err := patiently(ctx, s, func() (rueidis.RedisMessage, error) {
			return s.run(ctx, heldScript, k, worker, appendList(nil, names[:min(len(names), callRecords)]...)...)
		})
		if err != nil {
			return nil, err
		}
		found, err := parseBatches(items(reply)[1:])
		if err != nil {
			return nil, err
		}
		read, _ := items(reply)[0].AsInt64()
		batches, names = append(batches, found...), names[read:]
	}
	return batches, nil
}

// Seize ends the lease of another worker, if its expiry is still the one seen and
// no live worker has done so. deaths counts the workers that have died at
// recovering it since that last made headway.
func (w *Worker) Seize(ctx context.Context, worker string, expiry int64) (seized bool, deaths int, err error) {
	n, err := asInt(w.store.run(ctx, seizeScript, w.keys, worker, worker, itoa(expiry), w.ID))
	return err == nil && n >= 0, int(n), err
}

// Recover settles jobs of a seized worker. It returns false if someone else was quicker.
func (w *Worker) Recover(ctx context.Context, worker string, s *Settlement) (bool, error) {
	n, err := asInt(w.store.run(ctx, recoverScript, w.keys, worker, s.appendTo([]string{worker, w.ID})...))
	return n == 1, err
}

// Retire removes the named worker, unless it still holds jobs.
func (w *Worker) Retire(ctx context.Context, worker string) error {
	_, err := w.store.run(ctx, retireScript, w.keys, worker, worker)
	return err
}
