package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGeneratedFilesMatchTheCode(t *testing.T) {
	const root = "../.."
	for _, o := range outputs {
		t.Run(o.path, func(t *testing.T) {
			want, err := o.render(t.Context(), root)
			require.NoError(t, err)
			got, err := os.ReadFile(filepath.Join(root, o.path))
			require.NoError(t, err)
			assert.Equal(t, string(want), string(got), "run `make generate`, and commit the result")
		})
	}
}

func TestTextCannotBreakATable(t *testing.T) {
	var p page
	p.row("table|json", "two\nlines", "<name>* and `<kept>*`")
	assert.Equal(t, "| table\\|json | two lines | \\<name>\\* and `<kept>*` |\n", p.String())
}
