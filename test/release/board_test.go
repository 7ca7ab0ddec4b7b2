package release_test

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// device is a scenario's board, with what runs on it.
type device struct {
	*rig.Board
	agent *rig.Process
	holds map[string]*rig.Hold
}

var boardSteps = map[string]step{
	"board": {0, (*bench).newBoard}, "bundle": {1, (*bench).bundle}, "agent": {1, (*bench).controlAgent}, "reboot": {0, (*bench).reboot},
	"hold": {1, (*bench).hold}, "installs": {1, (*bench).checkInstalls}, "runs": {1, (*bench).checkRunning},

	"power-cut":         {0, func(b *bench, _ []string) { b.device.PowerCut() }},
	"empty-status-file": {0, func(b *bench, _ []string) { b.ts.Check(b.device.EmptyStatusFile()) }},
	"reached":           {1, func(b *bench, args []string) { b.ts.Check(b.held(args[0]).Wait()) }},
	"release":           {1, func(b *bench, args []string) { b.ts.Check(b.held(args[0]).Release()) }},
	"fail":              {1, func(b *bench, args []string) { b.ts.Check(b.device.FailAt(rig.Point(args[0]))) }},
	"by-hand":           {1, func(b *bench, args []string) { b.ts.Check(b.device.InstallByHand(b.ts.MkAbs(args[0]))) }},
}

func (b *bench) newBoard([]string) {
	rigtest.Require(b.t)
	ts := b.ts
	board, err := rig.New(rig.Options{Dir: ts.MkAbs("board"), Env: []string{"WORK=" + ts.Getenv("WORK"), "PAWL_CONFIG=" + ts.Getenv("PAWL_CONFIG")}})
	ts.Check(err)
	b.device = device{Board: board, holds: map[string]*rig.Hold{}}
	ts.Defer(func() {
		board.Close()
		agentLog, _ := os.ReadFile(ts.MkAbs("agent.log")) // There may have been no agent.
		ts.Logf("the agent's log:\n%s\nthe log of RAUC %s:\n%s", agentLog, rig.Version(), board.Log())
	})
	ts.Setenv("DBUS_SYSTEM_BUS_ADDRESS", board.BusAddress())
	ts.Setenv("DBUS_STARTER_BUS_TYPE", "system")
	ts.Setenv("PATH", ts.MkAbs("bin")+":"+board.Path("bin")+":"+os.Getenv("PATH"))
	script.Configure(ts, "boot_id_file = 'board/boot_id'\nimage_version = '1.0'\nhealth_interval = '50ms'\nready_interval = '50ms'")
	script.Provision(ts)
}

func (b *bench) bundle(args []string) {
	bundle := rig.Bundle{Version: args[0]}
	if len(args) > 1 {
		bundle.Hook, bundle.Gated = []byte("#!/bin/sh\nexec \"$WORK/bin/pawl\" hook \"$1\"\n"), true
		bundle.Files = map[string]string{"effects.toml": b.ts.ReadFile(args[1])}
	}
	_, err := bundle.Write(b.ts.MkAbs(args[0] + ".raucb"))
	b.ts.Check(err)
}

func (b *bench) controlAgent(args []string) {
	switch args[0] {
	case "start":
		b.startAgent()
		return
	case "stop":
		b.ts.Check(b.device.agent.Signal(syscall.SIGTERM))
		b.ts.Check(b.device.agent.Wait())
	case "kill":
		b.device.agent.Kill()
	default:
		b.ts.Fatalf("usage: agent start|stop|kill")
	}
	b.device.agent = nil
}

func (b *bench) startAgent() {
	log, err := os.OpenFile(b.ts.MkAbs("agent.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	b.ts.Check(err)
	defer log.Close()
	command := exec.Command(b.ts.MkAbs("bin/pawl"), "agent")
	command.Dir, command.Stdout, command.Stderr = "/", log, log
	b.device.agent, err = b.device.Start(command)
	b.ts.Check(err)
}

func (b *bench) reboot(args []string) {
	if slices.Contains(args, "-asked") {
		script.Assert(b.ts, false, rigtest.Await(b.device.RebootRequested), "the agent did not ask for a reboot")
	}
	if slices.Contains(args, "-hangs") {
		b.ts.Check(b.device.FallBack())
	} else {
		b.ts.Check(b.device.Reboot())
	}
	if b.device.agent != nil {
		b.startAgent()
	}
}

func (b *bench) hold(args []string) {
	hold, err := b.device.HoldAt(rig.Point(args[0]))
	b.ts.Check(err)
	b.device.holds[args[0]] = hold
}

func (b *bench) held(point string) *rig.Hold {
	script.Assert(b.ts, false, b.device.holds[point] != nil, "no hold is set at %s", point)
	return b.device.holds[point]
}

func (b *bench) checkInstalls(args []string) {
	begun := b.device.InstallsStarted()
	script.Assert(b.ts, false, strconv.Itoa(begun) == args[0], "RAUC has begun %d installs", begun)
}

func (b *bench) checkRunning(args []string) {
	content, err := b.device.SlotContent(b.device.Booted())
	b.ts.Check(err)
	script.Assert(b.ts, false, content == args[0], "the booted slot holds %q", content)
}
