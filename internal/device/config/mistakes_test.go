package config_test

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pawl/internal/device/config"
	"pawl/internal/wire/reason"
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

// Whatever else a file holds, an owner who has forbidden the reboot is obeyed. Its mistakes
// name it, what is left can be used, and neither depends on the editor that saved it.
func FuzzParseAround(f *testing.F) {
	for _, rest := range []string{"", "[", "x = [\n1,", "reboot = \"auto\"", "\x00", "[[fleet]]\nurl = 1", "=", "fleet = { url = 1 }", "state_dir = \"\""} {
		f.Add(rest)
	}
	f.Add("state_dir = 'state'\nhealth_interval = '1d2h'\ninstall_windows = [\n'Sat 02:00-04:00',\n]\nhealth_command = ['./check']\n")
	f.Add("[download]\nrate_limit = '1.5 MiB'\nkeep_free = 5\n[fleet]\nurl = 'https://fleet.test'\npoll_interval = '6h'\n[fleet.labels]\nsite = 'a'\n")
	f.Fuzz(func(t *testing.T, rest string) {
		const path = "/etc/pawl/config.toml"
		if got := config.ParseAround(path, []byte("reboot = \"manual\"\n"+rest)); got.Reboot != config.Manual {
			t.Errorf("reboot is %q, with the mistakes %v", got.Reboot, got.Mistakes)
		}
		got := config.ParseAround(path, []byte(rest))
		for _, mistake := range got.Mistakes {
			if mistake.Why.Code != reason.BadConfig || !strings.HasPrefix(mistake.Why.Text, path+":") {
				t.Errorf("a mistake is worded %+v", mistake.Why)
			}
		}
		if !filepath.IsAbs(got.StateDir) || got.HealthInterval.Duration <= 0 || min(got.Download.RateLimit, got.Download.KeepFree) < 0 {
			t.Errorf("an agent cannot run on %+v", got)
		}
		// Beyond some size a file with a mistake is given up whole, and CRLF makes it larger.
		if strings.ContainsAny(rest, "\r\uFEFF") || len(rest) > 32<<10 {
			return
		}
		saved := config.ParseAround(path, []byte("\uFEFF"+strings.ReplaceAll(rest, "\n", "\r\n")))
		if !reflect.DeepEqual(saved, got) {
			t.Errorf("it reads as\n%+v (%v)\nand with CRLF as\n%+v (%v)", got, got.Err(), saved, saved.Err())
		}
	})
}
