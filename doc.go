// Package ferry is a message and job queue on Redis.
//
// Open a [Client], name a queue, push to it and work on it:
//
//	c, err := ferry.Open(ctx, "redis://localhost:6379")
//	emails := ferry.NewQueue[Email](c, "emails")
//	ref, err := emails.Push(ctx, email)
//	err = emails.Work(ctx, func(ctx context.Context, job *ferry.Job[Email]) error {
//		return send(ctx, job.Data)
//	})
//
// There are five shapes:
//
//   - [Queue] and [Task]: background jobs, each run at least once by one worker. A Task also returns a result.
//   - [List]: the same on a plain Redis list, for producers that only know LPUSH.
//   - [Topic]: a log that every [Group] reads in full, with replay.
//   - [Stream]: the same on a Redis stream that other programs share.
//   - [Channel]: pub/sub, to whoever listens now.
//
// Queues, lists and groups share one [Handler] and one engine, so retries, dead
// jobs, keys, limits and recovery from crashes work alike on all of them. A job
// can run more than once, after a crash or a failover; handlers must allow for that.
//
// Every type is safe for concurrent use, and cheap to make: the New functions
// do not talk to Redis.
package ferry
