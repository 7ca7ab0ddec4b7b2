package campaigns_test

import (
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// The checks here ask the board and the effects' targets, never Pawl.

func (b *bench) installs(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	begun := b.board.InstallsStarted()
	script.Assert(b.ts, false, strconv.Itoa(begun) == args[0], "RAUC has begun %d installs", begun)
}

func (b *bench) rebootAsked(negated bool, _ []string) {
	script.Assert(b.ts, negated, b.board.RebootRequested(), "reboot_command has run: %t", b.board.RebootRequested())
}

func (b *bench) bootloader(args []string) rig.Bootloader {
	script.Expect(b.ts, false, args, 1)
	loader, err := b.board.Bootloader()
	b.ts.Check(err)
	return loader
}

func (b *bench) booted(negated bool, args []string) {
	script.Expect(b.ts, false, args, 1)
	script.Assert(b.ts, negated, b.board.Booted() == slot.Name(args[0]), "slot %s is booted", b.board.Booted())
}

func (b *bench) primary(negated bool, args []string) {
	loader := b.bootloader(args)
	script.Assert(b.ts, negated, loader.Primary == slot.Name(args[0]), "the bootloader has %+v", loader)
}

func (b *bench) bootable(negated bool, args []string) {
	loader := b.bootloader(args)
	script.Assert(b.ts, negated, loader.Good(slot.Name(args[0])), "the bootloader has %+v", loader)
}

func (b *bench) holds(negated bool, args []string) {
	script.Expect(b.ts, false, args, 2)
	content, err := b.board.SlotContent(slot.Name(args[0]))
	b.ts.Check(err)
	script.Assert(b.ts, negated, content == args[1], "slot %s holds %q", args[0], content)
}

func countLines(ts *testscript.TestScript, negated bool, args []string) {
	script.Expect(ts, negated, args, 2)
	content := ts.ReadFile(args[0])
	script.Assert(ts, false, strconv.Itoa(strings.Count(content, "\n")) == args[1], "%s holds:\n%s", args[0], content)
}

func awaitFile(ts *testscript.TestScript, negated bool, args []string) {
	script.Expect(ts, negated, args, 1)
	wanted, err := regexp.Compile("(?m)" + strings.Join(args[1:], " "))
	ts.Check(err)
	script.Assert(ts, false, rigtest.Await(func() bool {
		content, err := os.ReadFile(ts.MkAbs(args[0]))
		return err == nil && wanted.Match(content)
	}), "%s did not appear with that content", args[0])
}
