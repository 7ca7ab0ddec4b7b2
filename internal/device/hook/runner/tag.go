package runner

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"pawl/internal/device/effect"
)

// A tag is carried as the soft RLIMIT_LOCKS, which Linux has not enforced since 2.4.
// Unlike a descriptor, a variable or a process group, it is kept through closefrom,
// env -i and setsid, is there from the first instruction, and anyone can read it.

// starting is held while Pawl itself carries a tag, or must not pass one on.
var starting sync.Mutex

func startTagged(cmd *exec.Cmd, tag effect.Tag) error {
	starting.Lock()
	defer starting.Unlock()
	if tag == 0 {
		return cmd.Start()
	}
	var own unix.Rlimit
	if err := unix.Prlimit(0, unix.RLIMIT_LOCKS, nil, &own); err != nil {
		return err
	}
	// Under a lower hard limit, the key's lock is all that tells of the command.
	if unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(tag), Max: own.Max}, nil) == nil {
		defer func() { _ = unix.Prlimit(0, unix.RLIMIT_LOCKS, &own, nil) }()
	}
	return cmd.Start()
}

// StillRuns reports whether a process that carries the tag may be alive.
func StillRuns(tag effect.Tag) bool {
	const maxPasses = 20
	wanted := fmt.Appendf(nil, "\n%-25s %d ", "Max file locks", tag)
	seen := map[string]bool{}
	// A process that ends during a pass may have left a child that the list lacks.
	for range maxPasses {
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return true
		}
		complete := true
		for _, entry := range entries {
			pid := entry.Name()
			if _, err := strconv.Atoi(pid); err != nil || seen[pid] {
				continue
			}
			seen[pid] = true
			limits, _ := os.ReadFile("/proc/" + pid + "/limits") // It is empty if the process has ended.
			tagged := bytes.Contains(limits, wanted)
			if tagged && !hasEnded(pid) {
				return true
			}
			complete = complete && !tagged && len(limits) > 0
		}
		if complete {
			return false
		}
	}
	return true
}

// hasEnded is also true of a process that nobody has reaped yet.
func hasEnded(pid string) bool {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	zombie := bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n"))
	return err != nil || zombie
}
