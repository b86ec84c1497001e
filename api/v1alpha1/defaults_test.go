package v1alpha1

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDurationsHaveDaysAndWeeks(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{"0": 0, "90s": 90 * time.Second, "2d": 2 * day, "1.5d": 36 * time.Hour, "1w2d3h": 9*day + 3*time.Hour} {
		got, err := ParseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "2", "d", "2 days", "1y", "999999w"} {
		_, err := ParseDuration(text)
		assert.Error(t, err, text)
	}
	assert.Equal(t, longest, Duration("999999w").Or(0))
}
