package store

import (
	"context"
	"slices"
	"strings"
	"time"
)

// Stats are a target's counts at one moment. For a topic or a stream itself,
// Done counts what Ferry has published and Length what is kept.
type Stats struct {
	// Ready includes the jobs that are Blocked by their key or Throttled by their rate key.
	Ready     int64 `json:"ready"`
	Blocked   int64 `json:"blocked"`
	Throttled int64 `json:"throttled"`
	Delayed   int64 `json:"delayed"`
	Active    int64 `json:"active"`
	Dead      int64 `json:"dead"`
	// Kept counts the finished jobs that are still on record.
	Kept int64 `json:"kept"`
	// ReadyUnknown is set when a stream's unread entries cannot be counted; Ready is then a lower bound.
	ReadyUnknown bool `json:"ready_unknown,omitempty"`

	// These count from the start. Failed counts attempts; the others count jobs.
	Done      int64 `json:"done"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Expired   int64 `json:"expired"`
	Discarded int64 `json:"discarded"`
	// Skipped counts duplicates, Recovered the jobs taken from crashed workers,
	// and Lost the entries that something else removed before a group finished them.
	Skipped   int64 `json:"skipped"`
	Recovered int64 `json:"recovered"`
	Lost      int64 `json:"lost"`

	Workers int64 `json:"workers"`
	// Length is the number of entries in a topic or a stream.
	Length int64 `json:"length,omitempty"`
	// Rule is how keys are derived from payloads.
	Rule string `json:"rule,omitempty"`

	Paused bool   `json:"-"`
	Limits Limits `json:"-"`
	Window Window `json:"-"`
	// Now is Redis's time. Oldest is since when the oldest ready job has been ready; it is zero if none is, or that is not known.
	Now    time.Time `json:"-"`
	Oldest time.Time `json:"-"`
	// Born is when the target was first used.
	Born time.Time `json:"-"`
}

// Stats counts a target's jobs. One that was never used has none.
func (s *Store) Stats(ctx context.Context, t Target) (Stats, error) {
	reply, err := s.call(ctx, statsScript, t)
	if err != nil {
		return Stats{}, err
	}
	var raw struct {
		Stats
		Now, Oldest, Born                 int64
		Paused, Concurrency, Rate, Period int
		KeyConcurrency                    int   `json:"key_concurrency"`
		KeyRate                           int   `json:"key_rate"`
		KeyPeriod                         int   `json:"key_period"`
		MaxBacklog                        int   `json:"max_backlog"`
		MaxAge                            int   `json:"max_age"`
		MaxLength                         int64 `json:"max_length"`
		Offset                            int64
	}
	if err := unmarshal(text(reply), &raw); err != nil {
		return Stats{}, err
	}
	span := func(ms int) time.Duration { return time.Duration(ms) * time.Millisecond }
	stats := raw.Stats
	stats.Now, stats.Oldest, stats.Paused = Time(raw.Now), Time(raw.Oldest), raw.Paused == 1
	stats.Born, stats.Window = Time(raw.Born), Window{span(raw.MaxAge), raw.MaxLength}
	stats.Limits = Limits{raw.Concurrency, raw.KeyConcurrency, Rate{raw.Rate, span(raw.Period)}, Rate{raw.KeyRate, span(raw.KeyPeriod)}, raw.MaxBacklog}
	if t.IsLog() {
		err = s.addLogStats(ctx, s.keys(t), &stats, raw.Offset > 0)
	}
	return stats, err
}

// addLogStats adds what only the stream knows. With counted, Ready has the unread entries already.
func (s *Store) addLogStats(ctx context.Context, k *keys, stats *Stats, counted bool) (err error) {
	if stats.Length, err = asInt(s.command(ctx, "XLEN", k.source)); err != nil || k.Group == "" {
		return err
	}
	groups, err := s.groups(ctx, k)
	group, ok := groups[k.Group]
	if err != nil || !ok {
		return err
	}
	if !counted {
		unread, known, err := s.unread(ctx, k, group)
		if err != nil {
			return err
		}
		stats.Ready, stats.ReadyUnknown = stats.Ready+unread, !known
	}
	next, err := s.Read(ctx, k.Target, group.LastDelivered, 1, 0)
	if len(next) > 0 {
		if at := EntryTime(next[0].Entry); stats.Oldest.IsZero() || at.Before(stats.Oldest) {
			stats.Oldest = at
		}
	}
	return err
}

// WorkerStatus is a worker as Redis knows it.
type WorkerStatus struct {
	WorkerInfo
	ID string
	// Expiry is when its lease ends. It is zero while its jobs are being recovered.
	Expiry time.Time
}

// Workers lists a target's workers, those whose lease has run out included.
func (s *Store) Workers(ctx context.Context, t Target) ([]WorkerStatus, error) {
	k := s.keys(t)
	leases, err := s.command(ctx, "ZRANGE", k.key("leases"), "0", "-1", "WITHSCORES")
	if err != nil {
		return nil, err
	}
	var workers []WorkerStatus
	for page := range slices.Chunk(scores(leases), callRecords) {
		ids := make([]string, len(page))
		for i, lease := range page {
			ids[i] = lease.Member
		}
		infos, err := s.command(ctx, "HMGET", k.key("workers"), ids...)
		if err != nil {
			return nil, err
		}
		for i, info := range items(infos) {
			worker := WorkerStatus{ID: ids[i], Expiry: Time(int64(page[i].Score))}
			if unmarshal(text(info), &worker.WorkerInfo) == nil { // else it has just left
				workers = append(workers, worker)
			}
		}
	}
	slices.SortFunc(workers, func(a, b WorkerStatus) int { return strings.Compare(a.ID, b.ID) })
	return workers, nil
}

// KeyStatus is a key and the jobs that have it.
type KeyStatus struct {
	Key string
	// Holders are the jobs that are ready, active or waiting to be retried; Waiting counts those behind them.
	Holders []string `json:"holders"`
	Waiting int64    `json:"waiting"`
}

// Keys returns up to limit keys, those with the most jobs waiting first.
func (s *Store) Keys(ctx context.Context, t Target, limit int) ([]KeyStatus, error) {
	k := s.keys(t)
	limit = min(max(limit, 1), callValues)
	deepest, err := s.command(ctx, "ZREVRANGE", k.key("depths"), "0", itoa(limit-1))
	if err != nil {
		return nil, err
	}
	others, err := s.command(ctx, "HRANDFIELD", k.key("holders"), itoa(limit))
	if err != nil {
		return nil, err
	}
	names, _ := deepest.AsStrSlice()
	rest, _ := others.AsStrSlice()
	slices.Sort(rest)
	var keys []KeyStatus
	for _, name := range append(names, rest...) {
		if len(keys) == limit || slices.ContainsFunc(keys, func(key KeyStatus) bool { return key.Key == name }) {
			continue
		}
		key, err := s.key(ctx, k, name)
		if err != nil {
			return nil, err
		}
		if len(key.Holders) > 0 {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// Key returns one key. It has no holders if no job has it.
func (s *Store) Key(ctx context.Context, t Target, name string) (KeyStatus, error) {
	return s.key(ctx, s.keys(t), Label(name))
}

func (s *Store) key(ctx context.Context, k *keys, name string) (KeyStatus, error) {
	key := KeyStatus{Key: name}
	reply, err := s.command(ctx, "HGET", k.key("holders"), name)
	if err != nil || reply.IsNil() {
		return key, err
	}
	err = unmarshal(text(reply), &key)
	for i, id := range key.Holders {
		key.Holders[i] = publicID(id)
	}
	return key, err
}

// Usage is what operators want of a target besides its Stats.
type Usage struct {
	// Memory is Redis's estimate in bytes, or -1 if it gives none.
	Memory int64
	// RateKeys counts those that have a turn to come.
	RateKeys int64
	// Latest are the last two samples.
	Latest []Sample
}

// Usage measures a target.
func (s *Store) Usage(ctx context.Context, t Target) (Usage, error) {
	reply, err := s.call(ctx, usageScript, t)
	if err != nil {
		return Usage{}, err
	}
	f := items(reply)
	latest, err := parseSamples(f[2])
	return Usage{Memory: count(f[0]), RateKeys: count(f[1]), Latest: latest}, err
}
