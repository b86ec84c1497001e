package web

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

// randomNodes has wide branches, long chains, cycles of owners, and takers that are not in the list.
func randomNodes(random *rand.Rand) []*node {
	nodes := make([]*node, 1+random.IntN(1500))
	kinds, namespaces := 1+random.IntN(30), 1+random.IntN(150)
	for i := range nodes {
		object := ref(fmt.Sprint("Kind", random.IntN(kinds)), fmt.Sprint("o", random.IntN(namespaces)), fmt.Sprint("o", i))
		if random.IntN(20) == 0 {
			object.Kind, object.Namespace = "Namespace", ""
		}
		nodes[i] = &node{Ref: object, fate: []fate{goes, goes, stays, willLeak}[random.IntN(4)], recorded: true}
	}
	for i, n := range nodes {
		switch random.IntN(10) {
		case 0:
			n.takenBy = &nodes[random.IntN(len(nodes))].Ref
		case 1:
			n.takenBy = new(ref("Foreign", n.Namespace, fmt.Sprint("foreign", random.IntN(3))))
		case 2, 3:
			n.parentUID = nodes[0].UID
		}
		if i > 0 && i < 30 {
			n.takenBy = &nodes[i-1].Ref
		}
	}
	return nodes
}

func TestEachViewOfATreeIsSmallAndTogetherTheyShowEveryObject(t *testing.T) {
	s := New(Options{})
	for seed := range uint64(40) {
		nodes := randomNodes(rand.New(rand.NewPCG(seed, 0)))
		snap := &snapshot{tree: buildTree(nodes), subject: subject{list: planList}}
		show := []string{"", "keep"}[seed%2]
		shown, visited := map[string]bool{}, map[string]bool{}
		for queue := []string{"/?show=" + show}; len(queue) > 0; queue = queue[1:] {
			address, err := url.Parse(queue[0])
			require.NoError(t, err)
			if queue[0] == "" || visited[queue[0]] {
				continue
			}
			visited[queue[0]] = true
			view := s.viewOf(snap, place{"/", address.Query()})
			rows := view.Rows
			for i := 0; i < len(rows); i++ {
				rows, queue = append(rows, rows[i].Rows...), append(queue, rows[i].MoreURL)
				shown[rows[i].UID] = true
			}
			queue = append(queue, view.Pager.Next)
			require.LessOrEqual(t, len(rows), rowsInAll+rowsNested, "seed %d", seed)
		}
		var counted tally
		for _, n := range nodes {
			counted[n.fate]++
			if show == "" || n.fate == stays {
				require.True(t, shown[n.UID], "seed %d: no view shows %s", seed, n.Ref)
			} else if n.tally[stays] == 0 {
				require.False(t, shown[n.UID], "seed %d: the filter lets %s through", seed, n.Ref)
			}
		}
		require.Equal(t, counted[:outside], snap.root.tally[:outside], "seed %d", seed)
	}
}

func TestADetailLinksOnlyToAnObjectAtItsEnd(t *testing.T) {
	for detail, want := range map[string]string{
		"holds Secret/team-a/billing":                     "Secret/team-a/billing",
		"by ClusterRole/system:view":                      "ClusterRole/system:view",
		"by home/other":                                   "",
		"it is held by the finalizer example.com/cleanup": "",
		"": "",
	} {
		var got model.Ref
		if named := namedIn(detail); named != nil {
			got = *named
		}
		require.Equal(t, want, strings.TrimPrefix(got.String(), "/"), detail)
	}
}
