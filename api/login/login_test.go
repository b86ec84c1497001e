package login

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARequestProvesItsMakerForAWhile(t *testing.T) {
	secret, request, err := Daemon{Namespace: "tools"}.NewRequest()
	require.NoError(t, err)
	text, err := json.Marshal(request)
	require.NoError(t, err)
	assert.NotContains(t, string(text), secret, "whoever may read requests could use it")

	made := time.Unix(1000, 0)
	request.CreationTimestamp, request.Spec.Username, request.Spec.Groups = metav1.NewTime(made), "alice", []string{"team"}
	user, left := Requester(request, made.Add(time.Minute))
	assert.Equal(t, "alice", user.Username)
	assert.Equal(t, []string{"team"}, user.Groups)
	assert.Equal(t, Lifetime-time.Minute, left)
	_, left = Requester(request, made.Add(-time.Hour))
	assert.Equal(t, Lifetime, left, "a slow clock stretches it")
	_, left = Requester(request, made.Add(Lifetime))
	assert.Zero(t, left)

	request.Spec.SignerName = "kubernetes.io/kube-apiserver-client"
	_, left = Requester(request, made)
	assert.Zero(t, left)
}
