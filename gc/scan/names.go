package scan

import (
	"fmt"
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// NameError is for a name in the Options that cannot be used.
type NameError struct{ error }

// choose returns the clusters among those in scope that the names stand for, and the names that fit none.
// A short name counts only if it fits no cluster in full, and has to fit only one.
func (s *scanner) choose(names []string, among []model.SystemName) (chosen map[model.SystemName]bool, unknown []string, _ error) {
	chosen = map[model.SystemName]bool{}
	for _, text := range names {
		fitting := slices.DeleteFunc(slices.Clone(among), func(n model.SystemName) bool { return !n.Is(text) })
		if len(fitting) == 0 {
			fitting = slices.DeleteFunc(slices.Clone(among), func(n model.SystemName) bool { return !n.Fits(text) || !s.inScope(n) })
			if len(fitting) > 1 {
				return nil, nil, NameError{fmt.Errorf("%q may be %s or %s: name one of them", text, fitting[0], fitting[1])}
			}
		}
		if len(fitting) == 0 {
			unknown = append(unknown, text)
		}
		for _, n := range fitting {
			chosen[n] = true
		}
	}
	return chosen, unknown, nil
}

func (s *scanner) inScope(n model.SystemName) bool {
	return s.wants(n.Preset) && (s.Namespace == "" || s.Namespace == n.Namespace)
}

// narrow keeps in the report what the Options ask for, and judges those clusters.
func (s *scanner) narrow(report *Report, clusters []*Cluster, covered []Covered) error {
	var left []model.SystemName
	for _, c := range clusters {
		left = append(left, c.SystemName)
	}
	assumedGone, unknown, err := s.choose(s.AssumeGone, left)
	if err != nil {
		return err
	} else if len(unknown) > 0 {
		return fmt.Errorf("%q is not a cluster that has left objects behind: name it as scan does, such as helm/shop/web", unknown[0])
	}
	known, names := slices.Clone(left), slices.Clone(s.Clusters)
	for _, c := range covered {
		if !slices.Contains(known, c.Cluster) {
			known = append(known, c.Cluster)
		}
		if i := slices.Index(names, c.By.String()); i >= 0 {
			names[i] = c.Cluster.String()
		}
	}
	chosen, unknown, err := s.choose(names, known)
	if err != nil {
		return err
	}
	for _, text := range unknown {
		report.Warnings = append(report.Warnings, fmt.Sprintf("no cluster named %q is gone and has left anything here", text))
	}
	wanted := func(n model.SystemName) bool { return s.inScope(n) && (len(names) == 0 || chosen[n]) }
	for _, c := range clusters {
		c.assumedGone = assumedGone[c.SystemName]
		if wanted(c.SystemName) && s.judge(c) {
			report.Clusters = append(report.Clusters, c)
		}
	}
	report.Covered = slices.DeleteFunc(covered, func(c Covered) bool { return !wanted(c.Cluster) })
	return nil
}
