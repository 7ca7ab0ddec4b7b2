package durable_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"pawl/internal/platform/durable"
	"pawl/test/rig/rigtest"
)

func TestPruningLeavesLocksThatAreHeldOrWanted(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"held", "obsolete", "wanted"} {
		rigtest.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	held, err := durable.OS{}.Lock(t.Context(), filepath.Join(dir, "held"))
	rigtest.Must(t, err)
	defer held.Release()
	rigtest.Must(t, durable.OS{}.PruneLocks(dir, func(name string) bool { return name != "wanted" }))
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "held" || left[1].Name() != "wanted" {
		t.Errorf("left are %v", left)
	}
}

func TestALockHasOneHolderWhileItsFileComesAndGoes(t *testing.T) {
	dir := t.TempDir()
	var (
		group   sync.WaitGroup
		holders atomic.Int32
	)
	for range 4 {
		group.Go(func() {
			for range 1000 {
				lock, err := durable.OS{}.Lock(t.Context(), filepath.Join(dir, "key"))
				if err != nil {
					t.Error(err)
					return
				}
				alone := holders.Add(1) == 1
				if held, _ := (durable.OS{}).Locked(filepath.Join(dir, "key")); !alone || !held {
					t.Errorf("the holder is alone: %t; others see the lock: %t", alone, held)
				}
				holders.Add(-1)
				lock.Release()
				_ = durable.OS{}.PruneLocks(dir, func(string) bool { return true })
			}
		})
	}
	group.Wait()
}
