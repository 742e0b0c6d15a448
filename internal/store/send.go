package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/rueidis"
)

const replicaTimeout = 2 * time.Second

// errAgain comes with a receipt whose replication has yet to be asked about.
var errAgain = errors.New("replication is not confirmed")

// replicas is what a producer has learnt of its primary's replicas.
type replicas struct {
	// seen is when ROLE last showed one.
	seen time.Time
	// credit is how many more waits may go unconfirmed, where ROLE is denied, before the replica counts as gone.
	credit     int
	roleDenied bool
	waitDenied bool
	probed     time.Time
}

// plan says whether to ask for the server's role, and how many replicas to wait for and how long.
func (r *replicas) plan(configured int) (role bool, count int, timeout time.Duration) {
	switch {
	case configured != AutoReplicas:
		return false, configured, replicaTimeout
	case r.waitDenied:
		return false, 0, 0
	case r.credit > 0, time.Since(r.seen) < time.Second:
		// Older news would cost each idle producer a whole timeout after the replica has gone.
		return !r.roleDenied, 1, replicaTimeout
	case r.roleDenied && time.Since(r.probed) > 5*time.Second:
		// Only a wait can tell whether there is a replica.
		r.probed = time.Now()
		return false, 1, 20 * time.Millisecond
	}
	return !r.roleDenied, 0, 0
}

// send makes one attempt at a call. With a receipt, its error says why replication is not confirmed.
func (p *producer) send(c *call) (*receipt, error) {
	s := p.store
	drivers, err := s.connect(s.life)
	if err != nil {
		return nil, err
	}
	s.pushing <- struct{}{}
	defer func() { <-s.pushing }()
	l := &line{owner: p, lent: time.Now()}
	l.DedicatedClient, l.release = drivers.solo.Dedicate()
	rc, err := p.transmit(l, c, false)
	if err == nil && len(c.requests) == 1 {
		s.park(l)
	} else {
		l.release()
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
	return rc, p.confirm(replies[writes:], role, wanted, timeout)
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
		return invocation{pushShortcut, p.keys.declared[:shortcutKeys], s.withHead(p.keys, args)}, nil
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

// confirm reads the replies to ROLE and WAIT. If they did not come, the call
// goes again, perhaps to a new primary that does not have the write.
func (p *producer) confirm(replies []rueidis.RedisResult, role bool, wanted int, timeout time.Duration) error {
	r, auto := &p.replicas, p.store.options.Replicas == AutoReplicas
	if role {
		err := replies[0].Error()
		if r.roleDenied = denied(err); err != nil {
			return fmt.Errorf("%w: %w", errAgain, err)
		}
		if hasReplica(replies[0]) {
			r.seen = time.Now()
		} else if wanted > 0 {
			// The replica may have been promoted, and the driver has had the whole wait to hear of that.
			r.seen = time.Time{}
			return errAgain
		}
	}
	if wanted == 0 {
		return nil
	}

	confirmed, err := replies[len(replies)-1].AsInt64()
	switch {
	case denied(err) && auto:
		r.waitDenied = true
		return nil
	case denied(err):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", errAgain, err)
	}
	if r.roleDenied {
		if r.credit = max(r.credit-1, 0); confirmed > 0 {
			r.credit = 5
		}
	}
	if probe := timeout < replicaTimeout; int(confirmed) < wanted && !probe {
		return fmt.Errorf("%d of %d replicas confirmed within %v", confirmed, wanted, timeout)
	}
	return nil
}

func hasReplica(role rueidis.RedisResult) bool {
	reply, _ := role.ToArray()
	return len(reply) == 3 && len(items(reply[2])) > 0
}

func denied(err error) bool {
	reply, answered := rueidis.IsRedisErr(err)
	return answered && errors.Is(explain(replyError(reply.Error())), ErrRefused)
}
