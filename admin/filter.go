package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/internal/store"
)

// Filter picks the jobs that agree with every field that is set. Case matters in texts.
type Filter struct {
	// State Done stands for every finished job that is kept.
	State ferry.State `json:"state,omitempty"`
	// ID, Key and Worker must be equal.
	ID     string `json:"id,omitempty"`
	Key    string `json:"key,omitempty"`
	Worker string `json:"worker,omitempty"`
	// Error and Payload must be contained. Payload looks in a stream entry's names and values too.
	Error   string `json:"error,omitempty"`
	Payload string `json:"payload,omitempty"`
	// Cause is the Pattern of a [Cause].
	Cause string `json:"cause,omitempty"`
	// Since and Until bound when a job ended or, if it has not, when it was pushed.
	// Until itself is left out. A list's raw values have no time, and never match.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// listed are the states that can be scanned, in the order of a listing. A key's
// jobs then come in their turn: the one that runs or waits to be retried is first.
var listed = []ferry.State{ferry.Active, ferry.Delayed, ferry.Ready, ferry.Dead, ferry.Done}

var finished = []ferry.State{ferry.Done, ferry.Cancelled, ferry.Expired, ferry.Discarded, ferry.Skipped}

// listing returns the state under which the jobs of a state are listed.
func listing(state ferry.State) ferry.State {
	if slices.Contains(finished, state) {
		return ferry.Done
	}
	return state
}

// states returns where the filter's jobs may be.
func (f Filter) states(t Target) ([]ferry.State, error) {
	switch err := t.check(); {
	case err != nil:
		return nil, err
	case !t.HasJobs() && (f.State == "" || f.State == Published):
		return []ferry.State{Published}, nil
	case !t.HasJobs():
		return nil, t.checkHasJobs()
	case f.State == "" && f.Worker != "":
		return []ferry.State{ferry.Active}, nil
	case f.State == "":
		return listed, nil
	case !slices.Contains(listed, listing(f.State)):
		return nil, invalid("the state %q is not ready, delayed, active, dead or done", f.State)
	}
	return []ferry.State{listing(f.State)}, nil
}

// matches looks at the payload last, since that may take a call to Redis.
func (a *Admin) matches(ctx context.Context, t Target, f Filter, job *store.Status) (bool, error) {
	r, state := &job.Record, ferry.State(job.State)
	at := store.Time(max(r.Pushed, r.Ended))
	switch {
	case f.State != "" && f.State != state && f.State != listing(state),
		f.Key != "" && r.Key != store.Label(f.Key),
		f.Worker != "" && job.Worker != f.Worker,
		!strings.Contains(r.Error, f.Error),
		!f.Since.IsZero() && at.Before(f.Since),
		!f.Until.IsZero() && (at.IsZero() || !at.Before(f.Until)),
		f.Cause != "" && pattern(r.Error) != f.Cause:
		return false, nil
	case f.Payload == "":
		return true, nil
	}
	content, err := a.content(ctx, t, job.Body)
	texts := []string{content.Payload}
	if t.Kind == Stream {
		texts = content.Fields
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, f.Payload) }), err
}
