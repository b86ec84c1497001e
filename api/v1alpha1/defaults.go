package v1alpha1

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// The defaults of Removal.
const (
	DefaultGracePeriod = 48 * time.Hour
	DefaultUndoFor     = 7 * 24 * time.Hour
	DefaultExpireAfter = 7 * 24 * time.Hour
	DefaultStuckAfter  = 5 * time.Minute
)

// longest keeps a deadline within what a time can hold.
const longest = 100 * 365 * 24 * time.Hour

var daysOrWeeks = regexp.MustCompile(`[0-9]+(\.[0-9]+)?[dw]`)

// ParseDuration is time.ParseDuration with two more units: d is 24 hours, and w is 7 days.
func ParseDuration(text string) (time.Duration, error) {
	inHours := daysOrWeeks.ReplaceAllStringFunc(text, func(term string) string {
		number, unit := term[:len(term)-1], term[len(term)-1]
		count, _ := strconv.ParseFloat(number, 64) // one that is too large fails below
		return strconv.FormatFloat(count*map[byte]float64{'d': 24, 'w': 7 * 24}[unit], 'f', -1, 64) + "h"
	})
	d, err := time.ParseDuration(inHours)
	if err != nil {
		return 0, errors.New("use a duration such as 90s, 1h30m, 2d or 1w")
	}
	return d, nil
}

// Or returns the duration, or fallback if it is left out. One too long to
// parse is as good as for ever.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == "" {
		return fallback
	}
	parsed, err := ParseDuration(string(d))
	if err != nil {
		return longest
	}
	return min(parsed, longest)
}

// Policy returns Removal, or its zero value if it is left out.
func (s *Spec) Policy() Removal { return ptr.Deref(s.Removal, Removal{}) }

// GracePeriod returns the grace period in force.
func (s *Spec) GracePeriod() time.Duration { return s.Policy().GracePeriod.Or(DefaultGracePeriod) }

// Protected tells whether admission protects the anchors.
func (s *Spec) Protected() bool { return ptr.Deref(s.Policy().Protect, false) && len(s.Anchors) > 0 }

// Remote tells whether the target is reached with a credential of its own.
func (s *Spec) Remote() bool {
	return s.Target != nil && (s.Target.KubeconfigSecretRef != nil || s.Target.TokenSecretRef != nil)
}

// Namespaces returns the namespaces that the target is limited to, sorted, or nil.
func (s *Spec) Namespaces() []string {
	if s.Target == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(s.Target.Namespaces)))
}

// GroupKind returns the anchor's kind.
func (a Anchor) GroupKind() schema.GroupKind {
	group, _, versioned := strings.Cut(a.APIVersion, "/")
	if !versioned {
		group = ""
	}
	return schema.GroupKind{Group: group, Kind: a.Kind}
}

// Holds returns the names of the holds on a removal, sorted.
func (tc *TrackedCluster) Holds() []string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(tc.Annotations)) {
		if name, ok := strings.CutPrefix(key, HoldPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// Discovered tells whether discovery made the TrackedCluster.
func (tc *TrackedCluster) Discovered() bool {
	return slices.ContainsFunc(tc.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == DiscoverManager })
}
