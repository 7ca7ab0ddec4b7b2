//go:build powercut

package disk

import (
	"os"
	"strings"
	"testing"

	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) {
	Isolate()
	m.Run()
}

// The guard only reads, and both disks and all directories here are the test's own.
func TestGuardReadsTheKernelsFactsRight(t *testing.T) {
	own, other := New(t, 16<<20), New(t, 16<<20)
	ask := func(d *Disk, dir string) error {
		t.Helper()
		target, err := os.Open(dir)
		rigtest.Must(t, err)
		defer target.Close()
		return d.guard(target)
	}
	refuses := func(what string, err error, words string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: the guard says %v", what, err)
		}
	}
	if err := ask(own, own.Dir); err != nil {
		t.Errorf("the disk's own filesystem is refused: %v", err)
	}
	refuses("another disk", ask(own, other.Dir), "not on the disk's own")
	refuses("another disk's loop device", ask(&Disk{loop: other.loop, image: own.image}, other.Dir), "own image")
	rigtest.Must(t, own.unmount())
	refuses("the bare mount point", ask(own, own.Dir), "not on the disk's own")
}
