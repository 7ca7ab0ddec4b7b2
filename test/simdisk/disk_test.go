package simdisk_test

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"pawl/internal/platform/durable"
	"pawl/test/simdisk"
)

var before, after = bytes.Repeat([]byte("ab"), 1024), bytes.Repeat([]byte("cd"), 1024)

func TestWhatAPowerCutLeaves(t *testing.T) {
	failSync := func(p *simdisk.Process, file durable.File) {
		p.Before = func(simdisk.Op, string) error { return syscall.EIO }
		_ = file.Sync()
		p.Before = nil
	}
	for name, test := range map[string]struct {
		finish func(*simdisk.Process, durable.File)
		want   []string
	}{
		"a synced write":     {func(_ *simdisk.Process, file durable.File) { _ = file.Sync() }, []string{"new"}},
		"an unsynced one":    {func(*simdisk.Process, durable.File) {}, []string{"new", "old", "torn"}},
		"a killed writer":    {func(p *simdisk.Process, file durable.File) { p.Exit(); _ = file.Sync() }, []string{"new", "old", "torn"}},
		"a sync tried again": {func(p *simdisk.Process, file durable.File) { failSync(p, file); _ = file.Sync() }, []string{"new", "old", "torn"}},
		"an unsynced rename": {func(p *simdisk.Process, file durable.File) { _ = errors.Join(file.Sync(), p.Rename("/f", "/g")) }, []string{"gone", "new"}},
		"a synced rename":    {func(p *simdisk.Process, _ durable.File) { _ = errors.Join(p.Rename("/f", "/g"), p.SyncDir("/")) }, []string{"gone"}},
	} {
		seen := map[string]bool{}
		for seed := range uint64(40) {
			disk := simdisk.New(rand.New(rand.NewPCG(seed, 0)))
			disk.Replace("/f", before)
			process := disk.Start()
			file, err := process.Open("/f")
			if err != nil {
				t.Fatal(err)
			}
			if _, err := file.WriteAt(after, 0); err != nil {
				t.Fatal(err)
			}
			test.finish(process, file)
			disk.PowerCut()
			seen[describe(disk.Content("/f"))] = true
		}
		if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, test.want) {
			t.Errorf("%s leaves %v, want %v", name, got, test.want)
		}
	}
}

func describe(content []byte) string {
	switch {
	case content == nil:
		return "gone"
	case bytes.Equal(content, before):
		return "old"
	case bytes.Equal(content, after):
		return "new"
	}
	return "torn"
}

func TestALockStaysWithTheChildOfAKilledProcess(t *testing.T) {
	disk := simdisk.New(nil)
	parent, child, other := disk.Start(), disk.Start(), disk.Start()
	lock, err := parent.Lock(t.Context(), "/lock")
	if err != nil {
		t.Fatal(err)
	}
	child.Inherit(parent)
	parent.Exit()
	lock.Release()
	if _, err := other.Lock(t.Context(), "/lock"); err == nil {
		t.Fatal("the lock was taken from a living child")
	}
	child.Exit()
	if _, err := other.Lock(t.Context(), "/lock"); err != nil {
		t.Fatalf("the lock outlived its holders: %v", err)
	}
}
