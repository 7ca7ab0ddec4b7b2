//go:build vm

package vm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"pawl/internal/platform/durable"
	"pawl/test/rig/rigtest"
)

const (
	sectorBytes = 512
	slotBytes   = 80 << 20
	dataBytes   = 128 << 20
)

// partition is a range of the device's disk. Before the first lie the partition
// table and, in the second sector, U-Boot's variables.
type partition struct {
	start, size int64
	kind        byte
}

// Kinds of partition.
const linux, efi = 0x83, 0xef

var (
	slotA     = partition{1 << 20, slotBytes, linux}
	slotB     = partition{slotA.start + slotBytes, slotBytes, linux}
	data      = partition{slotB.start + slotBytes, dataBytes, linux}
	efiSystem = partition{data.start + dataBytes, 8 << 20, efi}
)

// files maps paths to contents.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// rootImage makes an ext4 image of the base system, the directory guest, the
// shipped program, init script and handlers, and some more files.
func rootImage(t *testing.T, more files) []byte {
	root := filepath.Join(t.TempDir(), "root")
	defer os.RemoveAll(root)
	run(t, "cp", "-a", os.Getenv(baseSystemVariable), root)
	run(t, "cp", "-r", "guest/.", root)
	run(t, "cp", rigtest.Pawl(t), filepath.Join(root, "usr/bin"))
	run(t, "install", "-D", "-t", filepath.Join(root, "usr/libexec/pawl"), "../../packaging/handlers/pre-install", "../../packaging/handlers/post-install")
	run(t, "install", "-D", "-t", filepath.Join(root, "usr/share/dbus-1/system.d"), "../../packaging/dbus/org.pawl.Agent1.conf")
	run(t, "cp", "../../packaging/sysvinit/pawl.init", filepath.Join(root, "etc/init.d/pawl"))
	for path, content := range more {
		write(t, filepath.Join(root, path), content, 0o755)
	}
	return ext4(t, slotBytes, "-O", "^has_journal", "-N", "1024", "-d", root)
}

func ext4(t *testing.T, sizeBytes int64, options ...string) []byte {
	path := filepath.Join(t.TempDir(), "image")
	defer os.Remove(path)
	run(t, "mke2fs", append(options, "-q", "-t", "ext4", "-b", "4096", "-m", "0", path, fmt.Sprint(sizeBytes>>10, "k"))...)
	image, err := os.ReadFile(path)
	rigtest.Must(t, err)
	return image
}

// writeDisk makes the disk of a new device: a system in slot A, and no state at all.
func writeDisk(t *testing.T, path string, system []byte, loader bootloader) {
	disk, err := os.Create(path)
	rigtest.Must(t, err)
	defer disk.Close()
	contents := map[int64][]byte{0: partitionTable(slotA, slotB, data, efiSystem), slotA.start: system, data.start: ext4(t, dataBytes)}
	maps.Copy(contents, loader.onDisk)
	rigtest.Must(t, disk.Truncate(efiSystem.start+efiSystem.size))
	for start, content := range contents {
		_, err := disk.WriteAt(content, start)
		rigtest.Must(t, err)
	}
	rigtest.Must(t, disk.Sync())
	rigtest.Must(t, durable.OS{}.SyncDir(filepath.Dir(path)))
}

// partitionTable is a master boot record.
func partitionTable(partitions ...partition) []byte {
	sector := make([]byte, sectorBytes)
	for i, each := range partitions {
		entry := sector[446+16*i:]
		entry[4] = each.kind
		binary.LittleEndian.PutUint32(entry[8:], uint32(each.start/sectorBytes))
		binary.LittleEndian.PutUint32(entry[12:], uint32(each.size/sectorBytes))
	}
	sector[510], sector[511] = 0x55, 0xaa
	return sector
}

func write(t *testing.T, path, content string, mode fs.FileMode) string {
	t.Helper()
	rigtest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rigtest.Must(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var complaint bytes.Buffer
	command := exec.Command(program, args...)
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s%s", command, err, output, &complaint)
	}
	return output
}
