package phase

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

var writeDiagram = flag.Bool("write-diagram", false, "write the diagram of the phases into the docs")

const diagramDoc = "../../docs/reference/phases.md"

var diagramBlock = regexp.MustCompile("(?s)```mermaid\nstateDiagram-v2\n.*?```")

// checkDiagram holds the docs to the transitions that the exploration has found.
func checkDiagram(t *testing.T, edges map[[2]model.Phase]map[model.Cause]bool) {
	diagram := "```mermaid\nstateDiagram-v2\n    [*] --> Pending\n"
	for _, from := range model.Phases {
		for _, to := range model.Phases {
			var causes []string
			for _, cause := range slices.Sorted(maps.Keys(edges[[2]model.Phase{from, to}])) {
				causes = append(causes, cause.ConditionReason())
			}
			if len(causes) > 0 && from != to {
				diagram += fmt.Sprintf("    %s --> %s: %s\n", from, to, strings.Join(causes, ", "))
			}
		}
	}
	diagram += "```"
	doc, err := os.ReadFile(diagramDoc)
	require.NoError(t, err)
	if *writeDiagram {
		require.NoError(t, os.WriteFile(diagramDoc, diagramBlock.ReplaceAllLiteral(doc, []byte(diagram)), 0o644))
		return
	}
	assert.Equal(t, diagram, string(diagramBlock.Find(doc)), "run make generate")
}
