package daemon

import "inventoryd.dev/inventoryd/gc/lifecycle"

func (d *daemon) addOffboarding(*lifecycle.Config) error { return nil }
