package collect

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/preset"
)

// standingTakeOvers drops the marks of deployers that are known to have no say any more.
func (g *gathering) standingTakeOvers(all []plan.TakeOver, deleted deletedDeployers) []plan.TakeOver {
	// A deployer that drives another tool writes that tool's mark too. Its own says more.
	var spokenFor model.WriterSet
	for _, t := range all {
		if len(t.Deployers) > 0 || deleted.has(t.Target.Value()) {
			spokenFor |= t.Writers
		}
	}
	return slices.DeleteFunc(all, func(t plan.TakeOver) bool {
		switch target := t.Target.Value(); {
		case len(t.Deployers) > 0:
			return false
		case target.Kind == "":
			return t.Writers&spokenFor != 0
		case t.WhileItLives:
			return !g.survey.Serves(target.GroupKind()) || g.survey.Fault(target) == nil
		default:
			return deleted.has(target)
		}
	})
}

// deletedDeployers finds the deployers' objects that were the cluster's, and have gone.
type deletedDeployers struct {
	tx      *store.Tx
	cluster model.Key
	known   map[model.Ref]bool
}

func (d deletedDeployers) has(name model.Ref) bool {
	if answer, known := d.known[name]; known || name.Kind == "" {
		return answer
	}
	aliases := preset.DeployerOf(name.GroupKind()).Object.Aliases
	d.known[name] = false
	for r := range d.tx.Records(d.cluster, store.Filter{Kind: name.Kind, Group: &name.Group, State: model.Gone}) {
		named := r.Named() == name || (aliases != nil && slices.Contains(aliases(r.Namespace, r.Name, nil), name.Name))
		if named && r.Ours() {
			d.known[name] = true
		}
	}
	return d.known[name]
}
