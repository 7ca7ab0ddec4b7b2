//go:build vm

package vm

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/test/rig/rigtest"
)

// bootloader is all that differs between a device with one and with another.
type bootloader struct {
	// qemuOptions load the firmware.
	qemuOptions []string
	// onDisk is what a new device's disk holds for it, by offset.
	onDisk map[int64][]byte
	// inSystem is what a root filesystem needs for it.
	inSystem files
	// listVariables is a command on the device.
	listVariables string
}

func uBoot(t *testing.T) bootloader {
	flash := t.TempDir()
	run(t, "mkimage", "-T", "script", "-C", "none", "-d", "boot.cmd", filepath.Join(flash, "boot.scr"))
	variables := make([]byte, sectorBytes)
	copy(variables[4:], "BOOT_ORDER=A\x00BOOT_A_LEFT=3\x00BOOT_B_LEFT=0")
	binary.LittleEndian.PutUint32(variables, crc32.ChecksumIEEE(variables[4:]))
	return bootloader{
		qemuOptions:   []string{"-bios", "/usr/lib/u-boot/qemu-x86/u-boot.rom", "-drive", "if=virtio,format=raw,readonly=on,file=fat:" + flash},
		onDisk:        map[int64][]byte{sectorBytes: variables},
		listVariables: "fw_printenv",
	}
}

// grub lies with its variables on the EFI system partition, where the firmware finds it.
func grub(t *testing.T) bootloader {
	const variables = "/efi/EFI/BOOT/grubenv"
	root := t.TempDir()
	boot := filepath.Dir(write(t, filepath.Join(root, "EFI/BOOT/grub.cfg"), read(t, "grub.cfg"), 0o644))
	run(t, "grub-mkimage", "--format=x86_64-efi", "--prefix=/EFI/BOOT", "--output", filepath.Join(boot, "BOOTX64.EFI"),
		"normal", "part_msdos", "fat", "ext2", "loadenv", "test", "regexp", "echo", "linux", "boot", "reboot")
	run(t, "grub-editenv", filepath.Join(boot, "grubenv"), "set", "ORDER=A B", "A_OK=1", "A_TRY=0", "B_OK=0", "B_TRY=0")
	image := filepath.Join(root, "image")
	run(t, "mformat", "-i", image, "-C", "-T", fmt.Sprint(efiSystem.size/sectorBytes), "::")
	run(t, "mcopy", "-i", image, "-s", filepath.Join(root, "EFI"), "::")
	return bootloader{
		qemuOptions: []string{"-bios", "/usr/share/ovmf/OVMF.fd"},
		onDisk:      map[int64][]byte{efiSystem.start: []byte(read(t, image))},
		inSystem: guestFile(t, "etc/rauc/system.conf", "bootloader=uboot", "bootloader=grub\ngrubenv="+variables).
			with(files{"etc/fstab": "/dev/nvme0n1p4 /efi vfat defaults 0 0\n", "efi/.keep": ""}),
		listVariables: "grub-editenv " + variables + " list",
	}
}

// guestFile is a file of the directory guest, with pairs of old and new text replaced.
func guestFile(t *testing.T, path string, replacements ...string) files {
	return files{path: strings.NewReplacer(replacements...).Replace(read(t, filepath.Join("guest", path)))}
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	rigtest.Must(t, err)
	return string(content)
}
