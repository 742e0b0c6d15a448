package engine

import "sync"

// gate lets one job have a client's process to itself. Workers are inside while
// they hold or fetch jobs. Once one claims the gate no other gets in, and when
// all are out the claimant may run its job alone.
type gate struct {
	mu       sync.Mutex
	inside   map[*worker]struct{}
	refused  map[*worker]struct{} // to be told when the claim ends
	claimant *worker
}

func add(set *map[*worker]struct{}, w *worker) {
	if *set == nil {
		*set = map[*worker]struct{}{}
	}
	(*set)[w] = struct{}{}
}

// enter reports whether w may fetch.
func (g *gate) enter(w *worker) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.claimant != nil {
		add(&g.refused, w)
		return false
	}
	add(&g.inside, w)
	return true
}

// exit says that w holds nothing.
func (g *gate) exit(w *worker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, was := g.inside[w]; was {
		if delete(g.inside, w); len(g.inside) == 0 && g.claimant != nil {
			g.claimant.nudge()
		}
	}
}

// claim reports whether w has the process to itself.
func (g *gate) claim(w *worker) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.claimant == nil {
		g.claimant = w
		for other := range g.inside {
			other.summon() // it may be blocked on a fetch
		}
	} else if g.claimant != w {
		add(&g.refused, w)
	}
	return g.claimant == w && len(g.inside) == 0
}

// leave is exit, and also ends w's claim.
func (g *gate) leave(w *worker) {
	g.exit(w)
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.refused, w)
	if g.claimant == w {
		g.claimant = nil
		for other := range g.refused {
			other.hint()
		}
		clear(g.refused)
	}
}
