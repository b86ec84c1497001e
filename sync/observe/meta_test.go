package observe

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/model"
)

func TestMetaKeepsNoValues(t *testing.T) {
	m := MetaOf(&model.Kind{GroupKind: model.ConfigMap}, &metav1.ObjectMeta{
		Labels:      map[string]string{"token": "hunter2"},
		Annotations: map[string]string{"token": "hunter2", "helm.sh/resource-policy": " Keep "},
	})
	assert.NotContains(t, fmt.Sprintf("%+v", m), "hunter2")
	assert.True(t, m.Has(model.Annotation("token", "hunter2")))
	assert.Equal(t, []model.KeepMarker{{Key: "helm.sh/resource-policy"}}, m.Keep)
}
