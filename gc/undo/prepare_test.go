package undo

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"inventoryd.dev/inventoryd/model"
)

func fieldsOf(t *testing.T, text string) (fields map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), &fields))
	return fields
}

func saved(t *testing.T, kind model.GroupKind, name, text string) Manifest {
	body, err := json.Marshal(fieldsOf(t, text))
	require.NoError(t, err)
	ref := kind.Named("", name)
	ref.UID = name
	return Manifest{Ref: ref, Body: body}
}

func TestWhatIsCreatedOfAManifest(t *testing.T) {
	const port = `'k:{"port":80,"protocol":"TCP"}'`
	for name, tc := range map[string]struct {
		kind        model.GroupKind
		saved, want string
		outcome     Outcome
	}{
		"inventoryd's marks": {model.ConfigMap,
			"metadata: {uid: a, deletionTimestamp: x, labels: {inventoryd.dev/marked-for-removal: x}, finalizers: [inventoryd.dev/removal, orphan, a/b]}",
			"metadata: {finalizers: [a/b]}", Create},
		"one node port was chosen": {model.Service,
			"metadata: {managedFields: [{fieldsV1: {'f:spec': {'f:ports': {" + port + ": {'f:nodePort': {}}}}}}]}, " +
				"spec: {clusterIP: 10.0.0.1, ports: [{port: 80, protocol: TCP, nodePort: 1}, {port: 81, protocol: TCP, nodePort: 2}]}",
			"metadata: {}, spec: {ports: [{port: 80, protocol: TCP, nodePort: 1}, {port: 81, protocol: TCP}]}", Create},
		"a scheduled Pod": {model.Pod, "metadata: {}, spec: {nodeName: a, priority: 1}, status: {phase: Running}", "metadata: {}, spec: {}", Create},
		"an account's token": {model.Secret,
			"metadata: {annotations: {kubernetes.io/service-account.uid: a}}, type: kubernetes.io/service-account-token, data: {token: a}",
			"metadata: {}, type: kubernetes.io/service-account-token", Create},
		"a retained volume": {model.PersistentVolume,
			"metadata: {}, spec: {persistentVolumeReclaimPolicy: Retain, claimRef: {name: a, uid: b}}",
			"metadata: {}, spec: {persistentVolumeReclaimPolicy: Retain, claimRef: {name: a}}", Create},
		"a deleted volume":  {model.PersistentVolume, "spec: {persistentVolumeReclaimPolicy: Delete}", "", Lost},
		"a snapshot":        {model.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}, "spec: {}", "", Lost},
		"a finished Job":    {job, "status: {conditions: [{type: Complete, status: 'True'}]}", "", Skipped},
		"an operator's Pod": {model.Pod, "metadata: {generateName: a-, ownerReferences: [{uid: a, controller: true}]}", "", Skipped},
	} {
		r := Prepare([]Manifest{saved(t, tc.kind, "a", tc.saved)})
		assert.Equal(t, tc.outcome, r.Items[0].Outcome, name)
		if tc.outcome == Create {
			assert.Equal(t, []map[string]any{fieldsOf(t, tc.want)}, r.Objects(), name)
		}
	}
}

func TestAClaimKeepsItsVolumeOnlyIfThatComesBack(t *testing.T) {
	claim := saved(t, model.PersistentVolumeClaim, "claim", "spec: {volumeName: disk}")
	for policy, lost := range map[string]bool{"Retain": false, "Delete": true} {
		r := Prepare([]Manifest{claim, saved(t, model.PersistentVolume, "disk", "spec: {persistentVolumeReclaimPolicy: "+policy+"}")})
		item := r.byUID["claim"]
		assert.Equal(t, [2]bool{lost, lost}, [2]bool{item.Failed(), item.text("spec", "volumeName") == ""}, policy)
	}
}

func TestTheLastVersionIsTakenWithTheOwnersThatWereCut(t *testing.T) {
	r := Prepare([]Manifest{
		saved(t, model.ConfigMap, "a", "metadata: {ownerReferences: [{uid: owner}]}, data: {v: old}"), saved(t, model.ConfigMap, "a", "data: {v: new}"),
	})
	require.Len(t, r.Items, 1)
	assert.Equal(t, "new", r.Items[0].text("data", "v"))
	assert.Len(t, r.Items[0].owners, 1)
}

func TestEachIsCreatedOnceAndAfterItsOwnersUnlessTheyFormACycle(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		n, cyclic := 2+rng.IntN(12), seed%2 == 0
		var all []Manifest
		for i := range n {
			owner, kind := rng.IntN(n), []model.GroupKind{model.ServiceAccount, model.Secret, model.ValidatingWebhooks}[rng.IntN(3)]
			if !cyclic {
				owner = min(owner, i)
			}
			all = append(all, saved(t, kind, fmt.Sprint("o", i), fmt.Sprintf("metadata: {ownerReferences: [{uid: o%d}]}, secrets: [{name: o%d}]", owner, rng.IntN(n))))
		}
		rng.Shuffle(n, func(i, j int) { all[i], all[j] = all[j], all[i] })
		r := Prepare(all)
		require.Len(t, slices.Concat(r.rounds...), n, seed)
		roundOf := func(item *Item) int {
			return slices.IndexFunc(r.rounds, func(round []*Item) bool { return slices.Contains(round, item) })
		}
		for _, item := range r.byUID {
			owner := r.byUID[string(item.owners[0].UID)]
			require.True(t, roundOf(item) >= 0 && (cyclic || owner == item || roundOf(owner) < roundOf(item)), "seed %d: %s", seed, item.Ref)
		}
	}
}
