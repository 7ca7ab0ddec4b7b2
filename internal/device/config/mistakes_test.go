package config_test

import (
	"slices"
	"strings"
	"testing"

	"pawl/internal/device/config"
)

// losses names what a device with this config does without.
func losses(c config.Config) string {
	var lost []string
	for name, isLost := range map[string]bool{
		"reboot":         c.Reboot == config.Manual,
		"planned-reboot": c.RebootSchedule.Err() != nil,
		"install":        c.InstallSchedule.Err() != nil,
		"state":          c.StateDoubt() != nil,
		"download":       c.DownloadDoubt() != nil,
		"fleet":          !c.Fleet.Enabled(),
		"by-hand":        c.Handlers.RefuseForeign,
	} {
		if isLost {
			lost = append(lost, name)
		}
	}
	slices.Sort(lost)
	return strings.Join(lost, " ")
}

func TestAMistakeCostsWhatItMayConcernAndNoMore(t *testing.T) {
	for _, c := range []struct{ top, end, lost string }{
		{top: `next_year = true`},
		{top: "# The reboot is for J\xfcrgen to decide."},
		{top: `helth_command = ["true"]`},
		{top: `health_deadline = 60`},
		{top: `command_timeout = "0s"`},
		{top: "ready_comand = [\n\"true\",\n]", lost: "install"},
		{top: "ready_command = [\n\"true\"\n\"x\"", lost: "install"},
		{top: `install_windows = ["nightly"]`, lost: "install"},
		{top: `maintenance_window = ["02:00-03:00"]`, lost: "install planned-reboot"},
		{top: "install_windows = [\"02:00-03:00\"]\ntimezone = \"Asia/Tokyo\"", lost: "install"},
		{top: `reboot_windows = "02:00-03:00"`, lost: "planned-reboot"},
		{top: `reboot = "manuel"`, lost: "reboot"},
		{top: `reboot = manual`, lost: "reboot"},
		{top: `reboot "manual"`, lost: "planned-reboot reboot"},
		{top: `rebot = "never"`, lost: "reboot"},
		{top: `auto_reboot = false`, lost: "planned-reboot reboot"},
		{top: `restart = "manual"`, lost: "reboot"},
		{top: "reboot = \"auto\"\nreboot = \"manual\"", lost: "reboot"},
		{top: `reboot_comand = ["my-reboot"]`, lost: "reboot"},
		{top: `miror_dir = "/mirror"`, lost: "state"},
		{top: `mirror_dir = "/data"`, lost: "state"},
		{top: `state_directory = "/other"`},
		{end: `reboot = "manual"`, lost: "reboot"},
		{end: "[fleet.labels]\nreboot = \"manual\"", lost: "reboot"},
		{end: "[fleet.labels]\nmirror = north"},
		{end: "poll_interval = \"0s\"\nlabels = { \"a b\" = \"c\" }"},
		{end: `ca_fiel = "ca.pem"`, lost: "download fleet"},
		{end: `cert_file = "device.pem"`, lost: "fleet"},
		{end: "[dwnload]\nrate_limit = \"1 kB\"", lost: "download"},
		{end: "[download\nca_file = \"ca.pem\"", lost: "download"},
		{end: "[handlers]\nrefuse_forein = true", lost: "by-hand"},
		{end: "[handlers]\npre_install = \"veto\"", lost: "install"},
	} {
		got := config.ParseAround("/etc/pawl/config.toml", []byte(c.top+"\nstate_dir = \"/data\"\n[fleet]\nurl = \"https://fleet.example.com\"\n"+c.end))
		if got.Err() == nil || got.StateDir != "/data" || losses(got) != c.lost {
			t.Errorf("%q: state in %s, without %q, after %v; want it without %q", c.top+c.end, got.StateDir, losses(got), got.Err(), c.lost)
		}
		if _, err := got.Fleet.Interval(); err != nil || got.CommandTimeout.Duration <= 0 {
			t.Errorf("%q: a bad value is left in %+v", c.top+c.end, got)
		}
	}
}

func TestAFileThatIsNoConfigLeavesOnlyAnInstallByHand(t *testing.T) {
	got := config.ParseAround("/etc/pawl/config.toml", []byte(strings.Repeat("\xff\x00\n", 100)))
	if want := "download fleet install planned-reboot reboot state"; losses(got) != want {
		t.Errorf("it is without %q, want %q", losses(got), want)
	}
}

// Whatever else a file holds, an owner who has forbidden the reboot is obeyed.
func FuzzAManualRebootStaysManual(f *testing.F) {
	for _, rest := range []string{"", "[", "x = [\n1,", "reboot = \"auto\"", "\x00", "[[fleet]]\nurl = 1", "=", "fleet = { url = 1 }", "state_dir = \"\""} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		if got := config.ParseAround("/etc/pawl/config.toml", []byte("reboot = \"manual\"\n"+rest)); got.Reboot != config.Manual {
			t.Errorf("reboot is %q, with the mistakes %v", got.Reboot, got.Mistakes)
		}
	})
}
