// Package docs has only tests, which hold the manual to the code: its Go is
// quoted from files that compile, its links lead somewhere, and its defaults are the real ones.
package docs
