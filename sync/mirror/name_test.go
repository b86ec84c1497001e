package mirror

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"inventoryd.dev/inventoryd/model"
)

// Copies outlive releases of inventoryd, and workloads name them.
func TestTranslatedNamesNeverChange(t *testing.T) {
	assert.Equal(t, "dev-gold-acnxtywuhpryuzog", translated(model.Key{Namespace: "inventoryd-system", Name: "dev"}, "", "gold"))
}

func TestTranslatedNamesAreValidAndNeverCollide(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(more ...string) string {
		pieces := append([]string{"a", "b", "x", "9", "system", "kube", strings.Repeat("long", 20)}, more...)
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = pieces[random.IntN(len(pieces))]
		}
		return strings.Join(parts, []string{"-", "-x-", "."}[random.IntN(3)])
	}
	seen := map[string][4]string{}
	for range 20_000 {
		from := [4]string{word(), word(), word(""), word("Upper:Case", "ünï", "%_ ")}
		name := translated(model.Key{Namespace: from[0], Name: from[1]}, from[2], from[3])
		require.Empty(t, validation.IsDNS1035Label(name), "%q from %q", name, from)
		require.LessOrEqual(t, len(name), longestName)
		require.False(t, strings.HasPrefix(name, "system-") || strings.HasPrefix(name, "kube-"), name)
		if earlier, taken := seen[name]; taken {
			require.Equal(t, earlier, from, name)
		}
		seen[name] = from
	}
}
