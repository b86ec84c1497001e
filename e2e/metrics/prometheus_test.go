package metrics

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/metrics"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const (
	rulesFile     = "../../deploy/alerts.yaml"
	ruleTestsFile = "testdata/alerts_test.yaml"
	dashboardFile = "../../deploy/dashboard.json"
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestRulesPassPromtool(t *testing.T) {
	for _, args := range [][]string{{"check", "rules", rulesFile}, {"test", "rules", ruleTestsFile}} {
		out, err := exec.CommandContext(t.Context(), program(t, "promtool"), args...).CombinedOutput()
		assert.NoError(t, err, "%s", out)
	}
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, rulesFile), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Contains(t, read(t, ruleTestsFile), "- alertname: "+alert[1]+"\n", "no test makes it fire")
	}
}

// A misspelt name is no error to Prometheus: the query would just stay empty.
func TestRulesAndDashboardNameOnlyRealMetrics(t *testing.T) {
	var known []string
	for _, d := range metrics.Catalog {
		known = append(known, d.Name)
	}
	for _, name := range regexp.MustCompile(`inventoryd_\w+`).FindAllString(read(t, rulesFile)+read(t, dashboardFile), -1) {
		assert.Contains(t, known, strings.TrimSuffix(name, "_bucket"))
	}
}

type prometheus struct {
	t   *testing.T
	url string
}

// startPrometheus loads the shipped rules, with their waiting times cut to a second.
func startPrometheus(t *testing.T, target string) *prometheus {
	dir, address := t.TempDir(), freeAddress(t)
	for name, content := range map[string]string{
		"rules.yaml": regexp.MustCompile(`(?m)^( +for:) .*$`).ReplaceAllString(read(t, rulesFile), "$1 1s"),
		"prometheus.yaml": fmt.Sprintf("{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [rules.yaml], "+
			"scrape_configs: [{job_name: inventoryd, static_configs: [{targets: [%q]}]}]}", target),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	var log strings.Builder
	cmd := exec.Command(program(t, "prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	exited, err := controlplane.StartChild(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
		if t.Failed() {
			t.Log(log.String())
		}
	})
	p := &prometheus{t, "http://" + address}
	world.Until(t, "Prometheus", func() bool { status, _ := get(p.url + "/-/ready"); return status == http.StatusOK })
	return p
}

// answers tells whether a query yields a number.
func (p *prometheus) answers(query string) bool {
	status, body := get(p.url + "/api/v1/query?query=" + url.QueryEscape(query))
	require.Equal(p.t, http.StatusOK, status, "%s: %s", query, body)
	var reply struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	require.NoError(p.t, json.Unmarshal([]byte(body), &reply))
	return len(reply.Data.Result) > 0 && reply.Data.Result[0].Value[1] != "NaN"
}

func (p *prometheus) await(query string) {
	p.t.Helper()
	world.Until(p.t, query, func() bool { return p.answers(query) })
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	fill := strings.NewReplacer("$job", "inventoryd", "$cluster_namespace", world.Home, "$__rate_interval", "10m")
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			// Without its fallback, a query answers only if its metric does.
			queries = append(queries, fill.Replace(target.Expr), fill.Replace(strings.TrimSuffix(target.Expr, " or vector(0)")))
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(fill.Replace(variable.Query), `count by ($2) ($1) unless on ($2) vector(0)`))
		}
	}
	return queries
}

func TestALeakFiresItsAlertAndClearsAndEveryPanelHasData(t *testing.T) {
	e := newExporter(t)
	p := startPrometheus(t, e.address)
	p.await("inventoryd_leading == 1")

	e.Cluster("").Remove()
	waiting := e.Cluster("removal: {gracePeriod: 10h}")
	waiting.Delete(waiting.Anchor)
	c, _, fix := e.leak()
	alert := fmt.Sprintf(`ALERTS{alertname="InventorydObjectsLeaked", alertstate="firing", cluster_name=%q, kind="ConfigMap", reason="stuck"}`, c.Name)
	p.await(alert)

	queries := dashboardQueries(t)
	require.NotEmpty(t, queries)
	for _, query := range queries {
		p.await(query)
	}

	fix()
	c.AwaitPhase(model.Removed)
	p.await("absent(" + alert + ") and on () up == 1")
	_, rules := get(p.url + "/api/v1/rules")
	assert.Contains(t, rules, `"health":"ok"`)
	assert.NotContains(t, rules, `"health":"err"`)
}
