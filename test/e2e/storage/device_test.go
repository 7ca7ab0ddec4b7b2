// Package storage_test runs the shipped agent against a real RAUC, with its state on
// filesystems that fail. The tests take turns, since a board keeps every disk that it sees busy.
package storage_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/wire/slot"
	"pawl/test/powercut/disk"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) {
	disk.Isolate()
	rigtest.Main(m)
}

const allTries = 3

// device has its state on one disk, a mirror on another if it is configured, and RAUC's status on a third.
type device struct {
	*testing.T
	board        *rig.Board
	data, mirror *disk.Disk
	dir          string
	generation   int
}

// newDevice boots a device whose factory slot has been confirmed.
func newDevice(t *testing.T, settings ...string) *device {
	t.Helper()
	return newDeviceOn(t, rig.UBoot, settings...)
}

func newDeviceOn(t *testing.T, backend rig.Backend, settings ...string) *device {
	t.Helper()
	rigtest.Require(t)
	d := &device{T: t, data: disk.New(t, 16<<20), mirror: disk.New(t, 16<<20), dir: t.TempDir()}
	boardDir := t.TempDir()
	rigtest.Must(t, os.Symlink(disk.New(t, 16<<20).Dir, filepath.Join(boardDir, "rauc-data")))
	d.board = rigtest.NewBoard(t, rig.Options{Dir: boardDir, Backend: backend, Env: []string{"PAWL_CONFIG=" + d.path("config.toml")}})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the agent's log:\n" + d.read("agent.log"))
		}
	})
	d.write("effects.toml", "effect = []")
	d.write("config.toml", fmt.Sprintf(`state_dir = %q
trust_file = "acme/trust.json"
effects_file = "effects.toml"
system_conf = %q
boot_id_file = %q
reboot_command = [%q, %q]
health_command = ["sh", "-c", "echo ran >>%[6]s/checks; test ! -e %[6]s/sick"]
health_interval = "20ms"
%s
`, d.data.Dir+"/pawl", d.board.SystemConf(), d.board.BootIDFile(), d.board.RebootCommand()[0], d.board.RebootCommand()[1], d.dir,
		strings.ReplaceAll(strings.Join(settings, "\n"), "$MIRROR", d.mirror.Dir)))
	d.must("pawl-fleet", "authority", "create", "acme")
	d.must("pawl", "init", "--device", "gw-1")
	d.startAgent()
	if strings.Contains(d.read("config.toml"), "external") {
		d.must("pawl", "confirm")
	}
	d.awaitStatus("rootfs.0, confirmed")
	return d
}

func (d *device) path(name string) string { return filepath.Join(d.dir, name) }

func (d *device) write(name, content string) {
	rigtest.Must(d, os.WriteFile(d.path(name), []byte(content), 0o644))
}

func (d *device) read(name string) string {
	content, _ := os.ReadFile(d.path(name)) // No file is an empty one.
	return string(content)
}

// run runs a program on the board.
func (d *device) run(program string, args ...string) (string, error) {
	var output bytes.Buffer
	command := exec.Command(rigtest.Program(d, "pawl/cmd/"+program), args...)
	command.Dir, command.Stdout, command.Stderr = d.dir, &output, &output
	process, err := d.board.Start(command)
	rigtest.Must(d, err)
	err = process.Wait()
	return output.String(), err
}

func (d *device) must(program string, args ...string) string {
	d.Helper()
	output, err := d.run(program, args...)
	if err != nil {
		d.Fatalf("%s %s: %v: %s", program, args[0], err, output)
	}
	return output
}

func (d *device) startAgent() {
	log, err := os.OpenFile(d.path("agent.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_TRUNC, 0o644)
	rigtest.Must(d, err)
	defer log.Close()
	agent := exec.Command(rigtest.Pawl(d), "agent")
	agent.Stderr = log
	_, err = d.board.Start(agent)
	rigtest.Must(d, err)
}

// rebootAfter harms the device while it is off.
func (d *device) rebootAfter(harm func(*device)) {
	d.board.PowerCut()
	harm(d)
	d.reboot()
}

func (d *device) reboot() {
	rigtest.Must(d, d.board.Reboot())
	d.startAgent()
}

// install has the agent write the next release, and waits until it asks for the reboot.
func (d *device) install() {
	d.Helper()
	d.generation++
	generation := fmt.Sprint(d.generation)
	bundle := rigtest.Build(d, rig.Bundle{Version: "2." + generation})
	d.must("pawl-fleet", "sign", "intent", bundle.Path, "--authority", "acme", "--all", "--generation", generation, "-o", generation+".jws")
	d.must("pawl", "submit", generation+".jws", "--bundle", bundle.Path)
	rigtest.Eventually(d, "the agent to ask for a reboot", d.board.RebootRequested)
}

// update installs the next release, and waits until it is confirmed.
func (d *device) update() {
	d.Helper()
	d.install()
	d.reboot()
	d.awaitStatus(fmt.Sprintf("generation %d  confirmed", d.generation))
}

func (d *device) awaitStatus(text string) {
	d.Helper()
	rigtest.Eventually(d, "pawl status to say "+text, func() bool {
		output, _ := d.run("pawl", "status")
		return strings.Contains(output, text)
	})
}

func (d *device) awaitLog(text string) {
	d.Helper()
	rigtest.Eventually(d, "the agent to say "+text, func() bool { return strings.Contains(d.read("agent.log"), text) })
}

func (d *device) bootloader() rig.Bootloader {
	loader, err := d.board.Bootloader()
	rigtest.Must(d, err)
	return loader
}

func (d *device) markedGood(name slot.Name) bool {
	return d.board.Booted() == name && d.bootloader().Tries[name] == allTries
}

func (d *device) awaitMarkedGood(name slot.Name) {
	d.Helper()
	rigtest.Eventually(d, "slot "+string(name)+" to get its tries back", func() bool { return d.markedGood(name) })
}

func (d *device) requireNotMarkedGood(name slot.Name) {
	d.Helper()
	if d.markedGood(name) {
		d.Fatalf("slot %s is marked good", name)
	}
}
