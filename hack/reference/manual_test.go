package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/model"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestTheRunbookHasAnEntryForEachAlertAndEachBlock(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "../../deploy/alerts.yaml")), &file))
	var want, have []string
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			want = append(want, rule.Alert)
			assert.Equal(t, "docs/runbook.md#"+strings.ToLower(rule.Alert), rule.Annotations["runbook_url"])
		}
	}
	for _, cause := range model.Blocking {
		want = append(want, cause.ConditionReason())
	}
	for _, entry := range strings.Split(read(t, "../../docs/runbook.md"), "\n### ")[1:] {
		name, text, _ := strings.Cut(entry, "\n")
		have = append(have, name)
		assert.Regexp(t, "`(inventoryd|kubectl) ", text, "%s says nothing to type", name)
	}
	assert.ElementsMatch(t, want, have)

	// The diagram is drawn by exploring the state machine, so it shows a cause that model.Blocking lacks.
	for _, arrow := range regexp.MustCompile(`--> Blocked: (.*)`).FindAllStringSubmatch(read(t, "../../docs/reference/phases.md"), -1) {
		assert.Subset(t, have, strings.Split(arrow[1], ", "))
	}
}

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInASlug = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../docs/reference/*.md"} {
		pages, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, pages)
		for _, page := range pages {
			for _, found := range link.FindAllStringSubmatch(read(t, page), -1) {
				target, section := page, found[2]
				if found[1] != "" {
					target = filepath.Join(filepath.Dir(page), found[1])
				}
				_, err := os.Stat(target)
				if assert.NoError(t, err, page) && section != "" {
					assert.Contains(t, sections(read(t, target)), section, "%s links to %s", page, target)
				}
			}
		}
	}
}

func sections(page string) (slugs []string) {
	for _, title := range heading.FindAllStringSubmatch(page, -1) {
		slugs = append(slugs, strings.ReplaceAll(notInASlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return slugs
}
