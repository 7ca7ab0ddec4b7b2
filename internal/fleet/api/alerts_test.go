package api_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// Prometheus's own tool runs the shipped rules on what a real server shows.
func TestTheAlertRulesFireOnAServersMetrics(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		rigtest.Unavailable(t, "promtool is not installed")
	}
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.Launch("2.0", fleet.Spec{})
	healthy := series(t, f)
	p.Sync().Reach(protocol.RolledBack, "2.0").Doubt("fuse").Sync()
	needy := series(t, f)

	type object = map[string]any
	expect := func(name string, alerts ...object) object {
		return object{"alertname": name, "eval_time": "20m", "exp_alerts": alerts}
	}
	alert := func(severity, id, kind, subject string) object {
		return object{
			"exp_labels":      object{"severity": severity, "id": id, "kind": kind, "subject": subject},
			"exp_annotations": object{"summary": kind + ": " + subject, "description": "pawl-fleet status has the reason and the next step."},
		}
	}
	rules, tests := fleettest.Get(filepath.Abs("../../../packaging/prometheus/pawl-fleet.rules.yml"))(t), filepath.Join(t.TempDir(), "tests.yml")
	rigtest.Must(t, os.WriteFile(tests, fleettest.Get(json.Marshal(object{"rule_files": []string{rules}, "tests": []object{
		{"interval": "1m", "input_series": healthy, "alert_rule_test": []object{expect("PawlNeedIsUrgent"), expect("PawlNeedWaits"), expect("PawlServerCannotWrite")}},
		{"interval": "1m", "input_series": needy, "alert_rule_test": []object{
			expect("PawlNeedIsUrgent", alert("page", "halted:1", "halted", "release-2.0")), expect("PawlNeedWaits", alert("ticket", "effect:fuse", "effect", "fuse")),
		}},
	}}))(t), 0o644))
	for _, args := range [][]string{{"check", "rules", rules}, {"test", "rules", tests}} {
		if output, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}
}

// series is a scrape of the fleet's own metrics, as if each had stood for half an hour.
func series(t *testing.T, f *fleettest.Fleet) (all []map[string]string) {
	for line := range strings.Lines(send(t, f, "GET /metrics", "Bearer "+f.AdminToken, "").body) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "pawl_") {
			all = append(all, map[string]string{"series": name, "values": fmt.Sprintf("%.0f+0x30", fleettest.Get(strconv.ParseFloat(value, 64))(t))})
		}
	}
	return all
}
