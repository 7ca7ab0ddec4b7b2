package effects_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pawl/test/ledgertest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// handOver is a command that kills its hook, and so outlives its time-out. When the
// test lets it, it leaves its work in a file for a daemon. Later calls act at once.
const handOver = `#!/bin/bash
[ ! -e "$BOARD/target" ] || exec ./target act e
cp target "$BOARD" && cd "$BOARD"
work='"$RIG_GATE" hand-over; echo "e $PAWL_EFFECT_KEY" >queued'
kill -KILL $PPID
%s
`

func TestTheSettleTimeBeginsWhenTheCommandIsGone(t *testing.T) {
	for name, test := range map[string]struct {
		work string
		// retry is set if an install is tried while the command runs.
		retry bool
	}{
		"it ends unobserved":         {`exec sh -c "$work"`, false},
		"it closes the lock":         {`exec sh -c "$work" 10>&- 11>&- 12>&-`, true},
		"it leaves a detached child": {`setsid sh -c "$work" 10>&- 11>&- 12>&- &`, true},
	} {
		t.Run(name, func(t *testing.T) {
			// The query notes each "absent", after which only the settle time keeps the effect from being sent.
			plan := strings.NewReplacer("'./target', 'act', 'e'", "'./hand-over'", "'./target', 'query', 'e'",
				`'sh', '-c', './target query e || { echo absent >>"$BOARD/queries"; exit 75; }'`).Replace(entry("e", "query", "device"))
			described := describe(t, plan+"timeout = '1s'\nsettle = '3s'\n")
			described.Files["hand-over"] = fmt.Sprintf(handOver, test.work)
			d, bundle := provisioned(t, rig.Options{}), rigtest.Build(t, described).Path
			hold := rigtest.HoldAt(t, d.Board, "hand-over")
			d.refuses(bundle, "code 137")
			rigtest.Must(t, hold.Wait())

			began := uptime(t)
			rigtest.Eventually(t, "the command to outlive its time-out and the settle time", func() bool { return uptime(t) > began+4 })
			if test.retry {
				d.refuses(bundle, "code 13")
			}
			verdict := exec.Command(rigtest.Pawl(t), "effect", "resolve", "e", "--not-done", "--reason", "too early")
			verdict.Env = d.Env()
			if said, err := verdict.CombinedOutput(); err == nil || !strings.Contains(string(said), "still running") {
				t.Fatalf("a verdict returned %v: %s", err, said)
			}
			rigtest.Must(t, hold.Release())
			rigtest.Eventually(t, "the hand-over", func() bool { return d.read("queued") != "" })

			t.Log("The daemon acts only after the next hook has found the effect absent.")
			d.write("queries", "")
			wait := d.begin(bundle)
			rigtest.Eventually(t, "a second query", func() bool { return strings.Count(d.read("queries"), "absent") > 1 || d.exists("acts") })
			d.write("acts", d.read("acts")+d.read("queued"))
			rigtest.Must(t, wait())
			d.acted("e", 1)
		})
	}
}

func uptime(t *testing.T) (seconds float64) {
	text, err := os.ReadFile("/proc/uptime")
	rigtest.Must(t, err)
	_, err = fmt.Sscan(string(text), &seconds)
	rigtest.Must(t, err)
	return seconds
}

func TestADeviceWithTenThousandRecordsIsUpdatedAndForgetsNothing(t *testing.T) {
	d := provisioned(t, rig.Options{})
	release := func(name string) string { return build(t, "release = '"+name+"'\n"+entry("e", "hold", "release")) }
	first := release("1")
	d.installs(first)
	ledgertest.Age(t, d.Path("state"), "e", 10_000)

	d.installs(release("2"))
	d.acted("e", 2)
	d.installs(first)
	d.installs(release("old-7"))
	d.acted("e", 2)
	if locks, err := os.ReadDir(d.Path("state/effect-locks")); err != nil || len(locks) > 0 {
		t.Errorf("lock files are left: %v, %v", locks, err)
	}
}

// chatter prints far more than a pipe holds, once the test lets it.
const chatter = `cd "$BOARD"; "$RIG_GATE" chatter; seq 200000 && seq 200000 >&2 && touch chattered`

func TestWhatACommandLeavesBehindCanGoOnPrinting(t *testing.T) {
	for name, test := range map[string]struct{ script, failure string }{
		"a daemon of an effect that succeeds":  {script: "(" + chatter + ") &"},
		"the command of a hook that is killed": {"kill -KILL $PPID; " + chatter, "code 137"},
	} {
		t.Run(name, func(t *testing.T) {
			d := provisioned(t, rig.Options{})
			bundle := build(t, strings.Replace(entry("e", "hold", "device"), "'./target', 'act', 'e'", "'sh', '-c', '"+test.script+"'", 1))
			hold := rigtest.HoldAt(t, d.Board, "chatter")
			if test.failure == "" {
				d.installs(bundle)
			} else {
				d.refuses(bundle, test.failure)
			}
			rigtest.Must(t, hold.Wait())
			rigtest.Must(t, hold.Release())
			rigtest.Eventually(t, "the end of the output", func() bool { return d.exists("chattered") })
		})
	}
}
