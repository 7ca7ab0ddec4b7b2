package campaigns_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/platform/durable"
	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// bench is one scenario's board, with what runs on and beside it.
type bench struct {
	ts      *testscript.TestScript
	board   *rig.Board
	gates   map[string]*rig.Hold
	agent   agent
	site    site
	standIn standIn
	held    durable.Lock
}

// benches holds the bench of each running scenario.
var benches sync.Map

// on makes a script command of a bench's method.
func on(method func(b *bench, negated bool, args []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		found, exists := benches.Load(ts)
		script.Assert(ts, false, exists, "the scenario has no board yet")
		method(found.(*bench), negated, args)
	}
}

func boardFlags(ts *testscript.TestScript, args []string) rig.Options {
	options := rig.Options{Dir: ts.MkAbs("board")}
	flags := flag.NewFlagSet("board", flag.ContinueOnError)
	flags.BoolVar(&options.SkipSame, "skip-same", false, "set install-same=false")
	flags.BoolVar(&options.NoActivate, "no-activate", false, "set activate-installed=false")
	handlers := flags.Bool("handlers", false, "use Pawl's system handlers")
	artifacts := flags.Bool("artifacts", false, "add the artifact repository files, in the directory artifacts")
	flags.StringVar((*string)(&options.Backend), "backend", "", "RAUC's bootloader backend")
	flags.StringVar(&options.SystemConf, "system", "", "a line for the [system] section")
	flags.BoolVar(&options.ThirdSide, "third", false, "add rootfs.2 and appfs.2")
	rescue := flags.String("rescue", "", "add a rescue slot: named, with a bootname, or nameless")
	ts.Check(flags.Parse(args))
	switch *rescue {
	case "named":
		options.Rescue = rig.RescueWithBootname
	case "nameless":
		options.Rescue = rig.RescueWithoutBootname
	}
	if *artifacts {
		ts.Check(os.Mkdir(ts.MkAbs("artifacts"), 0o755))
		options.SystemConf = "[artifacts.files]\ntype=files\npath=" + ts.MkAbs("artifacts")
	}
	if *handlers {
		options.PreInstall, options.PostInstall = writeHandler(ts, "pre-install"), writeHandler(ts, "post-install")
	}
	for _, name := range []string{"WORK", "PAWL_CONFIG"} {
		options.Env = append(options.Env, name+"="+ts.Getenv(name))
	}
	return options
}

// writeHandler makes a system handler that can be held before Pawl's part of it.
func writeHandler(ts *testscript.TestScript, name string) string {
	path := ts.MkAbs(name + "-handler")
	ts.Check(os.WriteFile(path, fmt.Appendf(nil, "#!/bin/sh\n\"$RIG_GATE\" %[1]s-handler\nexec %[2]s handler %[1]s\n", name, pawl(ts)), 0o755))
	return path
}

func pawl(ts *testscript.TestScript) string {
	programs, _, _ := strings.Cut(ts.Getenv("PATH"), ":")
	return programs + "/pawl"
}

func newBench(ts *testscript.TestScript, negated bool, args []string) {
	script.Expect(ts, negated, args, 0)
	board, err := rig.New(boardFlags(ts, args))
	ts.Check(err)
	b := &bench{ts: ts, board: board, gates: map[string]*rig.Hold{}}
	benches.Store(ts, b)
	ts.Defer(func() {
		board.Close()
		benches.Delete(ts)
		agentLog, _ := os.ReadFile(ts.MkAbs("agent.log")) // There may have been no agent.
		ts.Logf("the agent's log:\n%s\nthe log of RAUC %s:\n%s", agentLog, rig.Version(), board.Log())
	})
	ts.Setenv("DBUS_SYSTEM_BUS_ADDRESS", board.BusAddress())
	ts.Setenv("DBUS_STARTER_BUS_TYPE", "system")
	programs, rest, _ := strings.Cut(ts.Getenv("PATH"), ":")
	ts.Setenv("PATH", programs+":"+board.Path("bin")+":"+rest)
	script.Configure(ts, "boot_id_file = \"board/boot_id\"\nhealth_interval = \"50ms\"\nready_interval = \"50ms\"")
	script.Provision(ts)
}

func (b *bench) reboot(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 0)
	if slices.Contains(args, "-asked") {
		script.Assert(b.ts, false, rigtest.Await(b.board.RebootRequested), "the agent did not ask for a reboot")
	}
	switch into := slices.Index(args, "-into"); {
	case slices.Contains(args, "-hangs"):
		b.ts.Check(b.board.FallBack())
	case into >= 0:
		b.ts.Check(b.board.BootInto(slot.Name(args[into+1])))
	default:
		b.ts.Check(b.board.Reboot())
	}
	if b.agent.process != nil {
		b.startAgent()
	}
}

func (b *bench) powerCut(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 0)
	b.board.PowerCut()
}

func (b *bench) controlService(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	b.ts.Check(map[string]func() error{
		"kill":    func() error { b.board.KillService(); return nil },
		"restart": b.board.RestartService,
		"stall":   b.board.StallService,
		"resume":  b.board.ResumeService,
		"forget":  b.board.EmptyStatusFile,
	}[args[0]]())
}

func (b *bench) hold(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	gate, err := b.board.HoldAt(rig.Point(args[0]))
	b.ts.Check(err)
	b.gates[args[0]] = gate
}

func (b *bench) gate(negated bool, args []string) *rig.Hold {
	script.Expect(b.ts, negated, args, 1)
	script.Assert(b.ts, false, b.gates[args[0]] != nil, "no hold is set at %s", args[0])
	return b.gates[args[0]]
}

func (b *bench) reached(negated bool, args []string) { b.ts.Check(b.gate(negated, args).Wait()) }
func (b *bench) release(negated bool, args []string) { b.ts.Check(b.gate(negated, args).Release()) }

func (b *bench) fail(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	b.ts.Check(b.board.FailAt(rig.Point(args[0])))
}

func (b *bench) lock(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	var err error
	b.held, err = durable.OS{}.Lock(context.Background(), b.ts.MkAbs(args[0]))
	b.ts.Check(err)
}

func (b *bench) unlock(bool, []string) { b.held.Release() }

func (b *bench) byHand(negated bool, args []string) {
	script.Expect(b.ts, false, args, 1)
	err := b.board.InstallByHand(b.ts.MkAbs(args[0]))
	script.Assert(b.ts, negated, err == nil, "rauc install returned: %v", err)
}
