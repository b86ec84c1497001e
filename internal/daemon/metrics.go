package daemon

import (
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/store"
)

type instruments struct{}

func (d *daemon) storeOptions() store.Options { return store.Options{} }

func (d *daemon) addMetrics(*lifecycle.Config) error { return nil }
