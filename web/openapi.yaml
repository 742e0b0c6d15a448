openapi: 3.0.3
info:
  title: Ferry
  version: "1"
  license: {name: MIT}
  description: |
    Produce, find and repair jobs from any language.

    A call names its target with one of `queue`, `list`, `topic` and `stream`, and a group of the last two with `group` besides.
    Parameters go in the query. One that is unknown, empty or given twice is refused.
    A duration is a number of seconds or a text such as `1h30m`; answers use seconds. Times are RFC 3339.
servers:
  - url: /api/v1
security: [{}, {token: []}, {password: []}]

paths:
  /push:
    post:
      operationId: push
      tags: [Produce]
      summary: Push one job
      description: The body is the payload, byte for byte.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/rpush"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/rate_key"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/unique"
        - $ref: "#/components/parameters/expire"
        - $ref: "#/components/parameters/keep"
        - $ref: "#/components/parameters/header"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/unique_for"
        - $ref: "#/components/parameters/unique_until"
        - $ref: "#/components/parameters/debounce"
        - $ref: "#/components/parameters/idempotency"
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "200": {$ref: "#/components/responses/Ref"}
        default: {$ref: "#/components/responses/Problem"}
  /push-many:
    post:
      operationId: pushMany
      tags: [Produce]
      summary: Push up to 10,000 jobs, in order
      description: If any message is invalid, none is stored.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/rpush"
        - $ref: "#/components/parameters/idempotency"
      requestBody: {$ref: "#/components/requestBodies/Messages"}
      responses:
        "200": {$ref: "#/components/responses/Refs"}
        default: {$ref: "#/components/responses/Problem"}
  /publish:
    post:
      operationId: publish
      tags: [Produce]
      summary: Publish one entry
      description: For a topic the body is the payload. For a stream it is a JSON object of fields, and there are no options.
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/rate_key"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/unique"
        - $ref: "#/components/parameters/expire"
        - $ref: "#/components/parameters/keep"
        - $ref: "#/components/parameters/header"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/unique_for"
        - $ref: "#/components/parameters/unique_until"
        - $ref: "#/components/parameters/debounce"
        - $ref: "#/components/parameters/idempotency"
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "200": {$ref: "#/components/responses/Ref"}
        default: {$ref: "#/components/responses/Problem"}
  /publish-many:
    post:
      operationId: publishMany
      tags: [Produce]
      summary: Publish up to 10,000 entries, in order
      description: If any message is invalid, none is stored.
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/idempotency"
      requestBody: {$ref: "#/components/requestBodies/Messages"}
      responses:
        "200": {$ref: "#/components/responses/Refs"}
        default: {$ref: "#/components/responses/Problem"}
  /broadcast:
    post:
      operationId: broadcast
      tags: [Produce]
      summary: Send a message to whoever listens on a channel now
      parameters:
        - {name: channel, in: query, required: true, schema: {type: string}, description: "The channel's name."}
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /job:
    get:
      operationId: getJob
      tags: [Find]
      summary: Get a job, or wait for it
      description: A job that was pushed without `keep` leaves no record when it is done, and is then not found.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/id"
        - {name: wait, in: query, schema: {type: string}, description: "Wait this long, up to 5m, for the job to die or finish. After that it is returned as it is."}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs:
    get:
      operationId: getJobs
      tags: [Find]
      summary: List or search jobs
      description: One call looks for about 100 ms, so a page can be short or empty before the end. Go on while there is a cursor.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/filter_id"
        - $ref: "#/components/parameters/filter_key"
        - $ref: "#/components/parameters/worker"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/payload"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/cursor"
        - {name: limit, in: query, schema: {type: integer}, description: "50 by default, and at most 1,000."}
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/Problem"}
  /causes:
    get:
      operationId: getCauses
      tags: [Find]
      summary: Group dead jobs by error
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/cursor"
        - {name: limit, in: query, schema: {type: integer}, description: "How many dead jobs to look at, newest first. All by default."}
      responses:
        "200": {$ref: "#/components/responses/Causes"}
        default: {$ref: "#/components/responses/Problem"}
  /keys:
    get:
      operationId: getKeys
      tags: [Find]
      summary: List the deepest keys
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - {name: limit, in: query, schema: {type: integer}, description: "50 by default, and at most 1,000."}
      responses:
        "200": {$ref: "#/components/responses/Keys"}
        default: {$ref: "#/components/responses/Problem"}
  /stats:
    get:
      operationId: getStats
      tags: [Find]
      summary: Count the jobs of one target, or of all
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
      responses:
        "200": {$ref: "#/components/responses/Stats"}
        default: {$ref: "#/components/responses/Problem"}
  /workers:
    get:
      operationId: getWorkers
      tags: [Find]
      summary: List the workers of one target, or of all
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
      responses:
        "200": {$ref: "#/components/responses/Workers"}
        default: {$ref: "#/components/responses/Problem"}
  /schedules:
    get:
      operationId: getSchedules
      tags: [Find]
      summary: List the schedules of one target, or of all
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
      responses:
        "200": {$ref: "#/components/responses/Schedules"}
        default: {$ref: "#/components/responses/Problem"}
  /history:
    get:
      operationId: getHistory
      tags: [Find]
      summary: Get throughput, failures and backlog over time, for one target or for all
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - {name: period, in: query, schema: {type: string, enum: [hour, day], default: hour}, description: "An hour has 60 points of a minute, and a day 96 of 15 minutes."}
      responses:
        "200": {$ref: "#/components/responses/Points"}
        default: {$ref: "#/components/responses/Problem"}
  /doctor:
    get:
      operationId: doctor
      tags: [Find]
      summary: Check the servers and the targets
      responses:
        "200": {$ref: "#/components/responses/Findings"}
        default: {$ref: "#/components/responses/Problem"}
  /export:
    get:
      operationId: exportJobs
      tags: [Find]
      summary: Export the jobs that match
      description: If it fails part way, the connection is broken, so that a part cannot pass for the whole.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/filter_id"
        - $ref: "#/components/parameters/filter_key"
        - $ref: "#/components/parameters/worker"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/payload"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
      responses:
        "200": {$ref: "#/components/responses/Lines"}
        default: {$ref: "#/components/responses/Problem"}
  /retry:
    post:
      operationId: retry
      tags: [Repair]
      summary: Retry a dead job, or run a delayed one now
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/id"
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        default: {$ref: "#/components/responses/Problem"}
  /cancel:
    post:
      operationId: cancel
      tags: [Repair]
      summary: Cancel an unfinished job
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/id"
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        default: {$ref: "#/components/responses/Problem"}
  /delete:
    post:
      operationId: deleteJob
      tags: [Repair]
      summary: Cancel an unfinished job, or erase a dead or finished one
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/id"
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        default: {$ref: "#/components/responses/Problem"}
  /retry-all:
    post:
      operationId: retryAll
      tags: [Repair]
      summary: Retry every job that matches
      description: With no state it means dead jobs.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/filter_id"
        - $ref: "#/components/parameters/filter_key"
        - $ref: "#/components/parameters/worker"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/payload"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/confirm"
        - {name: spread, in: query, schema: {type: string}, description: "Make the jobs due evenly over this time."}
      responses:
        "200": {$ref: "#/components/responses/Bulk"}
        default: {$ref: "#/components/responses/Problem"}
  /cancel-all:
    post:
      operationId: cancelAll
      tags: [Repair]
      summary: Cancel every job that matches
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/filter_id"
        - $ref: "#/components/parameters/filter_key"
        - $ref: "#/components/parameters/worker"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/payload"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/confirm"
      responses:
        "200": {$ref: "#/components/responses/Bulk"}
        default: {$ref: "#/components/responses/Problem"}
  /delete-all:
    post:
      operationId: deleteAll
      tags: [Repair]
      summary: Delete every job that matches
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/filter_id"
        - $ref: "#/components/parameters/filter_key"
        - $ref: "#/components/parameters/worker"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/payload"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/confirm"
      responses:
        "200": {$ref: "#/components/responses/Bulk"}
        default: {$ref: "#/components/responses/Problem"}
  /free-key:
    post:
      operationId: freeKey
      tags: [Repair]
      summary: Make the jobs that hold a key dead, so that the next may start
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - {name: key, in: query, required: true, schema: {type: string}, description: "The key."}
      responses:
        "200": {$ref: "#/components/responses/Freed"}
        default: {$ref: "#/components/responses/Problem"}
  /import:
    post:
      operationId: importJobs
      tags: [Repair]
      summary: Import what export wrote
      description: If a line is bad, it is named and nothing is stored.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/rpush"
      requestBody: {$ref: "#/components/requestBodies/Lines"}
      responses:
        "200": {$ref: "#/components/responses/Imported"}
        default: {$ref: "#/components/responses/Problem"}
  /import-list:
    post:
      operationId: importList
      tags: [Repair]
      summary: Move the values of a plain Redis list into a queue or a list
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/rpush"
        - {name: from, in: query, required: true, schema: {type: string}, description: "The plain list's key."}
        - {name: state, in: query, schema: {type: string, enum: [ready, dead], default: ready}, description: "What the values become."}
      responses:
        "200": {$ref: "#/components/responses/Moved"}
        default: {$ref: "#/components/responses/Problem"}
  /export-list:
    post:
      operationId: exportList
      tags: [Repair]
      summary: Move the payloads of all unfinished and dead jobs to a plain Redis list
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - {name: to, in: query, required: true, schema: {type: string}, description: "The plain list's key."}
      responses:
        "200": {$ref: "#/components/responses/Moved"}
        default: {$ref: "#/components/responses/Problem"}
  /pause:
    post:
      operationId: pause
      tags: [Control]
      summary: Stop starting jobs
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /resume:
    post:
      operationId: resume
      tags: [Control]
      summary: Start jobs again
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /set-limits:
    post:
      operationId: setLimits
      tags: [Control]
      summary: Replace all the limits
      description: A limit that is left out is removed.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - {name: concurrency, in: query, schema: {type: integer}, description: "Jobs at once, across all workers."}
        - {name: key_concurrency, in: query, schema: {type: integer}, description: "Jobs at once for each key."}
        - {name: rate, in: query, schema: {type: integer}, description: "Starts in each rate_per."}
        - {name: rate_per, in: query, schema: {type: string}, description: "A duration, 1s by default."}
        - {name: key_rate, in: query, schema: {type: integer}, description: "Starts for each rate key in each key_rate_per."}
        - {name: key_rate_per, in: query, schema: {type: string}, description: "A duration, 1s by default."}
        - {name: max_backlog, in: query, schema: {type: integer}, description: "Refuse pushes while this many jobs wait."}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /set-window:
    post:
      operationId: setWindow
      tags: [Control]
      summary: Set how much is kept for replay, and trim to that
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - {name: max_age, in: query, schema: {type: string}, description: "A duration."}
        - {name: max_length, in: query, schema: {type: integer}, description: "A number of entries."}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /seek:
    post:
      operationId: seek
      tags: [Control]
      summary: Move a group, or create it
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - {name: group, in: query, required: true, schema: {type: string}, description: "The group's name."}
        - {name: to, in: query, required: true, schema: {type: string}, description: "oldest, latest, an RFC 3339 time, or the ID of the entry to go on after."}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /clear-rule:
    post:
      operationId: clearRule
      tags: [Control]
      summary: Forget the key rule, so that the next worker sets it
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /destroy:
    post:
      operationId: destroy
      tags: [Control]
      summary: Delete a target with its jobs, schedules and counts
      description: It is refused while the target has live workers or groups. A list or a stream of your own stays in Redis.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/confirm"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /set-schedule:
    post:
      operationId: setSchedule
      tags: [Schedules]
      summary: Create or replace a schedule
      description: The body is the payload of each job.
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/rpush"
        - $ref: "#/components/parameters/schedule"
        - {name: every, in: query, schema: {type: string}, description: "A duration. Give this or cron."}
        - {name: cron, in: query, schema: {type: string}, description: "A cron expression."}
        - {name: zone, in: query, schema: {type: string}, description: "An IANA time zone for cron, UTC by default."}
        - {name: overlap, in: query, schema: {type: boolean}, description: "Fire even while the last job is unfinished."}
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/rate_key"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/unique"
        - $ref: "#/components/parameters/expire"
        - $ref: "#/components/parameters/keep"
        - $ref: "#/components/parameters/header"
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /run-schedule:
    post:
      operationId: runSchedule
      tags: [Schedules]
      summary: Fire a schedule now
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/schedule"
      responses:
        "200": {$ref: "#/components/responses/Ref"}
        default: {$ref: "#/components/responses/Problem"}
  /pause-schedule:
    post:
      operationId: pauseSchedule
      tags: [Schedules]
      summary: Pause a schedule
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/schedule"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /resume-schedule:
    post:
      operationId: resumeSchedule
      tags: [Schedules]
      summary: Resume a schedule
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/schedule"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /remove-schedule:
    post:
      operationId: removeSchedule
      tags: [Schedules]
      summary: Remove a schedule
      parameters:
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/list"
        - $ref: "#/components/parameters/schedule"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    password: {type: http, scheme: basic, description: Any user name will do.}

  parameters:
    queue: {name: queue, in: query, schema: {type: string}, description: "A queue's name."}
    list: {name: list, in: query, schema: {type: string}, description: "A list's key in Redis."}
    topic: {name: topic, in: query, schema: {type: string}, description: "A topic's name."}
    stream: {name: stream, in: query, schema: {type: string}, description: "A stream's key in Redis."}
    group: {name: group, in: query, schema: {type: string}, description: "A group of the topic or the stream."}
    rpush: {name: rpush, in: query, schema: {type: boolean}, description: "The list's producers push on the right. A list that Ferry knows keeps its side."}
    id: {name: id, in: query, required: true, schema: {type: string}, description: "The job's ID."}
    schedule: {name: schedule, in: query, required: true, schema: {type: string}, description: "The schedule's name."}
    cursor: {name: cursor, in: query, schema: {type: string}, description: "The cursor of the answer before."}
    dry_run: {name: dry_run, in: query, schema: {type: boolean}, description: "Count the matches and change nothing."}
    confirm: {name: confirm, in: query, schema: {type: boolean}, description: "Must be true for the call to change anything."}

    key: {name: key, in: query, schema: {type: string}, description: "Jobs that share a key run one at a time, in order."}
    rate_key: {name: rate_key, in: query, schema: {type: string}, description: "Jobs that share a rate key share the key_rate limit."}
    priority: {name: priority, in: query, schema: {type: integer}, description: "Higher goes first, from -1000 to 1000."}
    unique: {name: unique, in: query, schema: {type: string}, description: "Skip the push while an unfinished job has this value."}
    unique_for: {name: unique_for, in: query, schema: {type: string}, description: "Hold the unique value for this long instead."}
    unique_until: {name: unique_until, in: query, schema: {type: string, format: date-time}, description: "Hold the unique value until this time instead."}
    debounce: {name: debounce, in: query, schema: {type: boolean}, description: "Replace the waiting job with this unique value, and wait for delay again."}
    delay: {name: delay, in: query, schema: {type: string}, description: "Start no sooner than after this duration."}
    at: {name: at, in: query, schema: {type: string, format: date-time}, description: "Start no sooner than at this time."}
    expire: {name: expire, in: query, schema: {type: string}, description: "Drop the job if it has not started in this long."}
    keep: {name: keep, in: query, schema: {type: string}, description: "Keep the finished job for this long. Needed to wait for it or to read its result."}
    header: {name: header, in: query, schema: {type: array, items: {type: string}}, description: "NAME=VALUE. It may be repeated."}
    idempotency:
      name: Idempotency-Key
      in: header
      schema: {type: string}
      description: For 24 hours, the same key and messages give the same IDs and store nothing twice.

    state: {name: state, in: query, schema: {$ref: "#/components/schemas/State"}, description: "done stands for every finished job that is kept."}
    filter_id: {name: id, in: query, schema: {type: string}, description: "Only this job."}
    filter_key: {name: key, in: query, schema: {type: string}, description: "Only jobs with this key."}
    worker: {name: worker, in: query, schema: {type: string}, description: "Only jobs that this worker holds."}
    error: {name: error, in: query, schema: {type: string}, description: "Only jobs whose last error contains this."}
    payload: {name: payload, in: query, schema: {type: string}, description: "Only jobs whose payload contains this."}
    cause: {name: cause, in: query, schema: {type: string}, description: "Only jobs with this pattern, as causes gives it."}
    since: {name: since, in: query, schema: {type: string}, description: "Only jobs that ended, or else were pushed, since this time or age, such as 2h."}
    until: {name: until, in: query, schema: {type: string}, description: "Only jobs that ended, or else were pushed, before this time or age."}

  requestBodies:
    Payload:
      description: Any bytes, up to 16 MiB. The content type is ignored.
      content: {application/octet-stream: {schema: {type: string, format: binary}}}
    Messages:
      required: true
      content: {application/json: {schema: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Message"}}}}
    Lines:
      description: JSON Lines, one Job a line, up to 24 MiB. A line needs only a payload.
      content: {application/x-ndjson: {schema: {type: string, format: binary}}}

  responses:
    Problem:
      description: The call failed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Done:
      description: It is done.
      content: {application/json: {schema: {type: object, additionalProperties: false}}}
    Ref:
      description: The job is stored.
      content: {application/json: {schema: {$ref: "#/components/schemas/Ref"}}}
    Refs:
      description: All are stored, in this order.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Ref"}}}}
    Job:
      description: The job, with its progress and result.
      content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
    Page:
      description: Part of the listing.
      content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
    Causes:
      description: The causes, commonest first.
      content: {application/json: {schema: {$ref: "#/components/schemas/Causes"}}}
    Keys:
      description: The keys, deepest first.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Key"}}}}
    Stats:
      description: One for each target.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Stats"}}}}
    Workers:
      description: The workers, those with stuck handlers first.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Worker"}}}}
    Schedules:
      description: The schedules.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}}
    Points:
      description: The points, oldest first. The last is still under way.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Point"}}}}
    Findings:
      description: One for each check.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Finding"}}}}
    Acted:
      description: The job is changed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Acted"}}}
    Freed:
      description: The key is free.
      content: {application/json: {schema: {$ref: "#/components/schemas/Freed"}}}
    Imported:
      description: All lines are stored.
      content: {application/json: {schema: {$ref: "#/components/schemas/Imported"}}}
    Moved:
      description: All values are moved.
      content: {application/json: {schema: {$ref: "#/components/schemas/Moved"}}}
    Lines:
      description: JSON Lines, one whole Job a line.
      content: {application/x-ndjson: {schema: {type: string, format: binary}}}
    Bulk:
      description: >-
        The final tally. A request that accepts application/x-ndjson gets up to ten lines of Tally a second,
        and a last line that is either finished or a Problem. Closing the connection stops the work.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Tally"}}
        application/x-ndjson: {schema: {type: string, format: binary}}

  schemas:
    Kind: {type: string, enum: [queue, list, topic, stream]}
    State: {type: string, enum: [ready, delayed, active, dead, done, cancelled, expired, discarded, skipped, published]}
    Text:
      description: Any bytes. They are a string if they are UTF-8.
      oneOf:
        - {type: string}
        - {type: object, required: [base64], additionalProperties: false, properties: {base64: {type: string, format: byte}}}
    Fields:
      description: Names and values. They are a list of pairs if a name is not UTF-8.
      oneOf:
        - {type: object, additionalProperties: {$ref: "#/components/schemas/Text"}}
        - {type: array, items: {type: array, minItems: 2, maxItems: 2, items: {$ref: "#/components/schemas/Text"}}}
    Duration:
      description: Seconds, or a text such as 1h30m.
      oneOf: [{type: number}, {type: string}]
    Problem:
      type: object
      additionalProperties: false
      required: [code, error]
      properties:
        code: {type: string, enum: [invalid, unauthorized, foreign_host, foreign_origin, exposed, read_only, not_found, wrong_method, too_slow, refused, too_large, key_reused, backlog, unavailable, full]}
        error: {type: string, description: "What went wrong, for people."}
        outcome: {type: string, enum: [not_stored, unknown, not_replicated], description: "What became of a push's jobs, apart from those in stored."}
        stored: {type: array, items: {$ref: "#/components/schemas/Ref"}, description: "The first jobs of a push, which the primary has."}
        unknown: {type: integer, description: "How many jobs after those were sent and got no answer."}
        tally: {$ref: "#/components/schemas/Tally"}
    Message:
      description: It has payload or json, or for a stream fields alone. Its options are the parameters of push.
      type: object
      additionalProperties: false
      properties:
        payload: {$ref: "#/components/schemas/Text"}
        json: {nullable: true, description: "Any JSON value, whose text becomes the payload."}
        fields: {$ref: "#/components/schemas/Fields"}
        headers: {$ref: "#/components/schemas/Fields"}
        delay: {$ref: "#/components/schemas/Duration"}
        at: {type: string, format: date-time}
        key: {type: string}
        rate_key: {type: string}
        priority: {type: integer}
        unique: {type: string}
        unique_for: {$ref: "#/components/schemas/Duration"}
        unique_until: {type: string, format: date-time}
        debounce: {type: boolean}
        expire: {$ref: "#/components/schemas/Duration"}
        keep: {$ref: "#/components/schemas/Duration"}
    Ref:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string, description: "Empty for a list's raw value, which gets an ID when a worker takes it."}
        duplicate: {type: boolean, description: "The push was skipped, and the ID is that of the job with the same unique value."}
    Target:
      type: object
      additionalProperties: false
      required: [kind, name]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        name: {type: string}
        group: {type: string}
        rpush: {type: boolean}
    Job:
      type: object
      additionalProperties: false
      required: [state, payload, size]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/State"}
        payload: {$ref: "#/components/schemas/Text"}
        fields: {$ref: "#/components/schemas/Fields"}
        headers: {$ref: "#/components/schemas/Fields"}
        size: {type: integer, description: "Bytes in the whole payload."}
        truncated: {type: boolean, description: "A listing has cut the payload to 4 KiB."}
        key: {type: string}
        unique: {type: string}
        rate_key: {type: string}
        priority: {type: integer}
        sorted: {type: boolean, description: "The key rule has been applied."}
        blocked: {type: boolean, description: "It waits for its key."}
        attempts: {type: integer, description: "Those that failed."}
        error: {type: string}
        crashes: {type: integer}
        worker: {type: string}
        pushed: {type: string, format: date-time}
        due: {type: string, format: date-time}
        expires: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        keep: {type: number}
        progress: {$ref: "#/components/schemas/Progress"}
        result: {$ref: "#/components/schemas/Text"}
    Progress:
      type: object
      additionalProperties: false
      required: [done]
      properties:
        done: {type: integer, format: int64}
        total: {type: integer, format: int64}
        note: {type: string}
        checkpoint: {$ref: "#/components/schemas/Text"}
    Page:
      type: object
      additionalProperties: false
      required: [jobs, scanned]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        scanned: {type: integer}
        cursor: {type: string, description: "Absent at the end."}
    Causes:
      type: object
      additionalProperties: false
      required: [causes, scanned]
      properties:
        causes: {type: array, items: {$ref: "#/components/schemas/Cause"}}
        scanned: {type: integer}
        cursor: {type: string, description: "Absent at the end."}
    Cause:
      type: object
      additionalProperties: false
      required: [pattern, count, example, example_id, first, last]
      properties:
        pattern: {type: string, description: "The error's first line, with a mark for each number and ID."}
        count: {type: integer}
        example: {type: string}
        example_id: {type: string}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
    Key:
      type: object
      additionalProperties: false
      required: [key, waiting, head, stuck]
      properties:
        key: {type: string}
        waiting: {type: integer, format: int64, description: "Jobs behind the head."}
        head: {$ref: "#/components/schemas/Job"}
        stuck: {type: boolean}
    Stats:
      type: object
      additionalProperties: false
      required: [kind, name, ready, delayed, active, dead, blocked, throttled, kept, done, failed, cancelled, expired, discarded, skipped, recovered, lost, throughput, failure_rate, oldest_age, demand, memory, workers, stuck, paused]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        name: {type: string}
        group: {type: string}
        rpush: {type: boolean}
        ready: {type: integer, format: int64, description: "Includes blocked and throttled."}
        delayed: {type: integer, format: int64}
        active: {type: integer, format: int64}
        dead: {type: integer, format: int64}
        blocked: {type: integer, format: int64, description: "Waiting for a key."}
        throttled: {type: integer, format: int64, description: "Held by a rate key."}
        kept: {type: integer, format: int64, description: "Finished and still on record."}
        ready_unknown: {type: boolean, description: "ready is only a lower bound."}
        length: {type: integer, format: int64, description: "Entries that a topic or a stream has."}
        done: {type: integer, format: int64}
        failed: {type: integer, format: int64, description: "Attempts."}
        cancelled: {type: integer, format: int64}
        expired: {type: integer, format: int64}
        discarded: {type: integer, format: int64}
        skipped: {type: integer, format: int64, description: "Duplicates."}
        recovered: {type: integer, format: int64, description: "Taken from crashed workers."}
        lost: {type: integer, format: int64, description: "Removed by something else before a group finished them."}
        throughput: {type: number, description: "Jobs done a second."}
        failure_rate: {type: number, description: "The share of attempts that fail, from 0 to 1."}
        oldest_age: {type: number, description: "Seconds that the oldest ready job has waited."}
        demand: {type: integer, format: int64, description: "Jobs that workers could run now."}
        memory: {type: integer, format: int64, description: "Bytes, or -1 if Redis does not say."}
        workers: {type: integer, format: int64}
        stuck: {type: integer, format: int64}
        paused: {type: boolean}
        limits: {$ref: "#/components/schemas/Limits"}
        window: {$ref: "#/components/schemas/Window"}
        rule: {type: string}
        error: {type: string, description: "Why Redis refuses this one target."}
    Limits:
      type: object
      additionalProperties: false
      properties:
        concurrency: {type: integer}
        key_concurrency: {type: integer}
        rate: {$ref: "#/components/schemas/Rate"}
        key_rate: {$ref: "#/components/schemas/Rate"}
        max_backlog: {type: integer}
    Rate:
      type: object
      additionalProperties: false
      required: [count, per]
      properties:
        count: {type: integer}
        per: {type: number}
    Window:
      type: object
      additionalProperties: false
      properties:
        max_age: {type: number}
        max_length: {type: integer, format: int64}
    Worker:
      type: object
      additionalProperties: false
      required: [kind, name, id, host, pid, uptime, concurrency, busy, stuck, alive, stopping, running]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        name: {type: string}
        group: {type: string}
        rpush: {type: boolean}
        id: {type: string}
        host: {type: string}
        pid: {type: integer}
        uptime: {type: number}
        concurrency: {type: integer}
        busy: {type: integer}
        stuck: {type: integer, description: "Handlers that run on past their timeout."}
        alive: {type: boolean}
        stopping: {type: boolean}
        running: {type: array, items: {$ref: "#/components/schemas/Run"}, description: "Its longest runs."}
    Run:
      type: object
      additionalProperties: false
      required: [id, elapsed, stuck]
      properties:
        id: {type: string}
        key: {type: string}
        elapsed: {type: number}
        stuck: {type: boolean}
    Schedule:
      type: object
      additionalProperties: false
      required: [target, name, job, paused, fired, skipped]
      properties:
        target: {$ref: "#/components/schemas/Target"}
        name: {type: string}
        every: {type: number}
        cron: {type: string}
        zone: {type: string}
        overlap: {type: boolean}
        job: {$ref: "#/components/schemas/Message"}
        paused: {type: boolean}
        next: {type: string, format: date-time}
        last: {type: string, format: date-time}
        last_job: {type: string}
        fired: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
    Point:
      type: object
      additionalProperties: false
      required: [time, done, failed, backlog]
      properties:
        time: {type: string, format: date-time}
        done: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        backlog: {type: integer, format: int64}
    Finding:
      type: object
      additionalProperties: false
      required: [check, level, detail]
      properties:
        check: {type: string}
        level: {type: string, enum: [ok, unknown, warning, failure]}
        subject: {type: string}
        detail: {type: string}
        fix: {type: string}
    Acted:
      type: object
      additionalProperties: false
      required: [id, was]
      properties:
        id: {type: string}
        was: {$ref: "#/components/schemas/State"}
    Tally:
      type: object
      additionalProperties: false
      required: [scanned, matched, changed, missed]
      properties:
        scanned: {type: integer, format: int64}
        matched: {type: integer, format: int64}
        changed: {type: integer, format: int64}
        missed: {type: integer, format: int64, description: "Matches that had moved on by their turn."}
        unread: {type: integer, format: int64, description: "Matching entries that a group has yet to read. They stay."}
        finished: {type: boolean}
    Freed:
      type: object
      additionalProperties: false
      required: [dead]
      properties:
        dead: {type: array, items: {type: string}}
    Imported:
      type: object
      additionalProperties: false
      required: [stored, duplicates]
      properties:
        stored: {type: integer}
        duplicates: {type: integer}
    Moved:
      type: object
      additionalProperties: false
      required: [moved]
      properties:
        moved: {type: integer}
