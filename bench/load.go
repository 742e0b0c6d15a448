package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/goccy/go-json"
)

// A load is what a contender is asked to do. A zero field takes its default.
type load struct {
	Size        int           // Bytes of JSON a job: 100.
	Jobs        int           // As many as fill the run's time.
	Producers   int           // Goroutines that push: 64.
	Concurrency int           // Handlers a process, shared among its queues: 64.
	Queues      int           // 1.
	Processes   int           // Worker processes; with none, handlers run in this one.
	Handler     time.Duration // How long a handler sleeps.
	SlowOneIn   int           // If set, only one job in so many sleeps.
	Crash       bool          // The handler kills its process.
	Server      serverKind
}

func (l load) withDefaults() load {
	l.Size = cmp.Or(l.Size, 100)
	l.Producers = cmp.Or(l.Producers, 64)
	l.Concurrency = cmp.Or(l.Concurrency, 64)
	l.Queues = cmp.Or(l.Queues, 1)
	return l
}

// handlersPerQueue is for contenders whose workers each serve one queue.
func (l load) handlersPerQueue() int { return max(1, l.Concurrency/l.Queues) }

// amplePool is enough connections that no caller waits for one.
func (l load) amplePool() int { return 2 * max(l.Producers, l.Concurrency) }

// perform does a handler's work.
func (l load) perform(j job) {
	if l.Handler > 0 && (l.SlowOneIn == 0 || j.N%l.SlowOneIn == 0) {
		time.Sleep(l.Handler)
	}
}

// A job is the payload. Every contender encodes it to JSON and decodes it
// again, with the library that Ferry uses.
type job struct {
	N       int    `json:"n"`
	To      string `json:"to,omitempty"`
	Subject string `json:"subject,omitempty"`
	Body    string `json:"body,omitempty"`
}

// sample returns a job that encodes to about l.Size bytes.
func (l load) sample() job {
	j := job{N: 10000, To: "user@example.com", Subject: "Your order", Body: "."}
	spare := l.Size - len(j.encode())
	if spare < 0 {
		return job{}
	}
	const text = "Your parcel left the warehouse today and should arrive on Monday. "
	j.Body += strings.Repeat(text, spare/len(text)+1)[:spare]
	return j
}

func (j job) encode() []byte {
	data, _ := json.Marshal(j) // Numbers and strings always encode.
	return data
}

// decodeAnd passes the job in data to a handler.
func decodeAnd(handle handler, data []byte) error {
	var j job
	if err := json.Unmarshal(data, &j); err != nil {
		return err
	}
	handle(j)
	return nil
}
