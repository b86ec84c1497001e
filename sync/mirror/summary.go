package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// summary is how a run stands. It never changes once shared.
type summary struct {
	// condition is nil until the first pass has ended.
	condition *metav1.Condition
	// unfinished is true while some name has not been dealt with once.
	unfinished bool
	// copies is by kind.
	copies   map[string]int
	failures map[Failure]int
	// faults counts what keeps whole kinds from being synced.
	faults int
}

// tally gathers a summary.
type tally struct {
	summary
	stalled, failing []*problem
	lingering        []string
}

func summarize(copiers map[*model.Kind]*copier, faults []*problem) *summary {
	t := &tally{summary: summary{copies: map[string]int{}, failures: map[Failure]int{}}, stalled: slices.Clone(faults)}
	for _, c := range copiers {
		t.add(c)
	}
	s := t.summary
	s.faults, s.condition = len(t.stalled), t.verdict()
	return &s
}

func (t *tally) add(c *copier) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t.unfinished = t.unfinished || !c.heard
	if c.fault != nil {
		t.stalled = append(t.stalled, c.fault)
	}
	copies := 0
	for name, it := range c.items {
		o := it.outcome
		if o == nil {
			t.unfinished = true
			continue
		}
		if o.copied {
			copies++
		}
		if o.lingering != "" {
			t.lingering = append(t.lingering, fmt.Sprintf("%s (%s)", name, o.lingering))
		}
		if o.problem != nil {
			if it.source != nil {
				name = c.kind.Named(it.source.GetNamespace(), it.source.GetName())
			}
			t.failures[Failure{name.Kind, string(o.problem.reason)}]++
			t.failing = append(t.failing, problemf(o.problem.reason, "%s: %s", name, o.problem.message))
		}
	}
	t.copies[c.kind.Kind] += copies
}

func (t *tally) verdict() *metav1.Condition {
	var parts []string
	var first reason
	for _, group := range []struct {
		heading  string
		problems []*problem
	}{{"", t.stalled}, {fmt.Sprintf("%d not synced: ", len(t.failing)), t.failing}} {
		if len(group.problems) == 0 {
			continue
		}
		slices.SortFunc(group.problems, func(a, b *problem) int { return strings.Compare(a.message, b.message) })
		messages := make([]string, len(group.problems))
		for i, p := range group.problems {
			messages[i] = p.message
		}
		first, parts = cmp.Or(first, group.problems[0].reason), append(parts, group.heading+firstFew(messages))
	}
	c := notSynced(string(first), "")
	if first == "" {
		c.Status, c.Reason, parts = metav1.ConditionTrue, "Synced", []string{"every source has its copy"}
	}
	slices.Sort(t.lingering)
	if len(t.lingering) > 0 {
		parts = append(parts, fmt.Sprintf("%d kept without a source: %s", len(t.lingering), firstFew(t.lingering)))
	}
	c.Message = strings.Join(parts, "; ")
	return c
}

// A condition names a few objects, and one long message must not crowd out the rest.
const (
	few            = 4
	longestMessage = 320
)

func firstFew(messages []string) string {
	var shown []string
	for _, message := range messages[:min(few, len(messages))] {
		shown = append(shown, fmt.Sprintf("%.*s", longestMessage, message))
	}
	if more := len(messages) - few; more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, "; ")
}

func notSynced(reason, message string) *metav1.Condition {
	return &metav1.Condition{Type: v1alpha1.ConditionSynced, Status: metav1.ConditionFalse, Reason: reason, Message: message}
}
