// Package rigtest makes package rig convenient in tests.
package rigtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"pawl/test/rig"
)

// Timeout is how long Eventually waits.
const Timeout = 60 * time.Second

// Require leaves the test out on a machine that cannot run real RAUC.
func Require(t testing.TB) {
	t.Helper()
	if err := rig.Check(); err != nil {
		Unavailable(t, err.Error())
	}
}

// Unavailable skips a test for lack of something, or fails it if CI is set.
func Unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must run every test, but: %s", why)
	}
	t.Skip(why)
}

// NewBoard boots a board for the test, in a directory of its own unless the
// options name one. A failed test shows RAUC's log.
func NewBoard(t testing.TB, options rig.Options) *rig.Board {
	t.Helper()
	Require(t)
	if _, err := exec.LookPath("grub-editenv"); err != nil && options.Backend == rig.GRUB {
		Unavailable(t, "RAUC's GRUB backend needs grub-editenv, which is not installed")
	}
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	board, err := rig.New(options)
	Must(t, err)
	t.Cleanup(func() {
		board.Close()
		if t.Failed() {
			t.Logf("log of RAUC %s:\n%s", rig.Version(), board.Log())
		}
	})
	return board
}

// Build builds a bundle for the test.
func Build(t testing.TB, bundle rig.Bundle) rig.BundleFile {
	t.Helper()
	Require(t)
	built, err := bundle.Write(filepath.Join(t.TempDir(), "update.raucb"))
	Must(t, err)
	return built
}

// HoldAt sets a hold.
func HoldAt(t testing.TB, board *rig.Board, point rig.Point) *rig.Hold {
	t.Helper()
	hold, err := board.HoldAt(point)
	Must(t, err)
	return hold
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition, and ends the test if it does not come.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !Await(holds) {
		t.Fatalf("waited %v for %s", Timeout, what)
	}
}

// Await waits for a condition, and returns false if it does not come. It rests for several times
// as long as a look takes, or on a busy machine the looks would starve what they wait for.
func Await(holds func() bool) bool {
	deadline := time.Now().Add(Timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		began := time.Now()
		if holds() {
			return true
		} else if began.After(deadline) {
			return false
		}
		time.Sleep(max(pause, min(5*time.Since(began), time.Second)))
	}
}

var programs struct {
	sync.Mutex
	dir   string
	built map[string]string
}

// Pawl returns the path of the pawl program.
func Pawl(t testing.TB) string {
	t.Helper()
	return Program(t, "pawl/cmd/pawl")
}

// Program builds a main package as it is shipped, once for the whole process. A
// package whose tests use it calls Main from its TestMain.
func Program(t testing.TB, importPath string) string {
	t.Helper()
	programs.Lock()
	defer programs.Unlock()
	if programs.dir == "" {
		t.Fatal("add to this package: func TestMain(m *testing.M) { rigtest.Main(m) }")
	}
	if programs.built[importPath] == "" {
		path := filepath.Join(programs.dir, filepath.Base(importPath))
		// Unlike go build, go run keeps the linked program in the cache, for the tests of every other package.
		build := exec.Command("go", "run", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-exec=cp", importPath, path)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building %s: %v\n%s", importPath, err, output)
		}
		programs.built[importPath] = path
	}
	return programs.built[importPath]
}

// Main runs the tests and then removes what Program built.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "pawl-programs")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	programs.dir, programs.built = dir, map[string]string{}
	m.Run()
}
