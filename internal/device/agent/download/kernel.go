package download

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
)

// checkKernel fails only if the kernel evidently has no NBD, through which RAUC streams.
// A module that is not loaded may yet be, when RAUC asks for it.
func checkKernel(root fs.FS) error {
	if mayHaveNBD(root) || mayLoadNBD(root) {
		return nil
	}
	return errors.New("the kernel has no NBD (CONFIG_BLK_DEV_NBD)")
}

func mayHaveNBD(root fs.FS) bool {
	drivers, err := fs.ReadFile(root, "proc/devices")
	return err != nil || bytes.Contains(drivers, []byte(" nbd\n"))
}

func mayLoadNBD(root fs.FS) bool {
	if _, err := fs.Stat(root, "proc/modules"); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	release, _ := fs.ReadFile(root, "proc/sys/kernel/osrelease") // Without it, no list is found.
	modules, err := fs.ReadFile(root, "lib/modules/"+strings.TrimSpace(string(release))+"/modules.dep")
	return err != nil || bytes.Contains(modules, []byte("/nbd.ko"))
}
