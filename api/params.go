package api

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// Param is a parameter of a query.
type Param struct {
	Name, Meaning string
	// Type is string, integer or boolean.
	Type string
	// Values, if any, are the only ones allowed.
	Values []string

	set func(*query, string) error
}

var (
	kindParam = text("kind", "A kind, its plural or its short name, in any case, with or without .group.", func(q *query) *string { return &q.Kind })
	nameParam = text("name", "The object's name.", func(q *query) *string { return &q.Name })
	uidParam  = text("uid", "The object's UID.", func(q *query) *string { return &q.uid })

	groupParam     = optional("group", "The kind's API group. Empty chooses the core group.", func(q *query) **string { return &q.Group })
	namespaceParam = optional("namespace", "The object's namespace. Empty chooses what has none.", func(q *query) **string { return &q.Namespace })

	ownNamespaceParam     = text("namespace", "The TrackedCluster's namespace.", func(q *query) *string { return &q.cluster.Namespace })
	ownNameParam          = text("name", "The TrackedCluster's name.", func(q *query) *string { return &q.cluster.Name })
	calledParam           = text("called", "Any name of the cluster: its TrackedCluster's, or its system's, as in vcluster/team-a/dev, team-a/dev or dev.", func(q *query) *string { return &q.called })
	clusterNamespaceParam = ownNamespaceParam.called("clusterNamespace")
	clusterParam          = Param{"cluster", "The TrackedCluster, as NAME or NAMESPACE/NAME.", "string", nil, func(q *query, value string) error {
		if namespace, name, both := strings.Cut(value, "/"); both {
			return errors.Join(ownNamespaceParam.set(q, namespace), ownNameParam.set(q, name))
		}
		return ownNameParam.set(q, value)
	}}

	originParam  = word("origin", "How the object came to the cluster.", model.Origins, func(q *query) *model.Origin { return &q.Origin })
	stateParam   = word("state", "Whether the object still belongs to the cluster.", model.States, func(q *query) *model.State { return &q.State })
	phaseParam   = word("phase", "The cluster's phase.", model.Phases, func(q *query) *model.Phase { return &q.phase })
	actionParam  = word("action", "What would be done with the object.", actions, func(q *query) *model.Action { return &q.action })
	outcomeParam = word("outcome", "What became of the object.", outcomes, func(q *query) *model.Outcome { return &q.outcome })
	reasonParam  = word("reason", "Why the object stays.", reasons, func(q *query) *model.Reason { return &q.reason })
	typeParam    = word("type", "The event's type.", eventTypes, func(q *query) *model.EventType { return &q.eventType })

	incarnationParam = number("incarnation", "One life of the cluster.", 1, math.MaxInt32, func(q *query, n uint64) { q.Incarnation = int(n) })
	afterParam       = number("after", "Only events with a higher sequence number.", 0, math.MaxUint64, func(q *query, n uint64) { q.after = n })
	limitParam       = number("limit", fmt.Sprintf("The most items in a page, up to %d. The default is %d.", wire.MaxLimit, wire.DefaultLimit),
		1, wire.MaxLimit, func(q *query, n uint64) { q.limit = int(n) })

	watchParam  = flag("watch", "Stream the events, one JSON object a line, and go on with new ones.", func(q *query) *bool { return &q.watch })
	nowParam    = flag("now", "Skip the grace period.", func(q *query) *bool { return &q.now })
	stripParam  = flag("stripFinalizers", "Take third parties' finalizers off what is stuck.", func(q *query) *bool { return &q.strip })
	allParam    = flag("all", "Choose every object. Needed if there is no filter.", func(q *query) *bool { return &q.all })
	dryRunParam = flag("dryRun", "Only say what would be changed.", func(q *query) *bool { return &q.dryRun })

	atParam = Param{"at", "Show the objects as they were at this time, in RFC 3339 or Unix seconds.", "string", nil, func(q *query, value string) (err error) {
		q.At, err = parseInstant(value)
		return err
	}}
	continueParam = Param{"continue", "From the previous page.", "string", nil, func(q *query, value string) error {
		q.token = value
		return nil
	}}
)

var (
	actions    = []model.Action{model.Delete, model.Keep, model.None}
	outcomes   = []model.Outcome{model.OutcomeDeleted, model.OutcomeGone, model.OutcomeKept, model.OutcomeLeaked, model.OutcomePending}
	reasons    = convert(model.Reasons, func(info model.ReasonInfo) model.Reason { return info.Reason })
	eventTypes = convert(model.EventTypes, func(info model.EventTypeInfo) model.EventType { return info.Type })
)

// convert never returns nil, so that an empty list is [] in JSON.
func convert[From, To any](items []From, fn func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = fn(item)
	}
	return out
}

func spelled[T ~string](words []T) []string {
	return convert(words, func(w T) string { return string(w) })
}

func (p Param) called(name string) Param {
	p.Name = name
	return p
}

var errTwice = errors.New("it is given twice")

// assign refuses to let one value replace another, which would then be ignored.
func assign[T comparable](field *T, value T) error {
	var unset T
	if *field != unset && *field != value {
		return errTwice
	}
	*field = value
	return nil
}

func text(name, meaning string, field func(*query) *string) Param {
	return Param{name, meaning, "string", nil, func(q *query, value string) error {
		if value == "" {
			return errors.New("it is empty")
		}
		return assign(field(q), value)
	}}
}

func optional(name, meaning string, field func(*query) **string) Param {
	return Param{name, meaning, "string", nil, func(q *query, value string) error {
		if set := *field(q); set != nil && *set != value {
			return errTwice
		}
		*field(q) = &value
		return nil
	}}
}

func word[T ~string](name, meaning string, words []T, field func(*query) *T) Param {
	return Param{name, meaning, "string", spelled(words), func(q *query, value string) error {
		for _, w := range words {
			if strings.EqualFold(string(w), value) {
				return assign(field(q), w)
			}
		}
		return fmt.Errorf("use one of %s", strings.Join(spelled(words), ", "))
	}}
}

func number(name, meaning string, least, most uint64, set func(*query, uint64)) Param {
	return Param{name, meaning, "integer", nil, func(q *query, value string) error {
		n, err := strconv.ParseUint(value, 10, 64)
		if err != nil || n < least || n > most {
			return fmt.Errorf("use a number from %d to %d", least, most)
		}
		set(q, n)
		return nil
	}}
}

func flag(name, meaning string, field func(*query) *bool) Param {
	return Param{name, meaning, "boolean", nil, func(q *query, value string) error {
		on, err := strconv.ParseBool(value)
		if err != nil && value != "" {
			return errors.New("use true or false")
		}
		*field(q) = on || value == ""
		return nil
	}}
}

func parseInstant(value string) (model.Instant, error) {
	// The + of a time zone arrives as a space unless it was escaped.
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(value, " ", "+"))
	if err != nil {
		seconds, err := time.ParseDuration(value + "s")
		if err != nil || strings.Trim(value, "0123456789.") != "" {
			return 0, errors.New("use a time such as 2026-01-31T09:00:00Z")
		}
		t = time.Unix(0, int64(seconds))
	}
	// An Instant holds neither, and zero would mean now.
	switch {
	case t.Before(time.Unix(0, 1)):
		return 1, nil
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64, nil
	}
	return model.At(t), nil
}
