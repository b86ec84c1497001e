package show

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func (p Printer) clusters() listing[wire.Cluster] {
	type row = wire.Cluster
	columns := []column[row]{
		{"NAMESPACE", false, func(c *row) string { return c.Namespace }},
		{"NAME", false, func(c *row) string { return c.Name }},
		{"PHASE", false, func(c *row) string { return string(c.Phase) }},
		{"READY", false, func(c *row) string {
			if !c.Tracked {
				return "untracked"
			}
			return strconv.FormatBool(c.Ready)
		}},
		{"INCARNATION", false, func(c *row) string { return strconv.Itoa(c.Incarnation) }},
		{"OBJECTS", false, func(c *row) string { return strconv.Itoa(c.Objects) }},
	}
	for _, origin := range model.Origins {
		columns = append(columns, column[row]{strings.ToUpper(string(origin)), true, func(c *row) string { return strconv.Itoa(c.Origins[origin]) }})
	}
	return listing[row]{name: func(c *row) string { return c.String() }, none: "No clusters.", columns: append(columns, []column[row]{
		{"RELEASED", true, func(c *row) string { return strconv.Itoa(c.Released) }},
		{"LEAKS", false, func(c *row) string { return strconv.Itoa(c.Leaks) }},
		{"REMOVAL", false, func(c *row) string {
			switch n := len(c.Removals); {
			case c.Waiting:
				return "needs approval"
			case c.Phase == model.Scheduled && !c.RemoveAt.IsZero():
				return "in " + p.until(c.RemoveAt)
			case c.Phase.Ended() && n > 0:
				return p.age(c.Removals[n-1].EndedAt) + " ago"
			}
			return "-"
		}},
		{"POLICY", false, func(c *row) string { return cmp.Or(c.Policy, "-") }},
		{"MESSAGE", true, func(c *row) string { return c.Message }},
	}...)}
}

// Clusters prints a row for each.
func (p Printer) Clusters(list *wire.List[wire.Cluster]) error {
	return p.clusters().page(p, list, list)
}

// Cluster prints one, with its conditions.
func (p Printer) Cluster(c *wire.Cluster) error {
	if err := p.clusters().print(p, c, []wire.Cluster{*c}); err != nil || !p.ForPeople() || p.NoHeaders || len(c.Conditions) == 0 {
		return err
	}
	type row = wire.Condition
	p.Say("")
	return listing[row]{columns: []column[row]{
		{"CONDITION", false, func(c *row) string { return c.Type }},
		{"STATUS", false, func(c *row) string { return c.Status }},
		{"REASON", false, func(c *row) string { return c.Reason }},
		{"MESSAGE", false, func(c *row) string { return c.Message }},
	}}.print(p, nil, c.Conditions)
}

// Changed prints the cluster that a command has acted on.
func (p Printer) Changed(c *wire.Cluster) error {
	if p.ForPeople() {
		p.Say("%s", p.Standing(c))
		return nil
	}
	return p.Cluster(c)
}

func (p Printer) objects(withCluster bool) listing[wire.Object] {
	type row = wire.Object
	var before []column[row]
	if withCluster {
		before = []column[row]{{"CLUSTER", false, func(o *row) string { return o.Cluster.String() }}}
	}
	l := about(func(o *row) model.Ref { return o.Ref }, before,
		column[row]{"ORIGIN", false, func(o *row) string { return string(o.Origin) }},
		column[row]{"STATE", false, func(o *row) string { return string(o.State) }},
		column[row]{"AGE", false, func(o *row) string { return p.age(o.FirstSeen) }},
		column[row]{"INCARNATION", true, func(o *row) string { return strconv.Itoa(o.Incarnation) }},
		column[row]{"EVIDENCE", true, func(o *row) string { return o.Evidence }},
	)
	l.none = "No objects."
	return l
}

// Objects prints a row for each.
func (p Printer) Objects(list *wire.List[wire.Object], withCluster bool) error {
	shown, folded := foldGone(p, list, func(o wire.Object) bool { return o.State == model.Gone })
	err := p.objects(withCluster).page(p, list, shown)
	if folded > 0 {
		p.Remark("%d gone%s.", folded, unfoldHint("objects", folded))
	}
	return err
}

// Object prints one.
func (p Printer) Object(o *wire.Object) error { return p.objects(false).print(p, o, []wire.Object{*o}) }

func (p Printer) events(subject column[wire.Event]) listing[wire.Event] {
	type row = wire.Event
	return listing[row]{name: func(e *row) string { return strconv.FormatUint(e.Seq, 10) }, none: "No events.", columns: []column[row]{
		{"SEQ", false, func(e *row) string { return strconv.FormatUint(e.Seq, 10) }},
		{"TIME", false, func(e *row) string { return stamp(e.Time) }},
		{"INCARNATION", true, func(e *row) string { return strconv.Itoa(e.Incarnation) }},
		{"TYPE", false, func(e *row) string { return string(e.Type) }},
		subject,
		{"UID", true, func(e *row) string { return e.UID }},
		{"USER", false, func(e *row) string { return e.User }},
		{"DETAIL", false, func(e *row) string {
			if e.Type == model.EventPhaseChanged {
				return because(model.Reason(e.Phase), e.Detail)
			}
			if e.SourceUID != "" {
				return strings.TrimSpace(because(e.Reason, e.Detail) + " (source UID " + e.SourceUID + ")")
			}
			return because(e.Reason, e.Detail)
		}},
	}}
}

var objectColumn = column[wire.Event]{"OBJECT", false, func(e *wire.Event) string {
	if e.Kind == "" {
		return ""
	}
	return e.Object().String()
}}

// Events prints a row for each.
func (p Printer) Events(list *wire.List[wire.Event]) error {
	return p.events(objectColumn).page(p, list, list)
}

// EventStream returns a function that prints events as they come: in JSON one a
// line, and in a table whose columns only ever widen.
func (p Printer) EventStream() func(wire.Event) error {
	l, started := p.events(objectColumn), false
	w := make(widths, len(l.row(p, nil)))
	for i, header := range l.row(p, nil) {
		w[i] = map[string]int{"SEQ": 6, "TIME": 20, "TYPE": 14, "OBJECT": 40, "UID": 36, "USER": 12}[header]
	}
	line := func(cells []string) error {
		w.fit(cells)
		_, err := fmt.Fprintln(p.Out, w.line(cells))
		return err
	}
	return func(e wire.Event) error {
		switch p.Format {
		case YAML:
			_, _ = fmt.Fprintln(p.Out, "---")
			return p.Data(e)
		case JSON:
			return p.data(e, "")
		case Name:
			return l.print(p, nil, []wire.Event{e})
		}
		if !started && !p.NoHeaders {
			_ = line(l.row(p, nil)) // the next line fails too
		}
		started = true
		return line(l.row(p, &e))
	}
}

// History prints what each cluster knows of an object, then its events.
func (p Printer) History(h *wire.History) error {
	if p.Format == Name {
		return p.Object(&h.Object)
	}
	p.Say("%s (uid %s)", h.Ref, h.UID)
	for _, r := range h.Records {
		sentence := fmt.Sprintf("For %s it is %s and %s", r.Cluster, r.Origin, r.State)
		if r.Evidence != "" {
			sentence += ": " + r.Evidence
		}
		if r.ReleasedBy != "" {
			sentence += ". " + r.ReleasedBy + " released it"
		}
		if r.Reason != "" {
			sentence += ". The removal left it as " + because(r.Reason, r.Detail)
		}
		p.Say("%s.", sentence)
	}
	p.sayWhoDeleted(h.Records)
	return p.events(column[wire.Event]{"CLUSTER", false, func(e *wire.Event) string { return e.Cluster.String() }}).page(p, h, &h.List)
}

// sayWhoDeleted takes the records of one object. Only one cluster's removal can have deleted it.
func (p Printer) sayWhoDeleted(records []wire.Object) {
	var gone *wire.Object
	for i, r := range records {
		switch r.Outcome {
		case model.OutcomeDeleted:
			p.Say("inventoryd deleted it at %s, for %s.", stamp(r.Changed), r.Cluster)
			return
		case model.OutcomeGone:
			gone = &records[i]
		}
	}
	if gone != nil {
		p.Say("inventoryd sent no DELETE for it, and found it gone at %s: someone else deleted it, or Kubernetes took it along with its owner or namespace.", stamp(gone.Changed))
	}
}
