//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"os/exec"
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
	write(t, d.Path("serial-number"), "gw-1")
	return d
}

// newDevice makes a board that trusts an authority of its own.
func newDevice(t *testing.T) board {
	d := newBoard(t, "")
	d.signer = authority.New("acme", authority.NewKey(), authority.NewKey())
	rigtest.Must(t, d.signer.Save(d.Path("acme")))
	run(t, d.command(pawl, "init"))
	return d
}

func (d board) command(argv ...string) *exec.Cmd {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = d.Path(""), d.Env()
	return command
}

// startAgent returns the agent's process id once it has confirmed the boot.
func (d board) startAgent() int {
	log, err := os.Create(d.Path("agent.log"))
	rigtest.Must(d.t, err)
	defer log.Close()
	agent := exec.Command(pawl, "agent")
	agent.Stderr = log
	_, err = d.Start(agent)
	rigtest.Must(d.t, err)
	rigtest.Eventually(d.t, "the agent to confirm the boot", func() bool {
		loader, err := d.Bootloader()
		return err == nil && loader.Tries[d.Booted()] == 3
	})
	return agent.Process.Pid
}
