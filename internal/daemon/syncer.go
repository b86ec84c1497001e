package daemon

import "inventoryd.dev/inventoryd/gc/lifecycle"

func (d *daemon) addSyncer(*lifecycle.Config) error { return nil }
