package demo_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// sandbox is a directory that any user can write, with a copy of the program in it.
type sandbox struct {
	*testing.T
	dir string
}

func newSandbox(t *testing.T) sandbox {
	t.Parallel()
	dir, err := os.MkdirTemp("", "pawl demo's test")
	rigtest.Must(t, err)
	t.Cleanup(func() { rigtest.Must(t, os.RemoveAll(dir)) })
	rigtest.Must(t, os.Chmod(dir, 0o777))
	rigtest.Must(t, exec.Command("install", rigtest.Program(t, "pawl/cmd/pawl-demo"), dir).Run())
	return sandbox{t, dir}
}

// command runs among a real device's settings, which the demo must leave alone.
func (s sandbox) command(args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.dir, "pawl-demo"), args...)
	command.Dir = s.dir
	command.Env = append(os.Environ(), "TMPDIR="+s.dir, "PAWL_STATE_DIR="+s.dir+"/state", "PAWL_CONFIG="+s.dir+"/config.toml",
		"DBUS_SYSTEM_BUS_ADDRESS=unix:path="+s.dir+"/no-bus")
	return command
}

func (s sandbox) expectStory(command *exec.Cmd, firstLine string) {
	s.Helper()
	printed, err := command.CombinedOutput()
	story := strings.Join(strings.Fields(string(printed)), " ")
	if err != nil || !strings.HasPrefix(story, firstLine) {
		s.Fatalf("it ended in %v, and should begin with %q:\n%s", err, firstLine, printed)
	}
	for _, want := range []string{"in-flight", "generation 42 confirmed", "valve calibrations 2 (repeated) 1 running 1.9 (downgraded) 2.0",
		"Hold the reboot waits", "campaign release-2.1 is halted", "held 5 5 0 0", "in the shut wave 14 0 0 0",
		"no held board booted the bad release, and no request was repeated"} {
		if !strings.Contains(story, want) {
			s.Errorf("the story lacks %q:\n%s", want, printed)
		}
	}
	s.expectClean()
}

func (s sandbox) expectClean() {
	s.Helper()
	if left, err := os.ReadDir(s.dir); err != nil || len(left) != 1 {
		s.Errorf("the demo left %v behind (%v)", left, err)
	}
}

func TestStoryOnRealRAUC(t *testing.T) {
	rigtest.Require(t)
	s := newSandbox(t)
	s.expectStory(s.command("--once"), "Pawl demo, on real RAUC "+rig.Version())
}

func TestStoryForAnOrdinaryUser(t *testing.T) {
	s := newSandbox(t)
	command := s.command("--once")
	if os.Geteuid() == 0 {
		const nobody = 65534
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	s.expectStory(command, "Pawl demo, on a simulated RAUC (real RAUC needs root")
}

func TestOutcomeAsJSON(t *testing.T) {
	s := newSandbox(t)
	printed, err := s.command("--once", "--simulated", "--boards", "8", "--json").Output()
	var outcome struct {
		Real bool `json:"real_rauc"`
		Pawl struct {
			Calibrations int `json:"calibrations"`
		} `json:"pawl"`
		Fleet struct {
			Bad struct {
				Held map[string]int `json:"held"`
			} `json:"bad_release"`
		} `json:"fleet"`
	}
	if err := errors.Join(err, json.Unmarshal(printed, &outcome)); err != nil || outcome.Real || outcome.Pawl.Calibrations != 1 {
		t.Errorf("%v: %s", err, printed)
	}
	if want := map[string]int{"boards": 2, "written": 2, "booted": 0, "running": 0}; !maps.Equal(outcome.Fleet.Bad.Held, want) {
		t.Errorf("the held boards should stand at %v: %s", want, printed)
	}
}

// A touch that turns the valve makes its count differ from the story's.
func TestStoryThatGoesOtherwiseFails(t *testing.T) {
	s := newSandbox(t)
	const touch = `: >"$1"; case $1 in */calibrated) echo >>"$DATA/valve" ;; esac`
	rigtest.Must(t, exec.Command("sh", "-c", `printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0"`, filepath.Join(s.dir, "touch"), touch).Run())
	command := s.command("--once", "--simulated")
	command.Env = append(command.Env, "PATH="+s.dir+":"+os.Getenv("PATH"))
	if printed, err := command.CombinedOutput(); err == nil || strings.Contains(string(printed), "Checked") || !strings.Contains(string(printed), "the gateways stand at") {
		t.Errorf("it ended in %v:\n%s", err, printed)
	}
}
