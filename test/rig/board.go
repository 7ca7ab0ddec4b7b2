package rig

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

// Board is one device with a real RAUC service. It is safe for concurrent use.
type Board struct {
	options Options
	address string

	mu           sync.Mutex
	machine      *machine
	bus, service *Process
	booted       slot.Name
	holds        []*Hold
}

// New makes a board and boots it from slot A.
func New(options Options) (*Board, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	if !filepath.IsAbs(options.Dir) {
		return nil, fmt.Errorf("a board needs an absolute Dir, not %q", options.Dir)
	}
	if options.Backend = cmp.Or(options.Backend, UBoot); firmwares[options.Backend] == nil {
		return nil, fmt.Errorf("there is no backend %q, only %q", options.Backend, Backends)
	}
	// An abstract socket has no path that could be too long.
	board := &Board{options: options, address: "unix:abstract=pawl-rig-" + rand.Text()}
	if err := board.manufacture(); err != nil {
		return nil, err
	}
	if err := board.Reboot(); err != nil {
		board.Close()
		return nil, err
	}
	return board, nil
}

// Close ends everything that runs on the board.
func (b *Board) Close() { b.PowerCut() }

// PowerCut kills everything on the board at once: the bus, RAUC, its hooks and
// whatever came from Start. It also drops all holds. Reboot brings the board up.
func (b *Board) PowerCut() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.powerCut()
	b.loseVolatile()
}

func (b *Board) powerCut() {
	if b.machine != nil {
		b.machine.stop()
	}
	for _, hold := range b.holds {
		hold.abandon()
	}
	b.machine, b.bus, b.service, b.holds = nil, nil, nil, nil
}

// Reboot resets the board and boots the primary slot, which costs it one try. It
// fails with ErrNothingBoots if there is none.
func (b *Board) Reboot() error { return b.boot(b.primary) }

// FallBack resets the board and boots as if the primary slot had hung on all of
// its tries.
func (b *Board) FallBack() error { return b.boot(b.afterPrimaryHangs) }

// BootInto resets the board and boots the slot, or External, as from the boot menu.
// GRUB's script has run by then, and has spent the primary's try.
func (b *Board) BootInto(name slot.Name) error { return b.boot(b.fromMenu(name)) }

func (b *Board) boot(how choice) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.powerCut()
	if b.booted, err = b.choose(how); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(b.Path(rebootRequest)), replaceFile(b.BootIDFile(), NewUUID()+"\n")); err != nil {
		return err
	}
	if b.machine, err = startMachine(); err != nil {
		return err
	}
	if b.bus, err = b.daemon("bus.log", "dbus-daemon", "--nofork", "--nosyslog", "--config-file="+b.Path("bus.conf")); err != nil {
		return err
	}
	return b.startService()
}

// KillService kills RAUC alone. A hook that it started lives on.
func (b *Board) KillService() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.killService()
}

func (b *Board) killService() {
	if b.service != nil {
		b.service.Kill()
		b.service = nil
	}
	for _, hold := range b.holds {
		if hold.point == MidWrite {
			hold.abandon()
		}
	}
}

// RestartService kills RAUC, if it runs, and starts it again in the same boot.
func (b *Board) RestartService() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.killService()
	return b.startService()
}

func (b *Board) startService() error {
	if b.machine == nil {
		return errPoweredOff
	}
	var conn *dbus.Conn
	err := await("the bus", func() (_ bool, err error) {
		if conn, err = dbus.Connect(b.address); err != nil && !b.bus.running() {
			return false, fmt.Errorf("it ended: %s", b.read("bus.log"))
		}
		return err == nil, nil
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	onBus := func() (owned bool, err error) {
		err = conn.BusObject().Call("org.freedesktop.DBus.NameHasOwner", 0, "de.pengutronix.rauc").Store(&owned)
		return owned, err
	}
	if err := await("the last RAUC to leave the bus", func() (bool, error) { owned, err := onBus(); return !owned, err }); err != nil {
		return err
	}
	if b.service, err = b.daemon("rauc.log", Program(), "--conf="+b.SystemConf(), "service", "--override-boot-slot="+b.bootnameOf(b.booted)); err != nil {
		return err
	}
	return await("RAUC", func() (bool, error) {
		if !b.service.running() {
			return false, fmt.Errorf("it ended: %s", b.Log())
		}
		return onBus()
	})
}

func (b *Board) daemon(logName, program string, arguments ...string) (*Process, error) {
	log, err := os.OpenFile(b.Path(logName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(program, arguments...)
	command.Dir, command.Env, command.Stdout, command.Stderr = "/", b.Env(), log, log
	return b.machine.start(command)
}

// StallService freezes RAUC. Calls queue up undelivered until ResumeService, or
// are lost with KillService.
func (b *Board) StallService() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.signalService(syscall.SIGSTOP); err != nil {
		return err
	}
	return await("RAUC to stop", func() (bool, error) {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.service.command.Process.Pid))
		return bytes.Contains(status, []byte("State:\tT")), err
	})
}

// ResumeService lets a stalled RAUC go on.
func (b *Board) ResumeService() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.signalService(syscall.SIGCONT)
}

func (b *Board) signalService(signal syscall.Signal) error {
	if b.service == nil {
		return errors.New("RAUC is not running")
	}
	return b.service.Signal(signal)
}

// Start runs a command on the board, where a power cut ends it. Its environment
// is Env, plus the command's own. Use the Process, not the command, from then on.
func (b *Board) Start(command *exec.Cmd) (*Process, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.machine == nil {
		return nil, errPoweredOff
	}
	command.Env = append(b.Env(), command.Env...)
	// A child that outlives the command may keep its output open.
	command.WaitDelay = time.Second
	return b.machine.start(command)
}

// InstallByHand runs "rauc install" to its end.
func (b *Board) InstallByHand(bundle string) error {
	var output bytes.Buffer
	command := exec.Command(Program(), "install", bundle)
	command.Stdout, command.Stderr = &output, &output
	process, err := b.Start(command)
	if err != nil {
		return err
	}
	if err := process.Wait(); err != nil {
		return fmt.Errorf("rauc install: %w: %s", err, &output)
	}
	return nil
}

// Client returns a client of the board's RAUC. The caller closes it.
func (b *Board) Client(onChange func()) *rauc.Client {
	return rauc.NewClient(rauc.Options{BusAddress: b.address, Program: Program(), OnChange: onChange})
}

const rebootRequest = "reboot-requested"

// RebootCommand is a stand-in for reboot that only sets RebootRequested.
func (b *Board) RebootCommand() []string { return []string{"touch", b.Path(rebootRequest)} }

// RebootRequested reports whether RebootCommand has run in this boot.
func (b *Board) RebootRequested() bool {
	_, err := os.Stat(b.Path(rebootRequest))
	return err == nil
}

// EmptyStatusFile does to RAUC's record of the slots what a power cut can. RAUC
// notices when it next starts.
func (b *Board) EmptyStatusFile() error {
	if err := os.Truncate(b.Path("rauc-data/central.raucs"), 0); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SlotContent is what a raw slot holds, without the zeros that pad it.
func (b *Board) SlotContent(name slot.Name) (string, error) {
	content, err := os.ReadFile(b.SlotDevice(name))
	return strings.TrimRight(string(content), "\x00"), err
}

// SlotFile reads a file from an ext4 slot. A missing one reads as empty.
func (b *Board) SlotFile(name slot.Name, path string) (string, error) {
	content, err := exec.Command("debugfs", "-R", "cat "+path, b.SlotDevice(name)).Output()
	return string(content), err
}

// Log is all that RAUC and its hooks have printed, in every boot.
func (b *Board) Log() string { return b.read("rauc.log") }

// InstallsStarted counts, by RAUC's own log, the installs that it began.
func (b *Board) InstallsStarted() int { return strings.Count(b.Log(), "Active slot bootname") }

func (b *Board) read(logName string) string {
	content, _ := os.ReadFile(b.Path(logName)) // No file is an empty log.
	return string(content)
}

// NewUUID makes an id that serves for a boot or a transaction.
func NewUUID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func replaceFile(path, content string) error {
	if err := os.WriteFile(path+".new", []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
