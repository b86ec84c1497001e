package kube

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheGateHalvesOncePerBurstAndCreepsBack(t *testing.T) {
	g, burst := &gate{limit: InFlight}, time.Now()
	for range 10 {
		g.learn(burst, true)
	}
	assert.InDelta(t, InFlight/2, g.limit, 0)

	for range 20 {
		g.learn(time.Now().Add(time.Second), true)
	}
	assert.InDelta(t, 1, g.limit, 0, "one request always gets through")

	for range 2 * InFlight * InFlight {
		g.learn(time.Now(), false)
	}
	assert.InDelta(t, InFlight, g.limit, 0)
}

func TestACallerThatGivesUpTakesNoSeat(t *testing.T) {
	g := &gate{limit: 1}
	require.NoError(t, g.enter(t.Context()))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, g.enter(ended), context.Canceled)
	g.leave()
	require.NoError(t, g.enter(t.Context()))
}
