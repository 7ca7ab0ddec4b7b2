package disk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

const isolatedVariable = "PAWL_TEST_OWN_MOUNTS"

// errNotIsolated says why this process can have no disks. It is nil if it can.
var errNotIsolated = errors.New("TestMain has not called disk.Isolate")

// Isolate runs the test program again with mounts of its own, and returns only
// there, or where that cannot be done. A crash then leaves nothing mounted, and
// nothing else on the machine can see a disk or keep it busy.
func Isolate() {
	if os.Getenv(isolatedVariable) != "" {
		errNotIsolated = nil
		return
	}
	if _, err := os.Stat("/dev/loop-control"); err != nil || os.Geteuid() != 0 {
		errNotIsolated = errors.New("power cuts need root and loop devices")
		return
	}
	runtime.LockOSThread() // Pdeathsig fires when the starting thread ends.
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env = append(os.Environ(), isolatedVariable+"=1")
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := again.Run(); again.ProcessState == nil {
		errNotIsolated = fmt.Errorf("power cuts need a mount namespace: %w", err)
		return
	}
	os.Exit(again.ProcessState.ExitCode())
}
