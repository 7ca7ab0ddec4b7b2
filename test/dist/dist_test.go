//go:build dist

// Package dist_test builds a release and uses it as its recipients would.
package dist_test

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pawl/internal/demo/board"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

const (
	checkout = "../.."
	// version is 1.2.3-rc1 as dpkg orders it.
	version = "1.2.3~rc1"
	// deviceBudgetBytes is the most that the device's program may weigh.
	deviceBudgetBytes = 10_000_000
)

var (
	programs = []string{"pawl", "pawl-fleet", "pawl-demo"}
	devices  = map[string]struct {
		machine  elf.Machine
		emulator string
	}{
		"amd64": {elf.EM_X86_64, "qemu-x86_64"}, "arm64": {elf.EM_AARCH64, "qemu-aarch64"},
		"armv7": {elf.EM_ARM, "qemu-arm"}, "riscv64": {elf.EM_RISCV, "qemu-riscv64"},
	}
	// dist holds the release.
	dist string
)

func TestMain(m *testing.M) {
	var err error
	if dist, err = os.MkdirTemp("", "pawl-dist"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(dist)
	// The fleet's programs take minutes to build for each further machine.
	if output, err := exec.Command("make", "-C", checkout, "dist", "DIST="+dist, "VERSION=v1.2.3-rc1", "HOST_ARCHS="+runtime.GOARCH).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("make dist: %v\n%s", err, output))
	}
	m.Run()
}

func need(t *testing.T, tool string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil {
		rigtest.Unavailable(t, tool+" is not installed")
	}
}

// run runs a command in dir, and returns all that it printed.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestChecksumsCoverEveryProgramAndPackage(t *testing.T) {
	checked := run(t, dist, "sha256sum", "--check", "--strict", "SHA256SUMS")
	expectIn(t, checked, "org.pawl.Agent1.conf: OK", "org.pawl.Agent1.xml: OK")
	for arch := range devices {
		expectIn(t, checked, "pawl-linux-"+arch+": OK", "pawl_"+version+"_"+strings.Replace(arch, "armv7", "armhf", 1)+".deb: OK")
	}
	for _, program := range programs {
		expectIn(t, checked, program+"-linux-"+runtime.GOARCH+": OK", filepath.Base(deb(program))+": OK")
	}
}

func TestDeviceProgramKeepsItsBudget(t *testing.T) {
	for arch := range devices {
		info, err := os.Stat(filepath.Join(dist, "pawl-linux-"+arch))
		rigtest.Must(t, err)
		if info.Size() > deviceBudgetBytes {
			t.Errorf("for %s it has %d bytes, and may have %d", arch, info.Size(), deviceBudgetBytes)
		}
	}
}

func TestDeviceProgramsAreStaticAndStripped(t *testing.T) {
	for arch, device := range devices {
		program, err := elf.Open(filepath.Join(dist, "pawl-linux-"+arch))
		rigtest.Must(t, err)
		dynamic := slices.ContainsFunc(program.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
		if symbols := program.Section(".symtab") != nil; program.Machine != device.machine || dynamic || symbols {
			t.Errorf("%s is for %v, dynamic: %v, with symbols: %v", arch, program.Machine, dynamic, symbols)
		}
		rigtest.Must(t, program.Close())
	}
}

// Each program is the agent and the hook of a board, under an emulator if it is
// another machine's.
func TestEveryDeviceProgramUpdatesABoardOnRealRAUC(t *testing.T) {
	const plan = `[[effect]]
name = "count"
class = "external"
once_per = "device"
on_unknown = "hold"
on = "post-install"
run = ["sh", "-c", "echo once >>$DATA/count"]
`
	for arch, device := range devices {
		t.Run(arch, func(t *testing.T) {
			rigtest.Require(t)
			lab := board.Lab{Dir: t.TempDir(), Pawl: filepath.Join(dist, "pawl-linux-"+arch), Real: true}
			if arch != runtime.GOARCH {
				need(t, device.emulator)
				emulated := filepath.Join(lab.Dir, "emulated")
				rigtest.Must(t, os.WriteFile(emulated, fmt.Appendf(nil, "#!/bin/sh\nexec %s '%s' \"$@\"\n", device.emulator, lab.Pawl), 0o755))
				lab.Pawl = emulated
			}
			expectIn(t, run(t, lab.Dir, lab.Pawl, "--version"), version)

			signer := authority.New("acme", authority.NewKey(), authority.NewKey())
			bundle, err := lab.Build("2.0.raucb", board.Release{Version: "2.0", Hook: board.PawlHook, Files: map[string]string{"effects.toml": plan}})
			rigtest.Must(t, errors.Join(err, signer.Save(lab.Dir)))
			// The generation does not fit into 32 bits.
			intent, err := statement.Sign(statement.Intent{
				Domain: signer.Trust.Domain, Generation: statement.MaxGeneration, Scope: statement.Scope{Compatible: board.Compatible},
				Action: statement.Install, Artifact: bundle.Artifact,
			}, signer.Signing)
			rigtest.Must(t, err)
			rigtest.Must(t, os.WriteFile(filepath.Join(lab.Dir, "intent.jws"), []byte(intent.Compact), 0o644))

			b, err := lab.NewBoard(board.Options{ID: "gw-1", TrustFile: filepath.Join(lab.Dir, authority.TrustFile)})
			rigtest.Must(t, err)
			defer b.Close()
			_, initErr := b.Pawl(t.Context(), "init")
			_, submitErr := b.Pawl(t.Context(), "submit", "intent.jws", "--bundle", bundle.Path)
			rigtest.Must(t, errors.Join(initErr, submitErr, b.StartAgent()))
			rigtest.Eventually(t, "the agent to ask for a reboot", b.RebootRequested)
			rigtest.Must(t, b.Reboot())
			rigtest.Eventually(t, "the confirmation", func() bool {
				status, err := b.Status(t.Context())
				rigtest.Must(t, err)
				return status.Attempts[0].State == protocol.Confirmed
			})
			rigtest.Must(t, b.InstallByHand(t.Context(), bundle))
			if count, err := os.ReadFile(b.Path("data/count")); string(count) != "once\n" {
				t.Errorf("after two installs the effect left %q (%v)", count, err)
			}
		})
	}
}

func TestInstallFromAClone(t *testing.T) {
	need(t, "git")
	dir := t.TempDir()
	tree, err := filepath.Abs(checkout)
	rigtest.Must(t, err)
	// A repository of the tree as it stands, committed or not.
	run(t, dir, "git", "init", "--bare", "origin.git")
	git := []string{"git", "--git-dir=origin.git", "--work-tree=" + tree, "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"}
	run(t, dir, append(git, "add", "--all")...)
	run(t, dir, append(git, "commit", "--no-verify", "--message=Test")...)
	run(t, dir, "git", "clone", "file://"+dir+"/origin.git", "clone")
	// With the release's settings, most of it is in the build cache.
	run(t, dir+"/clone", "env", "GOBIN="+dir+"/bin", "CGO_ENABLED=0", "GOFLAGS=-trimpath -gcflags=all=-dwarf=false", "go", "install", "./cmd/...")
	rigtest.Must(t, os.RemoveAll(dir+"/clone"))

	for _, program := range programs {
		expectIn(t, run(t, dir, dir+"/bin/"+program, "--version"), program+" version ")
	}
	expectIn(t, run(t, t.TempDir(), dir+"/bin/pawl-demo", "--once"), "Checked:")
}
