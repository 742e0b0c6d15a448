package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/rueidis"
)

// send makes one attempt at a call. With a receipt, its error says why replication is not confirmed.
func (p *producer) send(c *call) (*receipt, error) {
	s := p.store
	drivers, err := s.connect(s.life)
	if err != nil {
		return nil, err
	}
	s.pushing <- struct{}{}
	defer func() { <-s.pushing }()
	l := &line{owner: p, lent: time.Now(), primary: drivers.primary()}
	l.DedicatedClient, l.release = drivers.solo.Dedicate()
	rc, err := p.transmit(l, c, false)
	if err == nil && len(c.requests) == 1 {
		s.park(l)
		time.AfterFunc(2*steady, func() { s.drop(l) })
	} else {
		l.release()
	}
	if errors.Is(err, errAlone) && s.vouch(l.primary) {
		err = nil
	}
	return rc, err
}

// transmit is send on a given line. The script and WAIT share it, and it follows
// no redirect: on any other, WAIT would confirm a write that it knows nothing of.
func (p *producer) transmit(l *line, c *call, withSource bool) (*receipt, error) {
	s, b, now := p.store, l.B(), time.Now()
	in, blobs := p.invocation(c, now)
	// The driver closes a connection at once, unasked, only under a command that is said to block.
	commands := []rueidis.Completed{in.build(b, withSource).Blocking()}
	if len(blobs) > 0 {
		commands = p.withBodies(b, commands[0], blobs)
	}
	writes := len(commands)
	role, wanted, timeout := p.replicas.plan(s.options.Replicas)
	if role {
		commands = append(commands, b.Role().Build())
	}
	if wanted > 0 {
		commands = append(commands, b.Wait().Numreplicas(int64(wanted)).Timeout(timeout.Milliseconds()).Build())
	}

	ctx, cancel := context.WithDeadline(context.Background(), now.Add(s.redis.ConnWriteTimeout+timeout))
	defer cancel()
	replies := l.DoMulti(ctx, commands...)
	if role && wanted == 0 && hasReplica(replies[writes]) {
		wanted, timeout = 1, replicaTimeout
		replies = append(replies, l.Do(ctx, b.Wait().Numreplicas(1).Timeout(timeout.Milliseconds()).Build()))
	}
	if len(blobs) > 0 && replies[0].Error() == nil && replies[writes-1].Error() != nil {
		l.Close() // it may be left inside the transaction
	}

	answer, err := p.result(replies[:writes], blobs)
	switch {
	case hasCode(err, "NOSCRIPT") && !withSource:
		return p.transmit(l, c, true)
	case err != nil:
		return nil, err
	case answer.IsNil():
		p.shortcutUntil = time.Time{}
		return p.transmit(l, c, false)
	}
	rc := &receipt{}
	if err := unmarshal(text(answer), rc); err != nil {
		return nil, err
	}
	if rc.Unlimited {
		p.shortcutUntil = now.Add(steady)
	}
	return rc, p.confirm(l, replies[writes:], role, wanted, timeout)
}

// withBodies puts a push in a transaction that first stores its large bodies, and leaves none behind.
func (p *producer) withBodies(b rueidis.Builder, push rueidis.Completed, blobs []string) []rueidis.Completed {
	key, mark := p.keys.key("bodies"), blobs[0]+"?"
	fields := []string{mark}
	for pair := range slices.Chunk(blobs, 2) {
		fields = append(fields, pair[0])
	}
	return []rueidis.Completed{
		b.Multi().Build(), arbitrary("HSET", key, append(blobs, mark, "")...)(b), push,
		invocation{unstageScript, []string{key}, fields}.build(b, true).Build(), b.Exec().Build(),
	}
}

// invocation returns the script that stores a call, and the large bodies to store before it.
func (p *producer) invocation(c *call, now time.Time) (in invocation, blobs []string) {
	s := p.store
	if p.keys.IsLog() {
		return s.invoke(publishScript, p.keys, "", publishArgs([]string{p.id, itoa(c.number)}, c.requests)...), nil
	}
	args, blobs, plain := s.pushArgs([]string{p.id, itoa(c.number), c.salt}, p.keys.Kind, c.requests)
	if plain && !c.inDoubt && now.Before(p.shortcutUntil) {
		return invocation{pushShortcut, p.keys.forPush, s.withHead(p.keys, args)}, nil
	}
	return s.invoke(pushScript, p.keys, "", args...), blobs
}

// result finds the script's answer among the replies to the writes.
func (p *producer) result(replies []rueidis.RedisResult, blobs []string) (answer rueidis.RedisMessage, err error) {
	s := p.store
	if _, refused := rueidis.IsRedisErr(replies[0].Error()); refused && len(blobs) > 0 {
		replies, blobs = replies[2:3], nil // without MULTI the script has run by itself, if the bodies were there
	}
	for _, reply := range replies {
		if answer, err = reply.ToMessage(); err != nil && !rueidis.IsRedisNil(err) {
			return answer, s.observe(s.life, err)
		}
	}
	if len(blobs) > 0 {
		answer = items(answer)[1]
		return answer, s.observe(s.life, answer.Error())
	}
	return answer, s.observe(s.life, nil)
}
