package bundle

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// WatchCaller finds the process that started this hook for the bundle in dir,
// and returns a function that reports whether it is still there. A hook
// outlives a killed RAUC, and must not go on beside the next install.
//
// The caller is the nearest ancestor that was not itself started with the
// hook's variables, which skips a shim that did not exec.
func WatchCaller(dir string) (present func() bool) {
	self, ok := readProcess("self")
	if !ok {
		parent := os.Getppid()
		return func() bool { return os.Getppid() == parent }
	}
	pid, caller, ok := findCaller(self)
	switch {
	case pid == "0":
		// The caller is outside this PID namespace, and cannot be watched.
		return func() bool { return true }
	case !ok, isMountedBundle(dir) && !isRAUC(pid):
		// RAUC mounted the bundle, and died before the hook could look.
		return func() bool { return false }
	}
	return func() bool {
		now, ok := readProcess(pid)
		return ok && now.started == caller.started
	}
}

func findCaller(self process) (pid string, caller process, ok bool) {
	pid = self.parent
	caller, ok = readProcess(pid)
	for ok && caller.parent != "0" && hasHookVariables(pid) {
		pid = caller.parent
		caller, ok = readProcess(pid)
	}
	return pid, caller, ok
}

// process is a live process. Its start time tells it from a later one with its id.
type process struct{ parent, started string }

func readProcess(pid string) (process, bool) {
	stat, err := os.ReadFile(filepath.Join("/proc", pid, "stat"))
	// The fields of proc_pid_stat(5) that follow the name, which may hold anything.
	const state, parent, started = 0, 1, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= started || fields[state] == "Z" || fields[state] == "X" {
		return process{}, false
	}
	_, err = strconv.Atoi(fields[parent])
	return process{parent: fields[parent], started: fields[started]}, err == nil
}

func readList(pid, file string) []string {
	content, _ := os.ReadFile(filepath.Join("/proc", pid, file)) // Unreadable is as good as empty.
	return strings.Split(string(content), "\x00")
}

func hasHookVariables(pid string) bool {
	env := Env(readList(pid, "environ"))
	return env.Get(SlotName) != "" || env.Get(Compatible) != ""
}

// isRAUC looks at every argument, since RAUC may run under a loader or an emulator.
func isRAUC(pid string) bool {
	return slices.ContainsFunc(readList(pid, "cmdline"), func(argument string) bool {
		return strings.HasPrefix(filepath.Base(argument), "rauc")
	})
}

func isMountedBundle(dir string) bool {
	var filesystem unix.Statfs_t
	return unix.Statfs(dir, &filesystem) == nil && filesystem.Type == unix.SQUASHFS_MAGIC
}
