// Package proof holds the tests that need a whole deployment: Sentinel, Cluster,
// TLS and ACLs, replication, and data that an earlier version stored. The
// programs in chaos and soak run Ferry under faults and for a long time.
package proof
