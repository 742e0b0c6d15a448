package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

var (
	usageScript = compose("usage")
	admitScript = compose("admit", "jobs", "receipts")
	siftScript  = compose("sift")
)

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

// Samples returns the last n samples, oldest first.
func (s *Store) Samples(ctx context.Context, t Target, n int) ([]Sample, error) {
	reply, err := s.command(ctx, "LRANGE", s.keys(t).key("history"), itoa(-n), "-1")
	if err != nil {
		return nil, err
	}
	return parseSamples(reply)
}

func parseSamples(reply rueidis.RedisMessage) ([]Sample, error) {
	samples := make([]Sample, len(items(reply)))
	for i, line := range items(reply) {
		var minute int64
		rest := text(line)
		for _, into := range []*int64{&minute, &samples[i].Done, &samples[i].Failed, &samples[i].Backlog} {
			var field string
			var err error
			field, rest, _ = strings.Cut(rest, " ")
			if *into, err = strconv.ParseInt(field, 10, 64); err != nil {
				return nil, errDamaged
			}
		}
		samples[i].Minute = time.Unix(minute*60, 0)
	}
	return samples, nil
}

// AtSource reports whether the page that a Scan of ready jobs returned with this
// cursor came from the user's list or the stream, whose jobs have no record.
func (c *Cursor) AtSource() bool { return c != nil && places[Ready][c.Place] == "source" }

// NextPage is how many values of a list or entries of a stream to ask for after
// a page. Their size is not known beforehand, so pages grow while they are small.
func NextPage(page []Status) int {
	largest := 1
	for _, job := range page {
		largest = max(largest, len(job.Body))
	}
	return min(pageAfter(len(page), largest), callRecords)
}

func pageAfter(n, largest int) int { return max(1, min(4*n, 2*callValues, callBytes/largest)) }

// EntryStatus describes an entry as a ready job.
func EntryStatus(entry Content) Status { return unreadStatus(entry) }

// NextTick returns when the first of a target's schedules is due, or the zero time.
func (s *Store) NextTick(ctx context.Context, t Target) (time.Time, error) {
	reply, err := s.command(ctx, "ZRANGE", s.keys(t).key("ticks"), "0", "0", "WITHSCORES")
	if err != nil || len(scores(reply)) == 0 {
		return time.Time{}, err
	}
	return Time(int64(scores(reply)[0].Score)), nil
}

// Progressing returns the IDs of the jobs that have saved progress.
func (s *Store) Progressing(ctx context.Context, t Target) (map[string]bool, error) {
	reply, err := s.command(ctx, "HKEYS", s.keys(t).key("progress"))
	ids := map[string]bool{}
	for _, id := range items(reply) {
		ids[publicID(text(id))] = true
	}
	return ids, err
}

// Admit stores jobs with their Body, Record, Progress and Result, under new IDs.
// It returns how many it got through, and how many of those it left out as duplicates.
func (s *Store) Admit(ctx context.Context, t Target, jobs []Status) (done, duplicates int, err error) {
	if _, err := s.command(ctx, "SADD", s.registryKey(), t.member()); err != nil {
		return 0, 0, err
	}
	for producer, call := s.newID(), 1; done < len(jobs); call++ {
		args, n, size := []string{producer, itoa(call), newSalt()}, 0, 0
		for ; done+n < len(jobs) && n < callRecords && size < callBytes; n++ {
			job, progress := jobs[done+n], ""
			if p := job.Progress; p.Done != 0 || p.Total != 0 || p.Note != "" || len(p.Checkpoint) > 0 {
				progress = marshal(p)
			}
			args = append(args, job.Record.encode(), string(job.Body), progress, job.Result)
			size += len(job.Body) + len(progress) + len(job.Result)
		}
		reply, err := s.call(ctx, admitScript, t, args...)
		var answer struct{ Duplicates int }
		if err == nil {
			err = unmarshal(text(reply), &answer)
		}
		if err != nil {
			return done, duplicates, err
		}
		done, duplicates = done+n, duplicates+answer.Duplicates
	}
	return done, duplicates, nil
}

// Sift removes the values of a user's list that contain a text, and tells removed
// of each page's count. It looks at no more values than the list had at the start.
func (s *Store) Sift(ctx context.Context, t Target, containing string, removed func(int64)) error {
	left, err := asInt(s.command(ctx, "LLEN", t.Name))
	for kept, page := int64(0), int64(1); err == nil && left > 0; {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A page is not cut short, so that the count is exact.
		reply, err := s.call(context.WithoutCancel(ctx), siftScript, t, containing, itoa(kept), itoa(min(page, left)), "removed by "+s.newID())
		if err != nil || count(items(reply)[0]) == 0 {
			return err
		}
		seen, gone, largest := count(items(reply)[0]), count(items(reply)[1]), count(items(reply)[2])
		kept, left, page = kept+seen-gone, left-seen, int64(pageAfter(int(seen), int(largest)))
		removed(gone)
	}
	return err
}

// Peek returns up to n of the oldest values of a user's list, oldest first, and how many to ask for next.
func (s *Store) Peek(ctx context.Context, list Target, n int) (values []string, next int, err error) {
	jobs, err := s.scanSource(ctx, list, &Cursor{}, n)
	values = make([]string, len(jobs))
	for i, job := range jobs {
		values[i] = string(job.Body[1:])
	}
	return values, NextPage(jobs), err
}

// Remove takes the oldest of each of the values out of a user's list. It makes
// one attempt at each, since a resend could take an equal value too.
func (s *Store) Remove(ctx context.Context, list Target, values []string) error {
	from := "-1"
	if list.RPush {
		from = "1"
	}
	for _, value := range values {
		if _, err := s.do(ctx, arbitrary("LREM", list.Name, from, value)); err != nil {
			return err
		}
	}
	return nil
}

// PutBack adds values, given oldest first, ahead of all that a user's list has. A resend adds them again.
func (s *Store) PutBack(ctx context.Context, list Target, values []string) error {
	name := "RPUSH"
	if list.RPush {
		name = "LPUSH"
	}
	values = slices.Clone(values)
	slices.Reverse(values)
	_, err := s.command(ctx, name, list.Name, values...)
	return err
}

// EntryBody packs a stream's entry from its names and values in turn.
func EntryBody(id string, fields []string) Body {
	return unreadStatus(Content{Entry: id, Fields: fields}).Body
}

// JobOptions returns the options of each of the schedule's jobs.
func (sc *Schedule) JobOptions() (Record, error) { return parseRecord(sc.Options) }

// Entry finds one entry of a topic or a stream.
func (s *Store) Entry(ctx context.Context, t Target, id string) (Content, bool, error) {
	if !isEntryID(id) || !strings.Contains(id, "-") {
		return Content{}, false, nil
	}
	reply, err := s.command(ctx, "XRANGE", s.keys(t).source, id, id)
	if err != nil || len(items(reply)) == 0 {
		return Content{}, false, err
	}
	fields, _ := items(items(reply)[0])[1].AsStrSlice()
	return Content{Entry: id, Fields: fields}, true, nil
}

// RecoverAll hands back the jobs of every crashed worker, for when no worker
// is left to do so. It returns ErrRefused if one is alive.
func (s *Store) RecoverAll(ctx context.Context, t Target) error {
	workers, err := s.Workers(ctx, t)
	if len(workers) == 0 {
		return err
	}
	now, err := s.Now(ctx, t)
	if err != nil {
		return err
	}
	alive := fmt.Errorf("%w: %s has live workers; stop them first", ErrRefused, t)
	if slices.ContainsFunc(workers, func(w WorkerStatus) bool { return w.Expiry.After(now) }) {
		return alive
	}
	reaper := s.NewWorker(t, Terms{})
	for _, w := range workers {
		if seized, _, err := reaper.Seize(ctx, w.ID, max(0, w.Expiry.UnixMilli())); !seized {
			return cmp.Or(err, alive)
		}
		batches, err := reaper.Held(ctx, w.ID)
		if err != nil {
			return err
		}
		for _, b := range batches {
			for i := 0; b.Left > 0; {
				var settlement Settlement
				for ; i < len(b.Jobs) && !settlement.Full(); i++ {
					if !b.Settled(i) {
						settlement.Add(b, i, &Outcome{Verb: Back})
					}
				}
				if applied, err := reaper.Recover(ctx, w.ID, &settlement); !applied || settlement.Empty() {
					return cmp.Or(err, alive)
				}
				settlement.Confirm()
			}
		}
		if err := reaper.Retire(ctx, w.ID); err != nil {
			return err
		}
	}
	return nil
}
