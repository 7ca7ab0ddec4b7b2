package config_test

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pawl/internal/device/config"
	"pawl/internal/wire/reason"
)

const sample = `state_dir = "/data/pawl/"
trust_file = "keys/trust.json"
reboot = "Manual"
health_deadline = "90s"

[download]
rate_limit = "1.5 MiB"
keep_free = 1000
`

func TestParse(t *testing.T) {
	want := config.Default()
	want.Path, want.StateDir, want.StateDirSet, want.TrustFile = "/etc/pawl/config.toml", "/data/pawl", true, "/etc/pawl/keys/trust.json"
	want.Reboot, want.HealthDeadline.Duration = config.Manual, 90*time.Second
	want.Download.RateLimit, want.Download.KeepFree = 3<<19, 1000
	want.DownloadSchedule.Zone, want.InstallSchedule.Zone, want.RebootSchedule.Zone = time.UTC, time.UTC, time.UTC
	for name, content := range map[string]string{
		"clean":        sample,
		"from Notepad": "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"),
	} {
		if got, err := config.Parse(want.Path, []byte(content)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, want)
		}
	}
}

func TestAMistakeIsPlaced(t *testing.T) {
	for _, c := range []struct{ content, line, field string }{
		{"\nhelth_command = []", "2", "helth_command"},
		{"\nhealth_command = \"true\"", "2", "health_command"},
		{"\n\nhealth_deadline = 60", "3", "health_deadline"},
		{"health_deadline = \"0s\"", "1", "health_deadline"},
		{"link_deadline = \"-1s\"", "1", "link_deadline"},
		{"reboot = \"never\"", "1", "reboot"},
		{"reboot_command = []", "1", "reboot_command"},
		{"reboot = \"manual\"\nreboot_windows = [\"02:00-03:00\"]", "2", "reboot_windows"},
		{"install_windows = [\"nightly\"]", "1", "install_windows"},
		{"state_dir = \"/data\"\nmirror_dir = \"/data/\"", "2", "mirror_dir"},
		{"[download]\nrate_limit = \"1,5 MB\"", "2", "rate_limit"},
		{"[fleet]\nurl = \"fleet.example\"", "2", "fleet.url"},
		{"reboot = \"manual\"\nReboot = \"auto\"", "2", "differ only in case"},
		{"[download]\nstream = false\n[Download]\nkeep_free = 1", "3", "differ only in case"},
		{"[fleet.labels]\nsite = \"north\"\nreboot = \"manual\"", "3", "move it above the first table"},
		{"reboot = \"auto\"\n[fleet.labels]\nreboot = \"manual\"", "3", "move it above the first table"},
		{"[fleet.labels]\npoll_interval = \"6h\"", "2", "move it directly below [fleet]"},
		{"[fleet.labels]\nrate_limit = \"1 MB\"", "2", "move it directly below [download]"},
		{"[fleet]\nreboot = \"manual\"", "2", "move it above the first table"},
	} {
		_, err := config.Parse("/etc/pawl/config.toml", []byte(c.content))
		if !reason.Is(err, reason.BadConfig) || !strings.Contains(err.Error(), "/etc/pawl/config.toml:"+c.line+":") || !strings.Contains(err.Error(), c.field) {
			t.Errorf("%q: got %v, want line %s and field %s", c.content, err, c.line, c.field)
		}
	}
}

func TestTheManualHasEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(table reflect.Type)
	check = func(table reflect.Type) {
		for field := range table.Fields() {
			switch name := field.Tag.Get("toml"); {
			case name == "-":
			case strings.Contains(string(manual), "`["+name+"]`"):
				check(field.Type)
			case !strings.Contains(string(manual), "`"+name+"`"):
				t.Errorf("docs/configuration.md lacks %s", name)
			}
		}
	}
	check(reflect.TypeFor[config.Config]())
}

func TestAProgramWithARelativePathIsFoundBesideTheFile(t *testing.T) {
	got, err := config.Parse("/etc/pawl/config.toml", []byte(`health_command = ["./healthy", "./argument"]
ready_command = ["true"]
handlers.pre_install = ["bin/pre"]`))
	commands := []config.Command{got.HealthCommand, got.ReadyCommand, got.Handlers.PreInstall}
	if want := []config.Command{{"/etc/pawl/healthy", "./argument"}, {"true"}, {"/etc/pawl/bin/pre"}}; err != nil || !reflect.DeepEqual(commands, want) {
		t.Errorf("got %q, %v; want %q", commands, err, want)
	}
}

func TestALabelMayHaveASettingsNameInQuotesOrInline(t *testing.T) {
	for _, content := range []string{"[fleet.labels]\n\"reboot\" = \"nightly\"", "[fleet]\nlabels = { reboot = \"nightly\" }", "[fleet]\nlabels.reboot = \"nightly\""} {
		if got, err := config.Parse("/etc/pawl/config.toml", []byte(content)); err != nil || got.Fleet.Labels["reboot"] != "nightly" {
			t.Errorf("%q: got %v, %v", content, got.Fleet.Labels, err)
		}
	}
}
