package mirror

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestDescends(t *testing.T) {
	childOf := func(uid, apiVersion, kind, name string) *object {
		return parse(t, "metadata: {uid: %s, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %[4]s, controller: true}]}", uid, apiVersion, kind, name)
	}
	inSet := func(name string) *object { return childOf("pod", "apps/v1", "ReplicaSet", name) }
	source := map[string]metav1.Object{
		"deployed": childOf("deployed", "apps/v1", "Deployment", "app"), "bare": parse(t, "metadata: {uid: bare}"), "pod": inSet("deployed"),
	}
	for name, tc := range map[string]struct {
		resources   string
		kind        model.GroupKind
		object      *object
		want, fails bool
		reads       int
	}{
		"a synced CronJob's Job":                   {resources: "cronjobs jobs", kind: job, object: childOf("job", "batch/v1", "CronJob", "x"), want: true},
		"a synced Deployment's pod":                {resources: "deployments pods", kind: model.Pod, object: inSet("deployed"), want: true, reads: 1},
		"that pod's claim":                         {resources: "*.apps", kind: model.PersistentVolumeClaim, object: childOf("claim", "v1", "Pod", "pod"), want: true, reads: 1},
		"not a bare ReplicaSet's pod":              {resources: "deployments pods", kind: model.Pod, object: inSet("bare"), reads: 1},
		"not a pod if only pods are synced":        {resources: "pods", kind: model.Pod, object: inSet("deployed")},
		"not a pod with no controller":             {resources: "deployments pods", kind: model.Pod, object: parse(t, "metadata: {uid: pod}")},
		"not the child of a custom namesake":       {resources: "cronjobs jobs", kind: job, object: childOf("job", "example.com/v1", "CronJob", "x")},
		"not what its controller does not make":    {resources: "deployments secrets", kind: model.Secret, object: childOf("secret", "apps/v1", "Deployment", "app")},
		"a pod that is about to be collected":      {resources: "deployments pods", kind: model.Pod, object: inSet("gone"), want: true, reads: 1},
		"an unreadable controller gives no answer": {resources: "deployments pods", kind: model.Pod, object: inSet("denied"), fails: true, reads: 2},
	} {
		t.Run(name, func(t *testing.T) {
			reads := 0
			l := &lineage{layout: new(resolvedLayout(dev, &v1alpha1.Sync{Resources: strings.Fields(tc.resources)}, "")), known: map[types.UID]bool{}}
			l.read = func(_ *model.Kind, _, name string) (metav1.Object, error) {
				reads++
				if name == "denied" {
					return nil, errors.New(name)
				}
				return source[name], nil
			}
			for range 2 {
				got, err := l.descends(tc.kind, tc.object)
				assert.Equal(t, tc.fails, err != nil)
				assert.Equal(t, tc.want, got && err == nil)
			}
			assert.Equal(t, tc.reads, reads)
		})
	}
}
