package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
)

func TestChoose(t *testing.T) {
	foreign := &model.Meta{Kind: &model.Kind{GroupKind: model.Secret}, UID: "other", Namespace: "o", Name: "billing"}
	furniture := &model.Meta{Kind: &model.Kind{GroupKind: model.ServiceAccount}, UID: "other", Namespace: "o", Name: "default"}
	for name, tc := range map[string]struct {
		kind                          model.GroupKind
		origin                        model.Origin
		releasedBy                    string
		content                       *model.Meta
		born, gone, unread, forgetful bool
		was, want                     cause
	}{
		"a creation is the system's to delete":             {origin: model.Created},
		"what is adopted is guarded":                       {origin: model.Adopted, want: adopted},
		"also while it cannot be read":                     {origin: model.Adopted, unread: true, want: adopted},
		"but not once it is gone":                          {origin: model.Adopted, gone: true, was: adopted},
		"what an operator released is guarded":             {origin: model.Created, releasedBy: "alice", want: released},
		"a claim ends that":                                {origin: model.Created, was: released},
		"a store that forgot the release does not":         {origin: model.Created, was: released, forgetful: true, want: released},
		"what a list found unproven is guarded":            {origin: model.Unproven, want: unproven},
		"until it is claimed":                              {origin: model.Created, was: unproven},
		"what a watch saw born is nobody's earlier object": {origin: model.Unproven, born: true},
		"what was known to be adopted stays so":            {origin: model.Unproven, was: adopted, want: adopted},
		"a shared namespace is guarded":                    {kind: model.Namespace, origin: model.Created, content: foreign, want: shared},
		"whatever its origin":                              {kind: model.Namespace, origin: model.Unproven, content: foreign, want: shared},
		"furniture does not make it shared":                {kind: model.Namespace, origin: model.Unproven, born: true, content: furniture, was: shared},
		"content that is unknown leaves it as it was":      {kind: model.Namespace, origin: model.Created, was: shared, want: shared},
		"content that is unknown does not make it one":     {kind: model.Namespace, origin: model.Created},
		"a namespace that is unread is left as it was":     {kind: model.Namespace, origin: model.Created, unread: true, was: shared, want: shared},
		"a namespace that is no longer shared is freed":    {kind: model.Namespace, origin: model.Created, content: furniture, was: shared},
	} {
		t.Run(name, func(t *testing.T) {
			record := &model.Record{Ref: tc.kind.Named("", "o"), Facts: model.Facts{Origin: tc.origin, Born: tc.born}, State: model.Live, ReleasedBy: tc.releasedBy}
			record.UID = "uid"
			o := plan.Object{Record: record, Absent: tc.gone, Content: plan.Content{Complete: tc.content != nil}}
			if !tc.gone && !tc.unread {
				o.Live = &model.Meta{Kind: &model.Kind{GroupKind: tc.kind}, UID: record.UID, Name: record.Name}
			}
			in := plan.Input{Policy: plan.Policy{Guarded: true}}
			if tc.content != nil {
				in.Graph = graph.Around(graph.Known{Index: graph.NewIndex(o.Live, tc.content)}, []*model.Meta{o.Live})
			}
			in.Objects = []plan.Object{o}
			var got cause
			for _, w := range choose(plan.Make(in), map[string]cause{record.UID: tc.was}, tc.forgetful) {
				got = w.cause
			}
			assert.Equal(t, tc.want, got)
		})
	}
}
