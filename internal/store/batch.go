package store

import (
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

// Job is one job as it is stored.
type Job struct {
	ID   string
	Body Body
	// Pushed is when Redis took the job in, in Unix milliseconds.
	Pushed int64
	// Record is nil for a plain job that has never left the fast path.
	Record *Record
}

// Purpose says why a Batch was fetched.
type Purpose byte

// The purposes.
const (
	ToRun      Purpose = 'r'
	ToRunAlone Purpose = 'a'
	ToSort     Purpose = 's'
)

// Batch is the jobs that one call gave to a worker.
type Batch struct {
	Name string
	Jobs []Job
	// Left is how many of them Redis knows to be unsettled.
	Left int
	// HasProgress is false if none of the jobs can have saved progress.
	HasProgress bool

	marks []byte // '1' for each settled job
}

// Purpose says why the batch was fetched.
func (b *Batch) Purpose() Purpose { return Purpose(b.Name[len(b.Name)-1]) }

// Settled reports whether Redis has the outcome of the i-th job.
func (b *Batch) Settled(i int) bool { return i < len(b.marks) && b.marks[i] == '1' }

// Rewind takes on what Redis knows of the same batch.
func (b *Batch) Rewind(stored *Batch) { b.Left, b.marks = stored.Left, stored.marks }

// parseBatch reads what the prelude's batch_reply returns.
func parseBatch(reply rueidis.RedisMessage) (*Batch, error) {
	fields := items(reply)
	if len(fields) < 3 {
		return nil, ErrDamaged
	}
	left, marks, _ := strings.Cut(text(fields[1]), " ")
	b := &Batch{Name: text(fields[0]), marks: []byte(marks)}
	b.Left, _ = strconv.Atoi(left)
	var records, bodies []rueidis.RedisMessage
	if len(fields) == 6 {
		progress, _ := fields[5].AsInt64()
		records, bodies, b.HasProgress = items(fields[3]), items(fields[4]), progress == 1
	}

	var err error
	if b.Jobs, err = parseJobs(make([]Job, 0, b.Left), text(fields[2])); err != nil {
		return nil, err
	}
	slab, n := make([]Record, len(records)), 0
	for i := range b.Jobs {
		if job := &b.Jobs[i]; job.Body == "" && n < len(records) {
			// A settled record may be gone, and a damaged one keeps no body, so it ends dead.
			if unmarshal(text(records[n]), &slab[n]) == nil {
				job.Body = Body(text(bodies[n]))
			}
			job.Record, job.Pushed = &slab[n], slab[n].Pushed
			n++
		}
	}
	return b, nil
}

// parseJobs reads chunks and references to records. A record's job has no body yet.
func parseJobs(jobs []Job, s string) ([]Job, error) {
	// The IDs are cut from one string, apart from the bodies: users keep IDs for long.
	var ids strings.Builder
	ids.Grow(cap(jobs) * idLength)
	for s != "" {
		if s[0] == '@' {
			var id string
			id, s, _ = strings.Cut(s[1:], " ")
			jobs = append(jobs, Job{ID: publicID(id)})
			continue
		}
		var header [5]string // first, count, live, time, salt
		for i := range header {
			header[i], s, _ = strings.Cut(s, " ")
		}
		seq, err1 := strconv.ParseInt(header[0], 10, 64)
		count, err2 := strconv.Atoi(header[1])
		pushed, err3 := strconv.ParseInt(header[3], 10, 64)
		if err1 != nil || err2 != nil || err3 != nil {
			return nil, ErrDamaged
		}
		for i := range int64(count) {
			body, rest, ok := cutFrame(s)
			if !ok {
				return nil, ErrDamaged
			}
			if s = rest; body == "" {
				continue
			}
			job, start := Job{Body: Body(body), Pushed: pushed}, ids.Len()
			if entry := job.entry(); entry != "" {
				ids.WriteString(entry)
				job.Pushed = min(pushed, entryTime(entry))
			} else {
				writeID(&ids, seq+i, header[4])
			}
			job.ID = ids.String()[start:]
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

// entry returns the ID of the stream entry that a job's body holds, if it holds one.
func (j *Job) entry() string {
	if !strings.HasPrefix(string(j.Body), "e") {
		return ""
	}
	id, _, _ := cutFrame(string(j.Body[1:]))
	return id
}

func entryTime(id string) int64 {
	ms, _, _ := strings.Cut(id, "-")
	at, _ := strconv.ParseInt(ms, 10, 64)
	return max(at, 1)
}

// An ID is a job's number in twelve hex digits, a dash and a random salt. The
// salt keeps IDs from repeating after Redis loses data.
const (
	saltLength = 6
	idLength   = 13 + saltLength
)

func writeID(w *strings.Builder, seq int64, salt string) {
	var digits [12]byte
	hex.Encode(digits[:], []byte{byte(seq >> 40), byte(seq >> 32), byte(seq >> 24), byte(seq >> 16), byte(seq >> 8), byte(seq)})
	w.Write(digits[:])
	w.WriteByte('-')
	w.WriteString(salt)
}

// newSalt starts with a letter, so no job's ID looks like a stream entry's.
func newSalt() string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	salt := [saltLength]byte{alphabet[rand.N(26)]}
	for i := 1; i < saltLength; i++ {
		salt[i] = alphabet[rand.N(len(alphabet))]
	}
	return string(salt[:])
}

// storedID pads the second part of a stream entry's ID. Ready jobs of the same
// millisecond are ordered by their IDs as text, where 10 comes before 9.
func storedID(id string) string {
	ms, n, _ := strings.Cut(id, "-")
	digits := len(n) - len(strings.TrimLeft(n, "0123456789"))
	if digits == 0 || digits >= 12 {
		return id
	}
	return ms + "-" + "000000000000"[digits:] + n
}

func publicID(id string) string {
	for {
		dash := strings.Index(id, "-0")
		if dash < 0 || dash+2 == len(id) || id[dash+2] == '+' {
			return strings.Clone(id)
		}
		id = id[:dash+1] + id[dash+2:]
	}
}
