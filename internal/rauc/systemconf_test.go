package rauc_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/rauc"
	"pawl/test/rig/rigtest"
)

const systemConf = `# A board.
[system]
compatible=Gateway #2; rev "b"
bootloader = uboot
activate-installed=true
activate-installed=0
data-directory=/data/rauc
statusfile=per-slot

[handlers]
pre-install=hooks/before

[slot.rootfs.0]
device=/dev/mmcblk0p2
type=ext4
force-install-same=false

[slot.rootfs.0.spare]
device=spare.img
`

func TestSystemConfIsReadAsRAUCReadsIt(t *testing.T) {
	for name, content := range map[string]string{
		"clean": systemConf, "CRLF": strings.ReplaceAll(systemConf, "\n", "\r\n"),
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "system.conf")
		rigtest.Must(t, os.WriteFile(path, []byte(content), 0o644))
		got, err := rauc.ReadSystemConf(path)
		rigtest.Must(t, err)
		same(t, name, got, rauc.SystemConf{
			Path: path, Compatible: `Gateway #2; rev "b"`, Bootloader: "uboot", DataDirectory: "/data/rauc", StatusFile: "per-slot",
			Handlers: rauc.Handlers{PreInstall: filepath.Join(dir, "hooks/before")},
			Slots: []rauc.SlotConf{
				{Name: "rootfs.0", Device: "/dev/mmcblk0p2", Type: "ext4"},
				{Name: "rootfs.0.spare", Device: filepath.Join(dir, "spare.img"), Type: "raw", InstallSame: true},
			},
		})
	}
}

func TestBadSystemConfIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "system.conf")
	if _, err := rauc.ReadSystemConf(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no file gave %v", err)
	}
	for content, want := range map[string]string{
		"[system]\nbootloader=uboot\n": "no compatible", "[system\n": ":1: the line is not a [group]", "\uFEFF" + systemConf: "byte order mark",
		systemConf + "install-same=no": "only true or false",
	} {
		rigtest.Must(t, os.WriteFile(path, []byte(content), 0o644))
		if _, err := rauc.ReadSystemConf(path); err == nil || !containsAll(err.Error(), path, want) {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestVersionsCompareAsNumbers(t *testing.T) {
	for version, want := range map[string]bool{"1.8": false, "1.13.9": false, "1.14": true, "1.15.2-7-gabc": true, "v1.14": true, "1.14-12-gabc": true, "v1.13-40-gabc+": false, "1.16-dev": true, "2.0": true, "": false, "next": false} {
		same(t, version, rauc.AtLeast(version, 1, 14), want)
	}
}
