package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func TestAClusterSumsUpItsOpenLeaks(t *testing.T) {
	f := newFixture(t)
	first, second := created(dev, "ConfigMap", 1), created(dev, "ConfigMap", 2)
	cluster := func() wire.Cluster { return walk[wire.Cluster](f, "/clusters?", 10, func() {})[0] }
	f.append(phase(dev, model.Removed), first, second, then(first, model.EventLeaked, model.ReasonStuck))
	f.append(then(second, model.EventLeaked, model.ReasonLate))
	leaks := walk[wire.Leak](f, "/leaks?", 10, func() {})
	assert.Equal(t, map[model.Reason]int{model.ReasonStuck: 1, model.ReasonLate: 1}, cluster().LeakReasons)
	assert.Equal(t, leaks[0].Since, cluster().OldestLeak)

	f.append(then(first, model.EventDeleted, ""))
	assert.Equal(t, map[model.Reason]int{model.ReasonLate: 1}, cluster().LeakReasons)
	assert.Equal(t, leaks[1].Since, cluster().OldestLeak)

	f.append(then(second, model.EventDeleted, ""))
	assert.Zero(t, cluster().OldestLeak)
}
