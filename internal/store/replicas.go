package store

import (
	"errors"
	"fmt"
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

// confirm reads the replies to ROLE and WAIT. If they did not come, the call
// goes again, perhaps to a new primary that does not have the write.
func (p *producer) confirm(l *line, replies []rueidis.RedisResult, role bool, wanted int, timeout time.Duration) error {
	r, auto := &p.replicas, p.store.options.Replicas == AutoReplicas
	if role {
		err := replies[0].Error()
		if r.roleDenied = denied(err); err != nil {
			return fmt.Errorf("%w: %w", errAgain, err)
		}
		if hasReplica(replies[0]) {
			r.seen = time.Now()
			p.store.lone.Store(nil)
		} else if wanted > 0 {
			// The replica may have been promoted, and the driver has had the whole wait to hear of that.
			r.seen = time.Time{}
			return errAgain
		} else if !p.store.stillLone(l.primary) {
			return errAlone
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
