// Package failures has only tests. Each does to Ferry, on a real server,
// something that has cost the users of a queue on Redis their jobs, and judges
// the outcome by a ledger kept outside Redis.
package failures
