package runner_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/runner"
	"pawl/internal/platform/durable"
	"pawl/test/rig/rigtest"
)

func shell(t *testing.T, script string) runner.Call {
	return runner.Call{
		Purpose: runner.Dispatch, Dir: t.TempDir(), Timeout: rigtest.Timeout,
		Command: &runner.Command{Argv: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH"), "GIVEN=a b"}},
	}
}

func TestHowACommandEnds(t *testing.T) {
	for script, want := range map[string]effect.Answer{
		`echo " $GIVEN$HOME"; echo noise >&2`: {Outcome: effect.OutcomeDone, Receipt: "a b", Output: "a b\nnoise"},
		"cat":                                 {Outcome: effect.OutcomeDone},
		"echo busy; exit 75":                  {Outcome: effect.OutcomeAbsent, Detail: "exit code 75", Output: "busy"},
		"exit 3":                              {Outcome: effect.OutcomeAbsent, Detail: "exit code 3"},
		"exit 65":                             {Outcome: effect.OutcomeConflict, Detail: "exit code 65"},
		"echo pin=1234 >&2; exit 1":           {Outcome: effect.OutcomeUnknown, Detail: "exit code 1", Output: "pin=…"},
		"kill -KILL $$":                       {Outcome: effect.OutcomeUnknown, Detail: "signal: killed"},
	} {
		call := shell(t, script)
		call.Absent = []int{3}
		got := runner.Targets{}.Call(t.Context(), call)
		if got.Outcome == effect.OutcomeDone {
			got.Detail = ""
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", script, got, want)
		}
	}
}

func TestAProgramIsFoundBesideThePlanAndGetsItsArgumentsAsText(t *testing.T) {
	call := shell(t, "")
	rigtest.Must(t, os.Symlink("/bin/echo", filepath.Join(call.Dir, "tool")))
	call.Command.Argv = []string{"./tool", "$(id); *", "'"}
	if got := (runner.Targets{}).Call(t.Context(), call); got.Receipt != "$(id); * '" {
		t.Errorf("got %+v", got)
	}
}

func TestACommandThatCannotStartProvesOnlyADispatchNotDone(t *testing.T) {
	for purpose, want := range map[runner.Purpose]effect.Outcome{runner.Dispatch: effect.OutcomeAbsent, runner.Query: effect.OutcomeUnknown} {
		call := shell(t, "")
		call.Purpose, call.Command.Argv = purpose, []string{"./missing"}
		if got := (runner.Targets{}).Call(t.Context(), call); got.Outcome != want || !strings.Contains(got.Detail, "./missing") {
			t.Errorf("a %s got %+v", purpose, got)
		}
	}
}

func TestWhatACheckSaysIsPassedOn(t *testing.T) {
	call := shell(t, "echo looking; echo first >&2; echo schema too new >&2; exit 1")
	call.Command.QuoteStderr, call.Command.NoReceipt = true, true
	var journal strings.Builder
	got := runner.Targets{Stderr: &journal}.Call(t.Context(), call)
	if got.Detail != "exit code 1: schema too new" || journal.String() != "looking\nfirst\nschema too new\n" {
		t.Errorf("got %+v, and passed on %q", got, &journal)
	}
}

func TestOutputIsBounded(t *testing.T) {
	var journal strings.Builder
	got := runner.Targets{Stderr: &journal}.Call(t.Context(), shell(t, "yes out | head -c 5000000; { echo first; yes err | head -c 5000000; echo last; } >&2"))
	if got.Outcome != effect.OutcomeDone || len(got.Receipt) <= effect.MaxReceiptBytes || len(got.Receipt) > 2*effect.MaxReceiptBytes {
		t.Errorf("got %s, with %d bytes of output", got.Outcome, len(got.Receipt))
	}
	if said := journal.String(); len(said) > 33<<10 || !strings.HasPrefix(said, "first\n") || !strings.HasSuffix(said, "last\n") {
		t.Errorf("%d bytes were passed on", len(said))
	}
}

// withLock gives the call a lock to inherit, and returns a function that lets go
// of it and one that reports whether any process still has it.
func withLock(t *testing.T, call runner.Call) (abandon func(), held func() bool) {
	path := filepath.Join(call.Dir, "lock")
	lock, err := durable.OS{}.Lock(t.Context(), path)
	rigtest.Must(t, err)
	call.Command.Lock = lock.Inheritable()
	return lock.Abandon, func() bool {
		held, err := durable.OS{}.Locked(path)
		rigtest.Must(t, err)
		return held
	}
}

func TestATimeOutEndsTheCommand(t *testing.T) {
	call := shell(t, "sleep 600")
	call.Timeout = 20 * time.Millisecond
	// On a busy machine, the time may be over before the command starts.
	rigtest.Eventually(t, "a command that starts in time", func() bool {
		call.Timeout *= 2
		return runner.Targets{}.Call(t.Context(), call) == effect.Answer{Outcome: effect.OutcomeUnknown, Detail: fmt.Sprint("timed out after ", call.Timeout)}
	})
}

func TestTheWholeProcessGroupIsEnded(t *testing.T) {
	call := shell(t, `trap "" TERM; (sleep 600 & touch started; wait) & wait`)
	abandon, held := withLock(t, call)
	ctx, expire := context.WithCancel(t.Context())
	answered := make(chan effect.Answer)
	go func() { answered <- runner.Targets{}.Call(ctx, call) }()
	rigtest.Eventually(t, "the grandchild", func() bool {
		_, err := os.Stat(filepath.Join(call.Dir, "started"))
		return err == nil
	})
	expire()
	if got := <-answered; got.Outcome != effect.OutcomeUnknown {
		t.Errorf("got %+v", got)
	}
	abandon() // A survivor would hold it on, as the next test shows.
	rigtest.Eventually(t, "every process to end", func() bool { return !held() })
}

func TestABackgroundChildKeepsTheLockButNotTheCall(t *testing.T) {
	// The redirections are those that a script might use for its own ends.
	call := shell(t, "exec 3>&- 4>&- 5>&- 9>&-; touch busy; while [ -e busy ]; do sleep 0.05; done & echo sent")
	abandon, held := withLock(t, call)
	got := runner.Targets{}.Call(t.Context(), call)
	if abandon(); got.Receipt != "sent" || !held() {
		t.Errorf("got %+v, and the lock is held: %t", got, held())
	}
	rigtest.Must(t, os.Remove(filepath.Join(call.Dir, "busy")))
	rigtest.Eventually(t, "the child to end", func() bool { return !held() })
}

func TestATagOutlastsAllThatAChildCanShed(t *testing.T) {
	call := shell(t, `touch busy; setsid env -i /bin/sh -c 'while [ -e busy ]; do sleep 0.05; done' >/dev/null 2>&1 &`)
	tag := effect.Tag(1<<30 + os.Getpid())
	call.Command.Tag = tag
	if got := (runner.Targets{}).Call(t.Context(), call); got.Outcome != effect.OutcomeDone || !runner.StillRuns(tag) || runner.StillRuns(tag/10) {
		t.Errorf("got %+v; the child is found: %t", got, runner.StillRuns(tag))
	}
	rigtest.Must(t, os.Remove(filepath.Join(call.Dir, "busy")))
	rigtest.Eventually(t, "the child to end", func() bool { return !runner.StillRuns(tag) })
}
