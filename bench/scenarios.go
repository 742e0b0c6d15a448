package main

import "time"

const kib, mib = 1 << 10, 1 << 20

// peers holds a scenario against Asynq and the hand-written loop.
func peers(overAsynq, overLoop float64) []rival {
	return []rival{versus(asynqQueue, overAsynq), versus(loop, overLoop)}
}

// plainAsynq holds a feature against Asynq's drain of jobs that use none.
func plainAsynq(lead float64) []rival {
	return []rival{{"Asynq, plain jobs", lead, func(p *plan) { p.contender = asynqQueue }}}
}

var (
	untargeted    = peers(0, 0)
	slowHandlers  = load{Handler: 100 * time.Millisecond, Concurrency: 10, Processes: 4, Jobs: 4000}
	smallBacklog  = func(p *plan) { p.load.Jobs = 100_000 }
	pickUpOnQueue = func(p *plan) { p.contender, p.measure = ferryQueue, pickUp }
)

var scenarios = []scenario{
	{name: "queue/drain", about: "Drain a backlog, 64 handlers",
		contender: ferryQueue, measure: drainRate, rivals: peers(25, 7)},
	{name: "queue/push", about: "Push from 64 goroutines",
		contender: ferryQueue, measure: pushRate, rivals: peers(5, 3)},
	{name: "queue/cpu", about: "Redis CPU, push to done",
		contender: ferryQueue, measure: redisCPU, rivals: peers(15, 0)},
	{name: "queue/memory", about: "Redis memory while waiting",
		contender: ferryQueue, measure: redisMemory, load: load{Jobs: 50_000}, rivals: peers(4, 0)},
	{name: "queue/pickup", about: "Push to handler on an idle queue, median",
		contender: ferryQueue, measure: pickUp, load: load{Jobs: 300, Concurrency: 10}, rivals: peers(0, 0.5)},

	{name: "upkeep/crash", about: "Kill -9 to rerun",
		contender: ferryQueue, measure: recovery, load: load{Jobs: 1, Concurrency: 10}, bound: 15},
	{name: "upkeep/idle-1", about: "One idle queue",
		contender: ferryQueue, measure: idleCost, load: load{Jobs: 1, Concurrency: 10, Server: proxied}, bound: 0.3 + 2},
	{name: "upkeep/idle-50", about: "50 idle queues",
		contender: ferryQueue, measure: idleCost, load: load{Jobs: 1, Queues: 50, Concurrency: 500, Server: proxied}, bound: 0.3*50 + 2},

	{name: "shape/list", about: "Drain a plain list",
		contender: ferryList, measure: drainRate, rivals: []rival{versus(loop, 5)}},
	{name: "shape/group", about: "Drain a topic with one group",
		contender: ferryTopic, measure: drainRate, rivals: []rival{versus(watermillStream, 8)}},
	{name: "shape/publish", about: "Publish from 64 goroutines",
		contender: ferryTopic, measure: pushRate, rivals: []rival{versus(watermillStream, 4)}},
	{name: "shape/task", about: "A Task's round trip, median",
		contender: ferryTask, measure: roundTrip, load: load{Jobs: 300, Concurrency: 10},
		rivals: []rival{{"Ferry, push to handler", 1.0 / 3, pickUpOnQueue}}},

	{name: "feature/keyed", about: "Drain jobs over 1,000 keys",
		contender: ferryKeyed, measure: drainRate, rivals: plainAsynq(5)},
	{name: "feature/hot-key", about: "The same while 100,000 jobs wait on another key",
		contender: ferryHotKey, measure: drainRate, rivals: []rival{versus(ferryKeyed, 0.9)}},
	{name: "feature/delayed", about: "Drain delayed jobs that are due",
		contender: ferryDelayed, measure: drainRate, rivals: plainAsynq(8)},
	{name: "feature/retried", about: "Drain jobs that each fail once",
		contender: ferryRetried, measure: drainRate, rivals: plainAsynq(8)},
	{name: "feature/priority", about: "Drain jobs of 10 priorities",
		contender: ferryPrioritised, measure: drainRate, rivals: plainAsynq(8)},
	{name: "feature/unique", about: "Drain unique jobs",
		contender: ferryUnique, measure: drainRate, rivals: plainAsynq(8)},
	{name: "feature/rate", about: "A limit of 1,000 a second, over 10 s and 4 processes",
		contender: ferryLimited, measure: rateError, load: load{Jobs: 13 * limitedRate, Processes: 4, Concurrency: 10}, bound: 2},

	{name: "producer/many", about: "PushMany, 1,000 a call",
		contender: ferryQueue, measure: pushManyRate, rivals: []rival{versus(bareLPush, 0.5)}},
	{name: "producer/one", about: "Push from one goroutine",
		contender: ferryQueue, measure: pushRate, load: load{Producers: 1}, rivals: peers(1, 0)},

	{name: "size/10B-push", about: "Push jobs of 10 B",
		contender: ferryQueue, measure: pushRate, load: load{Size: 10}, rivals: untargeted},
	{name: "size/10B-drain", about: "Drain jobs of 10 B",
		contender: ferryQueue, measure: drainRate, load: load{Size: 10}, rivals: untargeted},
	{name: "size/1KiB-push", about: "Push jobs of 1 KiB",
		contender: ferryQueue, measure: pushRate, load: load{Size: kib}, rivals: untargeted},
	{name: "size/1KiB-drain", about: "Drain jobs of 1 KiB",
		contender: ferryQueue, measure: drainRate, load: load{Size: kib}, rivals: untargeted},
	{name: "size/16KiB-push", about: "Push jobs of 16 KiB",
		contender: ferryQueue, measure: pushRate, load: load{Size: 16 * kib}, rivals: peers(1, 0.9)},
	{name: "size/16KiB-drain", about: "Drain jobs of 16 KiB",
		contender: ferryQueue, measure: drainRate, load: load{Size: 16 * kib}, rivals: peers(1, 0.9)},
	{name: "size/1MiB-push", about: "Push jobs of 1 MiB",
		contender: ferryQueue, measure: pushRate, load: load{Size: mib}, rivals: peers(1, 0.9)},
	{name: "size/1MiB-drain", about: "Drain jobs of 1 MiB",
		contender: ferryQueue, measure: drainRate, load: load{Size: mib}, rivals: peers(1, 0.9)},

	{name: "handlers/1", about: "Drain with 1 handler",
		contender: ferryQueue, measure: drainRate, load: load{Concurrency: 1}, rivals: untargeted},
	{name: "handlers/10", about: "Drain with 10 handlers, the default",
		contender: ferryQueue, measure: drainRate, load: load{Concurrency: 10}, rivals: peers(25, 0)},
	{name: "handlers/1000", about: "Drain with 1,000 handlers",
		contender: ferryQueue, measure: drainRate, load: load{Concurrency: 1000}, rivals: untargeted},
	{name: "handlers/1ms", about: "64 handlers of 1 ms",
		contender: ferryQueue, measure: drainRate, load: load{Handler: time.Millisecond}, rivals: untargeted},
	{name: "handlers/100ms", about: "1,000 handlers of 100 ms",
		contender: ferryQueue, measure: drainRate, load: load{Handler: 100 * time.Millisecond, Concurrency: 1000, Jobs: 15_000}, rivals: untargeted},
	{name: "handlers/mixed", about: "10 handlers, one job in 1,000 takes 100 ms",
		contender: ferryQueue, measure: drainRate, load: load{Handler: 100 * time.Millisecond, SlowOneIn: 1000, Concurrency: 10, Jobs: 30_000}, rivals: untargeted},

	{name: "spread/queues-push", about: "Push to 200 queues",
		contender: ferryQueue, measure: pushRate, load: load{Queues: 200, Concurrency: 200}, rivals: untargeted},
	{name: "spread/queues-drain", about: "Drain 200 queues, a handler each",
		contender: ferryQueue, measure: drainRate, load: load{Queues: 200, Concurrency: 200}, rivals: untargeted},
	{name: "spread/processes", about: "Drain with 4 processes of 10 handlers",
		contender: ferryQueue, measure: drainRate, load: load{Processes: 4, Concurrency: 10}, rivals: untargeted},
	{name: "spread/ideal", about: "100 ms handlers on 4 processes",
		contender: ferryQueue, measure: idealShare, load: slowHandlers, bound: 98, rivals: []rival{versus(loop, 0)}},
	{name: "spread/even", about: "The least busy of those 4 processes",
		contender: ferryQueue, measure: evenness, load: slowHandlers, bound: 95},

	{name: "server/distant-push", about: "Push, 1 ms of network delay",
		contender: ferryQueue, measure: pushRate, load: load{Server: distant}, rivals: untargeted},
	{name: "server/distant-drain", about: "Drain with 10 handlers, 1 ms of network delay",
		contender: ferryQueue, measure: drainRate, load: load{Server: distant, Concurrency: 10}, rivals: peers(50, 0)},
	{name: "server/aof-push", about: "Push, AOF on", long: true,
		contender: ferryQueue, measure: pushRate, load: load{Server: appendOnly}, rivals: untargeted},
	{name: "server/aof-drain", about: "Drain, AOF on", long: true,
		contender: ferryQueue, measure: drainRate, load: load{Server: appendOnly}, rivals: untargeted},
	{name: "server/replica-push", about: "Push with a replica, which only Ferry waits for", long: true,
		contender: ferryQueue, measure: pushRate, load: load{Server: replicated}, rivals: untargeted},
	{name: "server/replica-drain", about: "Drain with a replica", long: true,
		contender: ferryQueue, measure: drainRate, load: load{Server: replicated}, rivals: untargeted},
	{name: "server/cluster-push", about: "Push to 8 queues on a Cluster of 3", long: true,
		contender: ferryQueue, measure: pushRate, load: load{Server: cluster, Queues: 8}, rivals: untargeted},
	{name: "server/cluster-drain", about: "Drain 8 queues on a Cluster of 3", long: true,
		contender: ferryQueue, measure: drainRate, load: load{Server: cluster, Queues: 8}, rivals: untargeted},

	{name: "bullmq/drain", about: "Drain a backlog, 64 handlers", npm: true,
		contender: ferryQueue, measure: drainRate, rivals: []rival{versus(bullMQ, 0)}},

	{name: "backlog/drain", about: "Drain 10 million jobs", long: true,
		contender: ferryQueue, measure: drainRate, load: load{Jobs: 10_000_000},
		rivals: []rival{{"Ferry, 100,000 jobs", 0.85, smallBacklog}}},
	{name: "backlog/memory", about: "A worker's memory over 10 million jobs", long: true,
		contender: ferryQueue, measure: workerMemory, load: load{Jobs: 10_000_000, Processes: 1},
		rivals: []rival{{"Ferry, 100,000 jobs", 0.75, smallBacklog}}},
}
