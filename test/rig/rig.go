// Package rig runs real RAUC on a make-believe board: the service on a bus of
// its own, A/B slots in files, one of several bootloaders, and signed
// bundles. A board's processes live in their own mount and PID namespaces, so
// nothing outlasts it, not even if the caller crashes.
//
// A "power cut" here kills processes. It loses no unsynced data.
//
// The environment variable RAUC names the build to use; the default is the one
// in PATH. Package rigtest has the conveniences for tests.
package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"pawl/internal/rauc"
)

// patience bounds every wait. It is long because test machines are busy.
const patience = 60 * time.Second

// Program is the rauc program that boards run.
func Program() string {
	name := cmp.Or(os.Getenv("RAUC"), "rauc")
	if path, err := exec.LookPath(name); err == nil {
		if absolute, err := filepath.Abs(path); err == nil {
			return absolute
		}
	}
	return name
}

var version = sync.OnceValues(func() (string, error) {
	return rauc.ProgramVersion(context.Background(), Program())
})

// Version is that program's version. It is empty if Check fails for lack of RAUC.
func Version() string {
	known, _ := version()
	return known
}

// AtLeast reports whether boards run RAUC major.minor or later.
func AtLeast(major, minor int) bool { return rauc.AtLeast(Version(), major, minor) }

var check = sync.OnceValue(func() error {
	if os.Geteuid() != 0 {
		return errors.New("real RAUC needs root, to mount bundles")
	}
	for _, tool := range []string{Program(), "dbus-daemon", "mksquashfs", "nsenter", "unshare"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("real RAUC needs %s, which is not installed", tool)
		}
	}
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		return fmt.Errorf("real RAUC needs loop devices: %w", err)
	}
	if err := run(exec.Command("unshare", "--mount", "--pid", "--fork", "true")); err != nil {
		return fmt.Errorf("real RAUC needs namespaces: %w", err)
	}
	_, err := version()
	return err
})

// Check says why this machine cannot run a board, or returns nil.
func Check() error { return check() }

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}

// await polls until done says yes or fails.
func await(what string, done func() (bool, error)) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		if finished, err := done(); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		} else if finished {
			return nil
		}
		time.Sleep(pause)
	}
	return fmt.Errorf("waited %v for %s", patience, what)
}
