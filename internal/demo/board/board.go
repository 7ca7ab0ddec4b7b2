package board

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/rig"
)

// Options describe a board. Only ID is required.
type Options struct {
	ID        statement.DeviceID
	TrustFile string
	// Config is added to the end of the board's config.toml: keys, then tables.
	Config string
	// Unhealthy tells which versions fail their health check on this board, which then
	// gives one up after three seconds.
	Unhealthy func(version string) bool
	// Pace is how long each step of a simulated install takes. There are about ten.
	Pace time.Duration
}

// hardware is the part of a board that is real RAUC or a simulation of it.
type hardware interface {
	// startAgent runs the agent until the power goes.
	startAgent() error
	installByHand(ctx context.Context, bundle string) error
	powerCut()
	// boot brings up the primary slot after a power cut, or the other if that one hangs.
	boot(hangs bool) error
	// bootedImage is what the running slot really holds.
	bootedImage() (string, error)
	// primaryImage is what the slot holds that the bootloader would start next.
	primaryImage() (string, error)
	installsStarted() int
	// env is the environment of a process on the board.
	env() []string
	close()
}

// Board is one device. It is safe for concurrent use.
type Board struct {
	options Options
	dir     string
	log     *os.File

	// power is held for each change of the power or the agent.
	power    sync.Mutex
	hardware hardware
	hasAgent bool
	isOff    bool
	// boots counts by the version that came up.
	boots map[string]int
}

// Files in a board's directory.
const (
	configFile    = "config.toml"
	bootIDFile    = "boot_id"
	rebootRequest = "reboot-requested"
	healthFile    = "health"
)

// Every path is the board's own, so that nothing of this machine is read or changed.
const configTemplate = `state_dir = "data/pawl"
allow_volatile_state = true
device_id_file = "serial-number"
trust_file = %q
boot_id_file = %q
system_conf = "system.conf"
effects_file = "stages.toml"
image_version = %q
reboot_command = ["touch", %q]
health_command = ["grep", "-x", "well", %q]
health_interval = "500ms"
health_deadline = %q
%s
`

// NewBoard makes a board that runs FactoryVersion, with no state and no agent yet.
func (l Lab) NewBoard(options Options) (*Board, error) {
	b := &Board{options: options, dir: filepath.Join(l.Dir, string(options.ID)), boots: map[string]int{}}
	healthDeadline := "10m"
	if options.Unhealthy != nil {
		healthDeadline = "3s"
	}
	config := fmt.Sprintf(configTemplate,
		options.TrustFile, bootIDFile, FactoryVersion, b.Path(rebootRequest), b.Path(healthFile), healthDeadline, options.Config)
	err := errors.Join(
		os.MkdirAll(b.Path("data"), 0o755), os.MkdirAll(b.Path("usr/bin"), 0o755), os.Symlink(l.Pawl, b.Path("usr/bin/pawl")),
		b.write(configFile, config), b.write("serial-number", string(options.ID)), b.write("stages.toml", "effect = []"),
	)
	if err != nil {
		return nil, err
	}
	if b.log, err = os.OpenFile(b.Path("board.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err != nil {
		return nil, err
	}
	if !l.Real {
		b.hardware = newSimulation(b)
	} else if b.hardware, err = newRig(b); err != nil {
		return nil, errors.Join(err, b.log.Close())
	}
	if err := b.afterBoot(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// variables are added to the environment of everything on the board. DATA is
// the directory that stands for its data partition.
func (b *Board) variables() []string {
	return []string{
		"PATH=" + b.Path("usr/bin") + ":" + b.Path("bin") + ":" + os.Getenv("PATH"), "DATA=" + b.Path("data"),
		"PAWL_CONFIG=" + b.Path(configFile), "PAWL_STATE_DIR=",
	}
}

// Path names a file in the board's directory.
func (b *Board) Path(name string) string { return filepath.Join(b.dir, name) }

func (b *Board) write(name, content string) error {
	return os.WriteFile(b.Path(name), []byte(content+"\n"), 0o644)
}

// StartAgent runs the agent in this boot, if the board is on, and in every later one.
func (b *Board) StartAgent() error {
	b.power.Lock()
	defer b.power.Unlock()
	b.hasAgent = true
	if b.isOff {
		return nil
	}
	return b.hardware.startAgent()
}

// PowerCut stops the board at once. Reboot brings it up.
func (b *Board) PowerCut() {
	b.power.Lock()
	defer b.power.Unlock()
	b.hardware.powerCut()
	b.isOff = true
}

// Reboot cuts the power and boots the primary slot.
func (b *Board) Reboot() error { return b.restart(false) }

// FallBack cuts the power and boots as if the primary slot had hung on all of its tries.
func (b *Board) FallBack() error { return b.restart(true) }

func (b *Board) restart(hangs bool) error {
	b.power.Lock()
	defer b.power.Unlock()
	b.hardware.powerCut()
	if err := b.hardware.boot(hangs); err != nil {
		return err
	}
	b.isOff = false
	if err := b.afterBoot(); err != nil || !b.hasAgent {
		return err
	}
	return b.hardware.startAgent()
}

func (b *Board) afterBoot() error {
	version, err := b.Running()
	b.boots[version]++
	health := "well"
	if b.options.Unhealthy != nil && b.options.Unhealthy(version) {
		health = "sick"
	}
	return errors.Join(err, b.write(healthFile, health), b.write(bootIDFile, rig.NewUUID()), os.RemoveAll(b.Path(rebootRequest)))
}

// RebootRequested reports whether the agent has asked for a reboot in this boot.
func (b *Board) RebootRequested() bool {
	_, err := os.Stat(b.Path(rebootRequest))
	return err == nil
}

// Run starts the agent and reboots whenever it asks, until the context ends.
// Each reboot keeps the board down for a time.
func (b *Board) Run(ctx context.Context, downtime time.Duration) error {
	err := b.StartAgent()
	for err == nil && Pause(ctx, 100*time.Millisecond) {
		if b.RebootRequested() {
			if b.PowerCut(); Pause(ctx, downtime) {
				err = b.Reboot()
			}
		}
	}
	return err
}

// Pause waits, and reports whether the context lasted.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Close ends everything that runs on the board.
func (b *Board) Close() {
	b.power.Lock()
	defer b.power.Unlock()
	b.hardware.close()
	_ = b.log.Close() // It is unbuffered.
}

// InstallByHand installs as "rauc install" does, and waits for the end.
func (b *Board) InstallByHand(ctx context.Context, bundle Bundle) error {
	return b.hardware.installByHand(ctx, bundle.Path)
}

// Running is the version that the booted slot really holds.
func (b *Board) Running() (string, error) { return versionOf(b.hardware.bootedImage()) }

// NextBoot is the version that the bootloader would start after a power cut.
func (b *Board) NextBoot() (string, error) { return versionOf(b.hardware.primaryImage()) }

// Boots is how often the board has come up on a version.
func (b *Board) Boots(version string) int {
	b.power.Lock()
	defer b.power.Unlock()
	return b.boots[version]
}

func versionOf(image string, err error) (string, error) {
	if version, installed := strings.CutPrefix(image, "rootfs "); installed {
		return version, err
	}
	return FactoryVersion, err
}

// InstallsStarted is RAUC's own count of the installs that it began.
func (b *Board) InstallsStarted() int { return b.hardware.installsStarted() }

// Pawl runs a command for the board, in the lab's directory, and returns its
// standard output. Any exit code but 0 is an error that wraps an *exec.ExitError.
func (b *Board) Pawl(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, b.Path("usr/bin/pawl"), args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = filepath.Dir(b.dir), b.hardware.env(), &stdout, &stderr
	if err := command.Run(); err != nil {
		return stdout.String(), fmt.Errorf("pawl %s: %w: %s", args[0], err, strings.TrimSpace(cmp.Or(stderr.String(), stdout.String())))
	}
	return stdout.String(), nil
}

// Status is what pawl status says.
func (b *Board) Status(ctx context.Context) (status protocol.Status, err error) {
	printed, err := b.Pawl(ctx, "status", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(printed), &status)
	}
	return status, err
}
