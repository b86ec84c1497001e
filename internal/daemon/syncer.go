package daemon

import (
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/sync/mirror"
)

func (d *daemon) addSyncer(config *lifecycle.Config) error {
	syncer := mirror.New(d.Log)
	config.Companions = append(config.Companions, syncer.Companion)
	d.metrics.Register(syncer)
	return nil
}
