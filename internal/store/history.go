package store

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// Sample holds a target's counters as they were at its first change in a
// minute. A minute without a sample had no change.
type Sample struct {
	Minute                time.Time
	Done, Failed, Backlog int64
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
				return nil, ErrDamaged
			}
		}
		samples[i].Minute = time.Unix(minute*60, 0)
	}
	return samples, nil
}
