package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pawl/internal/device/config"
	"pawl/test/rig/rigtest"
)

const (
	production, staging = "https://production.example", "https://staging.example"
	soundSite           = "reboot_windows = ['02:00-04:00']\n[fleet]\nurl = '" + staging + "'\nlabels = { site = 'harbour' }\n"
)

// image returns the config of an image whose site file and state lie in a new directory.
func image(t *testing.T, fleet string) config.Config {
	c, err := config.Parse(filepath.Join(t.TempDir(), "config.toml"), []byte("state_dir = '.'\nsite_file = 'site.toml'\n[fleet]\nlabels = { board = 'x' }\n"+fleet))
	rigtest.Must(t, err)
	return c
}

func at(t *testing.T, c config.Config, site string) config.Config {
	rigtest.Must(t, os.WriteFile(c.SiteFile, []byte(site), 0o600))
	return c.WithSite()
}

// settled is a device that has run on soundSite, and has been accepted there.
func settled(t *testing.T, fleet string) config.Config {
	c := at(t, image(t, fleet), soundSite)
	rigtest.Must(t, c.KeepSoundSite())
	rigtest.Must(t, c.KeepProvenURL(c.Fleet.URL))
	return c.WithSite()
}

func TestASiteMistakeChangesNothing(t *testing.T) {
	sound := settled(t, "url = '"+production+"'")
	describe := func(c config.Config) string {
		return fmt.Sprint(c.Fleet, c.RebootSchedule, c.RebootSchedule.Err(), c.InstallSchedule.Err(), c.TimeZone, c.TrustFile, c.StateDir, c.Commands(), c.Err(), c.ImageFaults())
	}
	if got := describe(sound); len(sound.Faults()) > 0 || !strings.Contains(got, staging) || !strings.Contains(got, "board:x site:harbour") {
		t.Fatalf("got %s with %v", got, sound.Faults())
	}
	change := func(old, typed string) string { return strings.Replace(soundSite, old, typed, 1) }
	for site, complaint := range map[string]string{
		strings.Repeat("\x00\xff\n", 100):                 "site.toml:1",
		strings.Repeat("#", 70<<10):                       "larger than the limit",
		change("[fleet]", "[fleet"):                       "site.toml:2",
		change("url = '", "url = "):                       "site.toml:3",
		change("url", "uri"):                              "unknown field",
		change(staging, "staging.example"):                "fleet.url",
		change(staging, "http://staging.example"):         "must be https",
		change(staging, "https://stagign.example"):        "has not accepted",
		change("url = '"+staging+"'", ""):                 "has not accepted",
		change("02:00-04:00", "nightly"):                  "reboot_windows",
		change("site =", "Site ="):                        "fleet.labels",
		"time_zone = 'Europe/Olso'\n" + soundSite:         "time_zone",
		"ready_command = ['true']\n" + soundSite:          "only the image",
		"handlers.pre_install = ['true']\n" + soundSite:   "only the image",
		"trust_file = 'mine.json'\n" + soundSite:          "only the image",
		"state_dir = '/elsewhere'\n" + soundSite:          "only the image",
		soundSite + "ca_file = 'mine.pem'":                "only the image",
		soundSite + "enrolment_token_file = '/etc/other'": "only the image",
	} {
		got := at(t, sound, site)
		if describe(got) != describe(sound) || !strings.Contains(fmt.Sprint(got.Faults()), complaint) {
			t.Errorf("%.80q: got %s with %v", site, describe(got), got.Faults())
		}
	}
}

func TestAFirstSiteFileWithAMistakeKeepsItsLinkAndShutsItsWindow(t *testing.T) {
	got := at(t, image(t, "enrolment_token_file = 'token'"), strings.Replace(soundSite, "-04:00", " to 4", 1))
	if got.Fleet.URL != staging || got.RebootSchedule.Err() == nil || got.InstallSchedule.Err() != nil {
		t.Errorf("got %+v", got)
	}
}

func TestASiteFileThatIsLostLeavesTheDeviceWithItsFleet(t *testing.T) {
	c := settled(t, "")
	rigtest.Must(t, os.Remove(c.SiteFile))
	if got := c.WithSite(); got.Fleet.URL != staging || len(got.Faults()) != 1 {
		t.Errorf("with no file: got %q, %v", got.Fleet.URL, got.Faults())
	}
	rigtest.Must(t, syscall.Mkfifo(c.SiteFile, 0o600))
	if got := c.WithSite(); got.Fleet.URL != staging || len(got.Faults()) != 1 {
		t.Errorf("with a pipe: got %q, %v", got.Fleet.URL, got.Faults())
	}
}

func TestAReleaseMovesOnlyADeviceWhoseSiteNamesNoURL(t *testing.T) {
	for site, want := range map[string]string{"": production, soundSite: staging} {
		old := at(t, image(t, "url = '"+staging+"'"), site)
		rigtest.Must(t, old.KeepProvenURL(staging))
		next := image(t, "url = '"+production+"'")
		next.StateDir = old.StateDir
		if got := at(t, next, site); got.Fleet.URL != want || len(got.Faults()) > 0 {
			t.Errorf("%q: got %q, %v", site, got.Fleet.URL, got.Faults())
		}
	}
}

func TestADeviceThatCouldEnrolAndHasNoURLHasAFault(t *testing.T) {
	for _, setting := range []string{"enrolment_token_file", "hawkbit_config"} {
		if faults := at(t, image(t, setting+" = 'secret'"), "").Site.Faults; len(faults) != 1 {
			t.Errorf("with %s, the faults are %v", setting, faults)
		}
	}
}
