package origin

import (
	"slices"
	"time"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Untied says how an object has lost its tie to the cluster, or returns "" if
// it has not. parent is the record of r.Parent, if there is one.
func Untied(r *model.Record, m *model.Meta, rules *match.Rules, parent *model.Record) string {
	_, mentioned := m.Mention(r.Mention)
	switch {
	case r.Marked && !r.Unmarking && !rules.Matches(m) && (!r.Detached || !rules.MatchesDetached(m)):
		return "no rule matches it any more"
	case r.Parent == "" || (r.Marked && r.Origin != model.Derived):
		return ""
	case r.Mention != "" && !mentioned:
		return "it no longer names " + r.Mention
	case r.ByName || m.OwnedBy(r.Parent):
		return ""
	case r.Detached || (parent != nil && parent.Orphans()):
		return "" // inventoryd itself had the reference removed
	}
	return "it lost its reference to its owner"
}

// MarkerGrace is how long an object may be without its marker, and keep its origin when that is back.
const MarkerGrace = 5 * time.Minute

// BackInTime tells whether a marker that was lost at one time, and is seen again
// at another, came back within MarkerGrace. The system's last write counts if
// that was earlier, as it is after downtime.
func BackInTime(m *model.Meta, rules *match.Rules, lost, now model.Instant) bool {
	back := now
	if written := LastWrite(m, rules.Managers); written != 0 && model.At(time.Unix(written+slack, 0)) >= lost {
		back = min(now, model.At(time.Unix(written, 0)))
	}
	return back <= lost.Add(MarkerGrace)
}

// MarkedBy tells whether one of some managers has put on the marker that a rule now matches.
func MarkedBy(m *model.Meta, rules *match.Rules, managers []string) bool {
	theirs := func(w model.Writer) bool { return rules.System(w.Manager) && match.Name(managers, w.Manager) }
	return slices.ContainsFunc(rules.All, func(rule *match.Rule) bool {
		return rule.Matches(m, &m.Sight) && slices.ContainsFunc(rule.Marks, func(mark model.Mark) bool {
			field, _ := m.Field(mark)
			return slices.ContainsFunc(m.WritersIn(field.Writers), theirs)
		})
	})
}

// Mark is a deployer's, on one of the cluster's objects.
type Mark struct {
	model.Mention
	// WhileItLives is true if the mark counts only as long as the deployer's own object is there.
	WhileItLives bool
}

// TakeOvers returns the marks by which other deployers have taken an object over.
// One that the object was born with, or that the system wrote, is none.
func TakeOvers(r *model.Record, m *model.Meta, rules *match.Rules) (marks []Mark) {
	for _, mention := range m.Mentions {
		if mention.Deployer == "" || slices.Contains(r.Waived, mention.String()) {
			continue
		}
		deployer := preset.DeployerNamed(mention.Deployer)
		writers := m.WritersIn(mention.Writers)
		stranger := func(w model.Writer) bool {
			// The tool that installed the system also serves others. Its mark is the system's only if a rule knows it.
			system := rules.SystemOf(m, w.Manager) && (rules.Matches(m) || !match.Name(deployer.Managers, w.Manager))
			return w.Counts() && !restored(m, w) && !system && !madeIt(r, m, mention, w.Manager)
		}
		switch {
		case mention.String() == r.Mention:
		// Updates add no managedFields to an object that was created with no fields.
		case slices.ContainsFunc(writers, stranger) || (len(m.Writers) == 0 && !hadAtBirth(m, mention)):
			marks = append(marks, Mark{mention, deployer.Object.Vouches})
		// Flux's helm-controller is Helm too. It can store a release elsewhere, which looks like an uninstall.
		case deployer.Object.Vouches && slices.ContainsFunc(writers, func(w model.Writer) bool { return match.Name(deployer.Managers, w.Manager) }):
			marks = append(marks, Mark{mention, true})
		}
	}
	return marks
}

func hadAtBirth(m *model.Meta, mention model.Mention) bool {
	_, had := m.First().Mention(mention.String())
	return m.Born && had
}

// madeIt tells whether a manager's mark came with the object's creation: a
// watch saw that, or the manager is the controller that made it from its parent.
func madeIt(r *model.Record, m *model.Meta, mention model.Mention, manager string) bool {
	is := func(w model.Writer) bool { return w.Manager == manager }
	if hadAtBirth(m, mention) && slices.ContainsFunc(m.First().Writers, is) {
		return true
	}
	owner, _ := m.Owner(r.Parent)
	tie, _ := m.Mention(r.Mention)
	return r.Origin == model.Derived && (slices.ContainsFunc(m.WritersIn(owner.Writers|tie.Writers), is) || whoCreated(m, []string{manager}, 0).party == suspect)
}

// DeployerMarks returns the text of each that an object has, for Facts.Waived.
func DeployerMarks(m *model.Meta) (marks []string) {
	for _, mention := range m.Mentions {
		if mention.Deployer != "" {
			marks = append(marks, mention.String())
		}
	}
	return marks
}
