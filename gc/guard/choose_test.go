package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
)

func TestChoose(t *testing.T) {
	foreign := plan.Content{Complete: true, Objects: []*model.Meta{{Kind: &model.Kind{GroupKind: model.Secret}, UID: "other", Name: "billing"}}}
	furniture := plan.Content{Complete: true, Objects: []*model.Meta{{Kind: &model.Kind{GroupKind: model.ServiceAccount}, UID: "other", Name: "default"}}}
	for name, tc := range map[string]struct {
		kind                    model.GroupKind
		origin                  model.Origin
		releasedBy              string
		content                 plan.Content
		gone, unread, forgetful bool
		was, want               cause
	}{
		"a creation is the system's to delete":          {origin: model.Created},
		"what is adopted is guarded":                    {origin: model.Adopted, want: adopted},
		"also while it cannot be read":                  {origin: model.Adopted, unread: true, want: adopted},
		"but not once it is gone":                       {origin: model.Adopted, gone: true, was: adopted},
		"what an operator released is guarded":          {origin: model.Created, releasedBy: "alice", want: released},
		"a claim ends that":                             {origin: model.Created, was: released},
		"a store that forgot the release does not":      {origin: model.Created, was: released, forgetful: true, want: released},
		"what is unproven is not guarded":               {origin: model.Unproven},
		"unless it was known to be adopted":             {origin: model.Unproven, was: adopted, want: adopted},
		"a shared namespace is guarded":                 {kind: model.Namespace, origin: model.Created, content: foreign, want: shared},
		"whatever its origin":                           {kind: model.Namespace, origin: model.Unproven, content: foreign, want: shared},
		"furniture does not make it shared":             {kind: model.Namespace, origin: model.Unproven, content: furniture, was: shared},
		"content that is unknown leaves it as it was":   {kind: model.Namespace, origin: model.Created, was: shared, want: shared},
		"content that is unknown does not make it one":  {kind: model.Namespace, origin: model.Created},
		"a namespace that is unread is left as it was":  {kind: model.Namespace, origin: model.Created, unread: true, was: shared, want: shared},
		"a namespace that is no longer shared is freed": {kind: model.Namespace, origin: model.Created, content: furniture, was: shared},
	} {
		t.Run(name, func(t *testing.T) {
			record := &model.Record{Ref: tc.kind.Named("", "o"), Facts: model.Facts{Origin: tc.origin}, State: model.Live, ReleasedBy: tc.releasedBy}
			record.UID = "uid"
			o := plan.Object{Record: record, Absent: tc.gone, Content: tc.content}
			if !tc.gone && !tc.unread {
				o.Live = &model.Meta{Kind: &model.Kind{GroupKind: tc.kind}, UID: record.UID, Name: record.Name}
			}
			var got cause
			for _, w := range choose(plan.Make(plan.Input{Objects: []plan.Object{o}}), map[string]cause{record.UID: tc.was}, tc.forgetful) {
				got = w.cause
			}
			assert.Equal(t, tc.want, got)
		})
	}
}
