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

// send transmits a call once. With a receipt, its error says why replication is not confirmed.
//
// The script and WAIT share one connection that follows no redirect: on any
// other, WAIT would confirm a write that it knows nothing of.
func (p *producer) send(requests []*request, salt string, withSource bool) (*receipt, error) {
	s := p.store
	l, err := s.connect(s.life)
	if err != nil {
		return nil, err
	}
	head := []string{p.id, itoa(p.calls)}
	var in invocation
	var blobs []string
	if p.keys.IsLog() {
		in = s.invoke(publishScript, p.keys, "", append(head, publishArgs(requests)...)...)
	} else {
		var args []string
		args, blobs = s.pushArgs(p.keys.Kind, requests)
		in = s.invoke(pushScript, p.keys, "", slices.Concat(head, []string{salt}, args)...)
	}

	b := l.solo.B()
	commands := []rueidis.Completed{in.command(b, withSource)}
	if len(blobs) > 0 {
		commands = []rueidis.Completed{b.Multi().Build(), arbitrary("HSET", p.keys.key("bodies"), blobs...)(b), commands[0], b.Exec().Build()}
	}
	writes := len(commands)
	role, wanted, timeout := p.replicas.plan(s.options.Replicas)
	if role {
		commands = append(commands, b.Role().Build())
	}
	if wanted > 0 {
		commands = append(commands, b.Wait().Numreplicas(int64(wanted)).Timeout(timeout.Milliseconds()).Build())
	}

	s.pushing <- struct{}{}
	conn, release := l.solo.Dedicate()
	ctx, cancel := context.WithTimeout(context.Background(), s.redis.ConnWriteTimeout+replicaTimeout)
	replies := conn.DoMulti(ctx, commands...)
	if role && wanted == 0 && hasReplica(replies[writes]) {
		wanted, timeout = 1, replicaTimeout
		replies = append(replies, conn.Do(ctx, b.Wait().Numreplicas(1).Timeout(timeout.Milliseconds()).Build()))
	}
	cancel()
	if len(blobs) > 0 && replies[writes-1].Error() != nil {
		conn.Close() // it may be left inside the transaction
	}
	release()
	<-s.pushing

	answer, err := p.result(replies[:writes], blobs)
	if hasCode(err, "NOSCRIPT") && !withSource {
		return p.send(requests, salt, true)
	} else if err != nil {
		return nil, err
	}
	rc := &receipt{}
	if err := unmarshal(text(answer), rc); err != nil {
		return nil, err
	}
	return rc, p.confirm(replies[writes:], role, wanted, timeout)
}

// result finds the script's answer among the replies to the writes.
func (p *producer) result(replies []rueidis.RedisResult, blobs []string) (answer rueidis.RedisMessage, err error) {
	s := p.store
	if _, refused := rueidis.IsRedisErr(replies[0].Error()); refused && len(blobs) > 0 {
		replies, blobs = replies[2:3], nil // without MULTI the script has run by itself, if the bodies were there
	}
	for _, reply := range replies {
		if answer, err = reply.ToMessage(); err != nil {
			return answer, s.observe(s.life, err)
		}
	}
	if len(blobs) > 0 {
		answer = items(answer)[1]
		if err = answer.Error(); err != nil {
			// The transaction stored the bodies, and the script did not run.
			fields := make([]string, 0, len(blobs)/2)
			for pair := range slices.Chunk(blobs, 2) {
				fields = append(fields, pair[0])
			}
			_, _ = s.command(s.life, "HDEL", p.keys.key("bodies"), fields...)
		}
	}
	return answer, s.observe(s.life, err)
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
