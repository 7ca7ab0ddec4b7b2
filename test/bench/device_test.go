//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"pawl/internal/fleet/authority"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// board has real RAUC, and Pawl's state on a real disk.
type board struct {
	*rig.Board
	t      *testing.T
	signer authority.Authority
}

const configTemplate = `state_dir = "state"
allow_volatile_state = true
device_id_file = "serial-number"
trust_file = "acme/trust.json"
boot_id_file = "boot_id"
system_conf = "system.conf"
effects_file = "stages.toml"
reboot_command = ["touch", %q]
%s
`

func newBoard(t *testing.T, config string) board {
	dir := t.TempDir()
	d := board{t: t, Board: rigtest.NewBoard(t, rig.Options{Dir: dir, Env: []string{"PAWL_CONFIG=" + dir + "/config.toml", "PAWL_STATE_DIR="}})}
	write(t, d.Path("config.toml"), fmt.Sprintf(configTemplate, d.RebootCommand()[1], config))
	write(t, d.Path("stages.toml"), "effect = []\n")
	write(t, d.Path("serial-number"), "gw-1")
	return d
}

// newDevice makes a board that trusts an authority of its own.
func newDevice(t *testing.T) board {
	d := newBoard(t, "")
	d.initialise()
	return d
}

func (d *board) initialise() {
	d.signer = authority.New("acme", authority.NewKey(), authority.NewKey())
	rigtest.Must(d.t, d.signer.Save(d.Path("acme")))
	run(d.t, d.command(pawl, "init"))
}

// traceHook calls the hook with the plan in the board's bundle directory, and returns what strace saw.
func (d board) traceHook(options ...string) []byte {
	command := d.command(slices.Concat([]string{"strace", "--follow-forks", "--output", d.Path("trace")}, options, []string{pawl, "hook", "slot-post-install"})...)
	command.Env = append(command.Env, "RAUC_BUNDLE_MOUNT_POINT="+d.Path("bundle"), "RAUC_SLOT_NAME=rootfs.1", "RAUC_SLOT_CLASS=rootfs")
	run(d.t, command)
	trace, err := os.ReadFile(d.Path("trace"))
	rigtest.Must(d.t, err)
	return trace
}

func (d board) command(argv ...string) *exec.Cmd {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = d.Path(""), d.Env()
	return command
}

func (d board) launchAgent() (pid int) {
	log, err := os.Create(d.Path("agent.log"))
	rigtest.Must(d.t, err)
	defer log.Close()
	agent := exec.Command(pawl, "agent")
	agent.Stderr = log
	_, err = d.Start(agent)
	rigtest.Must(d.t, err)
	return agent.Process.Pid
}

// startAgent returns the agent's process id once it has confirmed the boot.
func (d board) startAgent() int {
	pid := d.launchAgent()
	rigtest.Eventually(d.t, "the agent to confirm the boot", func() bool {
		loader, err := d.Bootloader()
		return err == nil && loader.Tries[d.Booted()] == 3
	})
	return pid
}
