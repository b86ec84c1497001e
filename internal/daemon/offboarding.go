package daemon

import (
	"errors"

	"inventoryd.dev/inventoryd/gc/lifecycle"
)

// errUninstalled ends the daemon with no failure.
var errUninstalled = errors.New("inventoryd is being uninstalled")

func (d *daemon) addOffboarding(*lifecycle.Config) error { return nil }
