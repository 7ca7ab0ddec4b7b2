//go:build vm

package vm

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"pawl/test/powercut/disk"
	"pawl/test/rig/rigtest"
)

const (
	deviceID = "gw-1"
	// fleetAddress is all that the guest can reach.
	fleetAddress = "10.0.2.100"
	// patience bounds each wait. An emulated machine on a busy host is slow.
	patience = 10 * time.Minute
)

// machine is the device. Its disk image lies on a filesystem whose power is cut
// with the machine's, so a write that the guest has not flushed is lost too.
type machine struct {
	medium *disk.Disk
	loader bootloader
	// dir has the console's log.
	dir       string
	fleetPort string
	valve     *valve

	qemu           *exec.Cmd
	ended          chan struct{}
	shell, monitor *line
}

// line is the test's end of a serial line.
type line struct {
	net.Conn
	*bufio.Reader
}

func newMachine(t *testing.T, loader bootloader, system []byte, fleetPort string) *machine {
	m := &machine{medium: disk.New(t, 2*(data.start+data.size)), loader: loader, dir: t.TempDir(), fleetPort: fleetPort, valve: &valve{}}
	writeDisk(t, m.diskImage(), system, loader)
	write(t, m.consoleLog(), "", 0o644)
	t.Cleanup(func() {
		m.kill()
		if t.Failed() {
			t.Logf("the console:\n%s", m.console())
		}
	})
	return m
}

func (m *machine) diskImage() string  { return filepath.Join(m.medium.Dir, "disk.img") }
func (m *machine) consoleLog() string { return filepath.Join(m.dir, "console.log") }

func (m *machine) powerOn(t *testing.T) {
	relay := filepath.Join(os.Getenv(baseSystemVariable), "usr/bin/nc")
	m.qemu = exec.Command("qemu-system-x86_64", "-nodefaults", "-display", "none", "-m", "512", "-no-reboot",
		"-accel", "tcg", // Nested KVM can exist and yet fail inside U-Boot, so it is never used.
		"-drive", "if=none,id=disk,format=raw,cache=writeback,file="+m.diskImage(), "-device", "nvme,drive=disk,serial="+deviceID,
		"-netdev", fmt.Sprintf("user,id=net,restrict=on,ipv6=off,guestfwd=tcp:%s:443-cmd:%s 127.0.0.1 %s", fleetAddress, relay, m.fleetPort),
		"-device", "virtio-net-pci,netdev=net,romfile=",
		"-chardev", "file,id=console,append=on,path="+m.consoleLog(), "-serial", "chardev:console")
	m.qemu.Args = append(m.qemu.Args, m.loader.qemuOptions...)
	m.shell = m.connect(t, "-serial")
	go m.valve.serve(m.connect(t, "-serial"))
	m.monitor = m.connect(t, "-monitor")

	log, err := os.OpenFile(m.consoleLog(), os.O_WRONLY|os.O_APPEND, 0)
	rigtest.Must(t, err)
	defer log.Close()
	m.qemu.Stderr, m.qemu.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	rigtest.Must(t, m.qemu.Start())
	for _, end := range m.qemu.ExtraFiles {
		end.Close()
	}
	m.ended = make(chan struct{})
	go func() {
		_ = m.qemu.Wait() // await looks at how it ended.
		close(m.ended)
	}()
}

// connect gives QEMU one end of a new line, for the option.
func (m *machine) connect(t *testing.T, option string) *line {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	rigtest.Must(t, err)
	fd := 3 + len(m.qemu.ExtraFiles)
	m.qemu.ExtraFiles = append(m.qemu.ExtraFiles, os.NewFile(uintptr(ends[0]), option))
	m.qemu.Args = append(m.qemu.Args, "-chardev", fmt.Sprintf("socket,id=line%d,fd=%[1]d", fd), option, fmt.Sprint("chardev:line", fd))
	own := os.NewFile(uintptr(ends[1]), option)
	defer own.Close()
	conn, err := net.FileConn(own)
	rigtest.Must(t, err)
	return &line{conn, bufio.NewReader(conn)}
}

func (m *machine) kill() {
	if m.ended != nil {
		_ = m.qemu.Process.Kill() // It may have ended.
		<-m.ended
		m.shell.Close()
		m.monitor.Close()
	}
}

func (m *machine) powerCut(t *testing.T) {
	m.kill()
	rigtest.Must(t, m.medium.Cut())
	m.medium.Restore(t)
}

// await waits for a condition while the machine runs. A reset gets a new QEMU:
// one that has run a kernel before can take minutes to start the next.
func (m *machine) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.After(patience); !holds(); {
		select {
		case <-m.ended:
			if !m.qemu.ProcessState.Success() {
				t.Fatalf("QEMU failed before %s", what)
			}
			m.kill()
			m.powerOn(t)
		case <-deadline:
			t.Fatalf("waited %v for %s", patience, what)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (m *machine) console() string {
	content, _ := os.ReadFile(m.consoleLog()) // newMachine made it.
	return strings.ReplaceAll(string(content), "\r", "")
}

var (
	bootLine = regexp.MustCompile(`system: release (\S+) runs from slot (\w)`)
	tryLine  = regexp.MustCompile(`bootloader: trying slot (\w)`)
)

// boots lists every system that has come up, such as "2.0 in B". Neither Pawl
// nor RAUC has a say in it.
func (m *machine) boots() (boots []string) {
	for _, match := range bootLine.FindAllStringSubmatch(m.console(), -1) {
		boots = append(boots, match[1]+" in "+match[2])
	}
	return boots
}

// tries is the slots that the bootloader has chosen, such as "ABBBA".
func (m *machine) tries() (slots string) {
	for _, match := range tryLine.FindAllStringSubmatch(m.console(), -1) {
		slots += match[1]
	}
	return slots
}

// run runs a shell command on a device that is up and is not about to reboot.
func (m *machine) run(t *testing.T, command string) string {
	t.Helper()
	m.await(t, "the device's shell", func() bool { return strings.Count(m.console(), "system: taking commands") == len(m.boots()) })
	rigtest.Must(t, m.shell.SetDeadline(time.Now().Add(patience)))
	fmt.Fprintln(m.shell.Conn, command)
	_, _ = m.shell.ReadString(0) // A failure shows in the last read.
	output, _ := m.shell.ReadString(0)
	if exit, err := m.shell.ReadString('\n'); exit != "0\n" {
		t.Fatalf("on the device, %s: exit %s%v\n%s", command, exit, err, output)
	}
	return strings.TrimRight(output, "\n\x00")
}

// slowWrites makes the disk take about a megabyte a second, until the power is cut.
func (m *machine) slowWrites(t *testing.T) {
	fmt.Fprint(m.monitor.Conn, "block_set_io_throttle disk 0 0 1000000 0 0 0\ninfo block disk\n")
	rigtest.Must(t, m.monitor.SetDeadline(time.Now().Add(patience)))
	for said := ""; !strings.Contains(said, "bps_wr=1000000"); {
		var err error
		said, err = m.monitor.ReadString('\n')
		rigtest.Must(t, err)
	}
}

// persist makes all that the guest has written last, as a drive may at any time,
// and returns the content of a partition.
func (m *machine) persist(t *testing.T, part partition) []byte {
	image, err := os.Open(m.diskImage())
	rigtest.Must(t, err)
	defer image.Close()
	content := make([]byte, part.size)
	_, err = image.ReadAt(content, part.start)
	rigtest.Must(t, err)
	rigtest.Must(t, image.Sync())
	return content
}
