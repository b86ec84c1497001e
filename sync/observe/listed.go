package observe

import (
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// inventory is where a sighting finds its parent's record.
type inventory interface {
	Record(cluster model.Key, uid string) *model.Record
}

// listed is an inventory in memory that judges each object when it is first asked for.
type listed struct {
	view    View
	rules   *match.Rules
	unseen  map[string]*model.Meta
	records map[string]*model.Record
}

// JudgeListed returns, in the same order, the records that a tracker would make
// of objects that a list has found. One that nothing ties to the cluster gets
// nil. It needs neither a watch nor a store.
func JudgeListed(objects []*model.Meta, rules *match.Rules) []*model.Record {
	s := &Session{feeds: map[feedKey]*feed{}, byUID: map[string]*model.Meta{}, dependents: map[string]map[string]struct{}{}}
	for _, kind := range []model.GroupKind{model.Service, model.StatefulSet} {
		s.feeds[feedKey{kind: kind}] = &feed{objects: map[string]map[string]*model.Meta{}}
	}
	l := &listed{View{s}, rules, make(map[string]*model.Meta, len(objects)), make(map[string]*model.Record, len(objects))}
	for _, m := range objects {
		l.unseen[m.UID] = m
		if f := s.feeds[feedKey{kind: m.Kind.GroupKind}]; f != nil {
			s.index(f, m)
		}
	}
	records := make([]*model.Record, len(objects))
	for i, m := range objects {
		records[i] = l.Record(model.Key{}, m.UID)
	}
	return records
}

func (l *listed) Record(_ model.Key, uid string) *model.Record {
	m := l.unseen[uid]
	if m == nil {
		return l.records[uid]
	}
	delete(l.unseen, uid) // which also ends a cycle of owners
	s := sighting{rules: l.rules, meta: m}
	if parent := l.view.namesakeParent(m); parent != nil {
		s.namesake = parent.UID
	}
	if p := s.parent(l); p != nil || l.rules.Matches(m) {
		origin, evidence := judge(m, l.rules, p)
		l.records[uid] = &model.Record{Ref: m.Ref(), Facts: *s.facts(origin, evidence, p), State: model.Live, Written: lastWrite(m, l.rules.Managers)}
	}
	return l.records[uid]
}
