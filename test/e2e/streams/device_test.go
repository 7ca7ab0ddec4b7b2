// Package streams_test shows how the shipped agent gets a bundle to a real RAUC, as seen by
// the servers. A stream is opened here but not installed, which takes NBD and dm-verity.
package streams_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

// device is a board with Pawl on it.
type device struct {
	*testing.T
	board *rig.Board
}

// newDevice boots a board whose kernel claims to have NBD.
func newDevice(t *testing.T, options rig.Options) device {
	t.Parallel()
	options.Dir = t.TempDir()
	// The RAUC of another Debian suite runs through a script, which other users may not reach.
	options.SystemConf += "\n[streaming]\nsandbox-user=root\n"
	options.Env = append([]string{"RAUC_TEST_NBD_SERVER=" + rig.Program(), "PAWL_CONFIG=" + options.Dir + "/pawl.toml", "PAWL_AUTHORITY=" + options.Dir + "/acme"}, options.Env...)
	d := device{t, rigtest.NewBoard(t, options)}
	d.write("drivers", "Block devices:\n 43 nbd\n")
	d.run("mount", "--bind", d.path("drivers"), "/proc/devices")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the agent's log:\n%s", d.read("agent.log"))
		}
	})
	return d
}

func requireStreaming(t *testing.T) {
	if rigtest.Require(t); !rig.AtLeast(1, 14) {
		t.Skip("needs RAUC 1.14, to stream a pinned bundle")
	}
}

func (d device) path(name string) string { return d.board.Path(name) }

func (d device) write(name, content string) {
	rigtest.Must(d, os.WriteFile(d.path(name), []byte(content), 0o644))
}

func (d device) read(name string) string {
	content, _ := os.ReadFile(d.path(name)) // No file has no content.
	return string(content)
}

func (d device) try(program string, arguments ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	command := exec.Command(program, arguments...)
	command.Stdout, command.Stderr = &stdout, &stderr
	process, err := d.board.Start(command)
	rigtest.Must(d, err)
	if err := process.Wait(); err != nil {
		return stdout.Bytes(), fmt.Errorf("%s: %w: %s", command, err, &stderr)
	}
	return stdout.Bytes(), nil
}

func (d device) run(program string, arguments ...string) []byte {
	d.Helper()
	output, err := d.try(program, arguments...)
	rigtest.Must(d, err)
	return output
}

func (d device) pawl(arguments ...string) []byte { return d.run(rigtest.Pawl(d), arguments...) }

func (d device) pawlFleet(arguments ...string) {
	d.run(rigtest.Program(d, "pawl/cmd/pawl-fleet"), arguments...)
}

// start provisions the device and starts its agent. The device follows authority acme
// unless it has been given a trust file.
func (d device) start(config string) {
	if d.read("trust.json") == "" {
		d.pawlFleet("authority", "create", d.path("acme"))
		d.write("trust.json", d.read("acme/trust.json"))
	}
	d.write("pawl.toml", fmt.Sprintf(`state_dir = "state"
allow_volatile_state = true
trust_file = "trust.json"
system_conf = "system.conf"
boot_id_file = "boot_id"
health_interval = "50ms"
reboot_command = ["touch", %q]
%s
`, d.path("reboot-requested"), config))
	d.pawl("init", "--device", "gw-1")
	log, err := os.Create(d.path("agent.log"))
	rigtest.Must(d, err)
	defer log.Close()
	agent := exec.Command(rigtest.Pawl(d), "agent")
	agent.Stdout, agent.Stderr = log, log
	_, err = d.board.Start(agent)
	rigtest.Must(d, err)
}

// order submits an intent that allows one attempt.
func (d device) order(bundle, location string, flags ...string) {
	d.pawlFleet(append([]string{"sign", "intent", bundle, "--all", "--generation", "7", "--attempts", "1", "--output", d.path("7.jws")}, flags...)...)
	d.pawl("submit", d.path("7.jws"), "--bundle", location)
}

func (d device) await(what string, holds func(protocol.Status) bool) (status protocol.Status) {
	d.Helper()
	rigtest.Eventually(d, what, func() bool {
		printed, _ := d.try(rigtest.Pawl(d), "status", "--json") // Its exit code tells of a hold.
		status = protocol.Status{}
		rigtest.Must(d, json.Unmarshal(printed, &status))
		return holds(status)
	})
	return status
}

func (d device) awaitHold(code reason.Code) protocol.Status {
	d.Helper()
	return d.await("the hold "+string(code), func(s protocol.Status) bool { return s.HoldCode == code })
}

// awaitWritten waits for the new image, which must be the work of the first install that RAUC began.
func (d device) awaitWritten(content string) {
	d.Helper()
	status := d.await("a written slot", func(s protocol.Status) bool {
		return len(s.Attempts) > 0 && s.Attempts[0].State != protocol.Dispatched
	})
	if held, err := d.board.SlotContent(rig.RootfsB); held != content || d.board.InstallsStarted() != 1 || status.Attempts[0].State != protocol.Written {
		d.Fatalf("after %d installs the slot holds %.40q (%v); the attempts are %+v", d.board.InstallsStarted(), held, err, status.Attempts)
	}
}

// expectUntold checks all that Pawl shows or sends of its work.
func (d device) expectUntold(secret string) {
	d.Helper()
	status, _ := d.try(rigtest.Pawl(d), "status", "--json")
	for _, text := range []string{string(status), string(d.pawl("log", "--json")), d.read("agent.log")} {
		if strings.Contains(text, secret) {
			d.Errorf("the secret is in:\n%s", text)
		}
	}
}

// verityBundle builds a bundle that can be streamed.
func verityBundle(t *testing.T) (path, manifestHash string) {
	path = rigtest.Build(t, rig.Bundle{Version: "2.0", Verity: true}).Path
	return path, manifestHashOf(t, path)
}

func manifestHashOf(t *testing.T, path string) string {
	printed, err := exec.Command(rig.Program(), "info", "--no-verify", "--output-format=json", path).Output()
	rigtest.Must(t, err)
	var info struct {
		Hash string `json:"hash"`
	}
	rigtest.Must(t, json.Unmarshal(printed, &info))
	return info.Hash
}
