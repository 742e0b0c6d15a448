package engine

import (
	"context"
	"errors"
	"time"

	"github.com/ferryq/ferry/internal/store"
)

const (
	// An idle worker calls Redis this often, or sooner if its lease is short:
	// to renew, to look for dead workers, and in case a hint was lost.
	patrolEvery = 4500 * time.Millisecond
	// Outcomes wait this long at most for a call that also fetches.
	settleWithin = 5 * time.Millisecond
	// Jobs fetched ahead go back if they have not started by then.
	stallAfter = 100 * time.Millisecond
	// Redis may end a blocking command this late.
	blockSlack = 150 * time.Millisecond
	// How often a bounded run asks whether other workers have finished.
	drainEvery = 100 * time.Millisecond
)

// session is the loop's own state under one identity.
type session struct {
	*worker
	identity *store.Worker

	dry       bool // the last fetch found too little, and nothing has happened since
	listening bool // Redis will send a hint
	limited   bool
	isolating bool
	lastJob   time.Time
	timerAt   time.Time // when something falls due; zero if nothing does
	patrolAt  time.Time
	fireAfter time.Time
	marks     map[string]mark
}

// loop works under one identity after another until the stop is complete.
func (w *worker) loop() error {
	for {
		identity, err := w.join()
		if identity == nil {
			return err
		}
		s := &session{worker: w, identity: identity}
		own, all := identity.Hints()
		stops := []func(){w.client.Store.Signals.Listen(own, w.hint), w.client.Store.Signals.Listen(all, w.summon), w.client.Store.LogOutages()}
		s.run()
		for _, stop := range stops {
			stop()
		}
		w.client.gate.leave(w)
	}
}

// join gets a lease. It returns no identity if the worker stops first.
func (w *worker) join() (*store.Worker, error) {
	terms := w.Terms
	if w.joined.Load() && (terms.Start == "" || terms.Start == store.Latest) {
		terms.Start = store.Oldest // the group was there once: its name is no mistake, and what came since is its own
	}
	identity := w.client.Store.NewWorker(w.Target, terms)
	var pause store.Backoff
	for first := true; w.fetching.Err() == nil && w.life.Err() == nil; first = false {
		sent := time.Now()
		w.mu.Lock()
		info := w.describe(sent)
		w.mu.Unlock()

		err := identity.Join(w.fetching, *info)
		if err == nil {
			w.joined.Store(true)
			w.mu.Lock()
			w.identity, w.renewed = identity, sent
			w.mu.Unlock()
			return identity, nil
		}
		hopeless := store.Lasting(err) || w.UntilEmpty && w.For == 0 && time.Since(w.started) > store.Patience
		if errors.Is(err, store.ErrRule) || hopeless && !w.joined.Load() {
			return nil, err
		}
		if first {
			defer w.client.Store.LogOutages()()
		}
		pause.Wait(w.fetching)
	}
	return nil, nil
}

// run exchanges until the lease is lost or the stop is complete.
func (s *session) run() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for s.life.Err() == nil {
		s.mu.Lock()
		if s.worker.identity != s.identity {
			s.mu.Unlock()
			return
		}
		now := time.Now()
		request, until := s.plan(now)
		over := request == nil && s.over()
		s.mu.Unlock()

		switch {
		case request != nil:
			s.exchange(request)
		case over:
			var pause store.Backoff
			for s.identity.Retire(s.life, s.identity.ID) != nil && s.life.Err() == nil {
				pause.Wait(s.life)
			}
			return
		default:
			timer.Reset(until.Sub(now))
			select {
			case <-s.wake:
			case <-timer.C:
			case <-s.life.Done():
			}
		}
	}
}

// over reports whether a stop has nothing left to wait for. The caller holds mu.
func (s *session) over() bool {
	return s.fetching.Err() != nil && s.sorters == 0 && len(s.finished) == 0 && (s.busy == 0 || s.abandoned)
}

// plan returns the call to make now, or else when to plan again. The caller holds mu.
func (s *session) plan(now time.Time) (*store.Request, time.Time) {
	stopping := s.fetching.Err() != nil
	s.hurry = s.UntilEmpty && s.dry
	until := s.supervise(now, stopping)

	if s.summoned.Swap(false) {
		s.patrolAt = now
	}
	patrol := !now.Before(s.patrolAt)
	alerted := s.hinted.Swap(false) || !s.timerAt.IsZero() && !now.Before(s.timerAt)
	r := &store.Request{Mode: s.mode(stopping), Draining: s.UntilEmpty, Listen: true}
	r.Free, r.Ahead = s.demand(now)
	hungry := r.Mode == store.FetchAlone || r.Mode == store.FetchRun && (r.Free > 0 || r.Ahead > 0 && len(s.queue) <= s.lowWater)

	settleAt := s.finishedAt.Add(settleWithin)
	if len(s.queue) <= s.lowWater {
		settleAt = now
	}
	settle := len(s.finished) > 0 && !now.Before(settleAt)

	horizon := earliest(s.patrolAt, s.timerAt).Sub(now) - blockSlack
	mayBlock := s.Target.Kind == store.Queue && r.Mode == store.FetchRun && hungry && !s.limited && !s.UntilEmpty && s.busy+len(s.queue)+s.sorters == 0 &&
		now.Sub(s.lastJob) < patrolEvery && horizon > blockSlack/3
	switch {
	case patrol || settle || alerted || hungry && !s.dry:
		r.Listen = !mayBlock
	case mayBlock && s.borrowConnection():
		r.Block = horizon
	case hungry && !s.listening:
	default:
		if len(s.batches) == 0 {
			s.client.gate.exit(s.worker)
		}
		if len(s.finished) > 0 {
			until = earliest(until, settleAt)
		}
		return nil, earliest(earliest(until, s.patrolAt), s.timerAt)
	}

	if patrol {
		s.failOverruns(now)
		r.Patrol = s.describe(now)
	}
	n := 0
	for ; n < len(s.finished) && !r.Settlement.Full(); n++ {
		job := s.finished[n]
		r.Settlement.Add(job.batch.Batch, int(job.index), &job.outcome)
	}
	if rest := copy(s.finished, s.finished[n:]); rest > 0 {
		r.Ahead = 0 // fetch no faster than outcomes can leave
		s.finishedAt = time.Time{}
	}
	clear(s.finished[len(s.finished)-n:])
	s.finished = s.finished[:len(s.finished)-n]
	return r, now
}

func (s *session) borrowConnection() bool {
	select {
	case s.client.blocking <- struct{}{}:
		return true
	default:
		return false
	}
}

// mode says what the worker may fetch, given the jobs that must run alone in the process.
func (s *session) mode(stopping bool) store.Mode {
	gate := &s.client.gate
	switch {
	case stopping:
		return store.FetchNone
	case s.isolating:
		if len(s.batches) == 0 {
			gate.exit(s.worker)
		}
		if gate.claim(s.worker) && len(s.batches) == 0 && s.busy < s.Concurrency {
			return store.FetchAlone
		}
		return store.FetchSoon
	case gate.enter(s.worker):
		return store.FetchRun
	}
	return store.FetchNone
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// exchange sends a request until it is answered, or the lease is known to be lost.
func (s *session) exchange(r *store.Request) {
	var pause store.Backoff
	for {
		sent := time.Now()
		reply, err := s.send(r)
		if err == nil {
			s.apply(r, reply, sent)
			return
		}
		s.marks = nil // the outage may be why others have not renewed
		pause.Wait(s.life)

		s.mu.Lock()
		stopping, lost := s.fetching.Err() != nil, s.worker.identity != s.identity
		s.supervise(time.Now(), stopping)
		s.mu.Unlock()
		if lost || s.life.Err() != nil {
			return
		}
		if stopping {
			r.Mode = store.FetchNone
		}
	}
}

func (s *session) send(r *store.Request) (*store.Reply, error) {
	if r.Block == 0 {
		return s.identity.Exchange(s.life, r)
	}
	ctx, cancel := context.WithCancel(s.fetching)
	s.unblock.Store(&cancel)
	defer func() {
		s.unblock.Store(nil)
		cancel()
		r.Block = 0
		<-s.client.blocking
	}()
	if s.summoned.Load() {
		r.Block = 0
		return s.identity.Exchange(s.life, r)
	}
	return s.identity.Exchange(ctx, r)
}

func (s *session) apply(r *store.Request, reply *store.Reply, sent time.Time) {
	if reply.Lost {
		s.lose(s.identity)
		return
	}
	now := time.Now()
	s.mu.Lock()
	if s.worker.identity != s.identity {
		s.mu.Unlock()
		return
	}
	s.noteRenewal(sent)
	if !reply.Gap {
		for _, b := range r.Settlement.Confirm() {
			delete(s.batches, b.Name)
		}
	}
	for _, b := range reply.Batches {
		s.receive(s.identity, b, now, reply.Now)
		s.lastJob = now
	}
	s.obey(reply.Orders, now)
	s.dispatch(now)
	holding := len(s.batches) > 0
	s.mu.Unlock()

	if reply.Gap {
		s.reconcile(s.identity, reply.Now)
	}
	if reply.Refused {
		s.stop(fatal{store.ErrRule})
	}
	if reply.Regrouped {
		s.log.Warn("the group was gone from Redis, and was created again")
	}
	if reply.Missed > 0 {
		s.log.Error("entries were removed before the group had finished them", "count", reply.Missed)
	}

	fetched := r.Mode == store.FetchAlone || r.Mode == store.FetchRun && r.Free+r.Ahead > 0
	s.dry, s.listening, s.limited = fetched && !reply.More, r.Listen, reply.Limited
	if isolate := reply.Isolate || r.Mode == store.FetchAlone && len(reply.Batches) > 0; isolate != s.isolating && (isolate || r.Mode == store.FetchAlone) {
		s.isolating, s.dry = isolate, false
		if !isolate {
			s.client.gate.leave(s.worker)
		}
	}
	if reply.Drained && s.Target.Kind != store.Queue && (s.dry || reply.Sorts) {
		s.watch(s.identity)
	}

	local := func(ms int64) time.Time {
		if ms == 0 {
			return time.Time{}
		}
		return now.Add(time.Duration(min(ms-reply.Now, time.Hour.Milliseconds())) * time.Millisecond)
	}
	s.timerAt = local(reply.Timer)
	if r.Patrol != nil {
		s.patrolAt = earliest(now.Add(min(patrolEvery, s.Lease*45/100)), s.patrol(reply, now, local(reply.NextExpiry)))
	}
	switch tickAt := local(reply.Tick); {
	case reply.Tick > 0 && reply.Tick <= reply.Now && s.fetching.Err() == nil:
		s.timerAt = earliest(s.timerAt, s.fire(reply.Now))
	case s.UntilEmpty && reply.Empty && !holding:
		s.stop(nil)
	case reply.Tick > reply.Now:
		s.timerAt = earliest(s.timerAt, tickAt)
	}
	if s.UntilEmpty {
		s.timerAt = earliest(s.timerAt, now.Add(drainEvery))
	}
}

// fire fires the schedules that are due, and returns when to call Redis again.
func (s *session) fire(redisTime int64) time.Time {
	if time.Now().Before(s.fireAfter) {
		return s.fireAfter
	}
	ctx, cancel := context.WithTimeout(s.fetching, time.Second)
	defer cancel()
	if err := s.client.Store.FireSchedules(ctx, s.Target, time.UnixMilli(redisTime)); err != nil && ctx.Err() == nil {
		s.log.Error("cannot fire a schedule", "error", err)
		s.fireAfter = time.Now().Add(patrolEvery)
	}
	return time.Now()
}
