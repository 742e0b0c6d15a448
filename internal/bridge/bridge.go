// Package bridge lets Ferry's other packages reach the store of a ferry.Client,
// which the public API does not show.
package bridge

import "github.com/ferryq/ferry/internal/store"

// Store returns the store of a *ferry.Client. The root package sets it.
var Store func(client any) *store.Store
