package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
)

// onceLife is how long an idempotency key is remembered.
const onceLife = 24 * time.Hour

// ErrKeyReused refuses an idempotency key that came with another request.
var ErrKeyReused = fmt.Errorf("%w: the idempotency key was used for a different request", ErrRefused)

// PushOnce is a Producer's push that stores items once, however often and from
// wherever it is called with the same key. A repeat returns the same Refs, and
// stores what an earlier call did not get to.
//
// Each call to Redis goes under a producer's name made from the key, so the
// receipts that make a resend safe make a repeat safe too.
func (s *Store) PushOnce(ctx context.Context, t Target, key string, items []Item) ([]Ref, error) {
	salt, err := s.claim(ctx, t, key, items)
	if err != nil {
		return nil, &PushError{Outcome: ErrNotStored, Cause: err}
	}
	refs := make([]Ref, 0, len(items))
	for len(refs) < len(items) {
		r := &request{}
		r.fill(t.Kind, items[len(refs):])
		p := &producer{store: s, keys: s.keys(t), id: fmt.Sprintf("once:%s:%d:%s", salt, len(refs), Label(key))}
		stored, failure := p.sendOnce(ctx, r, salt)
		if refs = append(refs, stored...); failure != nil {
			failure.Stored = len(refs)
			return refs, failure
		}
	}
	return refs, nil
}

// claim ties a key to its items, and returns the salt of their IDs.
func (s *Store) claim(ctx context.Context, t Target, key string, items []Item) (string, error) {
	hash := sha256.New()
	for _, item := range items {
		frames := appendFrame(appendFrame(appendFrame(nil, string(item.payload)), string(item.body)), item.record)
		for _, field := range item.fields {
			frames = appendFrame(frames, field)
		}
		hash.Write(append(frames, ';'))
	}
	digest := fmt.Sprintf("%x ", hash.Sum(nil)[:16])
	if err := t.Check(); err != nil {
		return "", err
	}
	if _, err := patiently(ctx, s, func() (any, error) { return nil, s.register(ctx, t) }); err != nil && !errors.Is(err, ErrFull) {
		return "", err
	}
	reply, err := s.call(ctx, claimScript, t, "claim", "key:"+Label(key), digest+newSalt(), itoa(millis(onceLife)))
	salt, same := strings.CutPrefix(text(reply), digest)
	if err == nil && !same {
		err = ErrKeyReused
	}
	return salt, err
}

func (p *producer) sendOnce(ctx context.Context, r *request, salt string) ([]Ref, *PushError) {
	s := p.store
	c := &call{requests: []*request{r}, number: 1, salt: salt}
	var rc *receipt
	var unconfirmed error
	_, err := patiently(ctx, s, func() (any, error) {
		answer, err := p.send(c)
		if c.inDoubt = c.inDoubt || !harmless(err); answer == nil {
			return nil, err
		}
		if rc, unconfirmed = answer, err; errors.Is(err, errAgain) {
			return nil, err
		}
		return nil, nil
	})
	if rc == nil && c.inDoubt {
		return nil, &PushError{Outcome: ErrUnknown, Unknown: len(r.items), Cause: err}
	} else if rc == nil {
		return nil, &PushError{Outcome: ErrNotStored, Cause: err}
	}

	// The receipt outlives the claim, so that no repeat finds one without the other.
	_, err = s.call(context.WithoutCancel(ctx), claimScript, p.keys.Target, "extend", p.id, "", itoa(millis(onceLife+time.Hour)))
	switch refs := rc.refs(p.keys.Kind, c); {
	case len(refs) == 0:
		return nil, &PushError{Outcome: ErrNotStored, Cause: ErrBacklog}
	case unconfirmed != nil || err != nil:
		return refs, &PushError{Outcome: ErrNotReplicated, Cause: cmp.Or(unconfirmed, err)}
	default:
		return refs, nil
	}
}
