// Package runner calls an effect's target, a command or an HTTP service, once,
// and says how the call ended. It never repeats a dispatch: whether that is safe
// is for the replay table to decide.
package runner

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/wire/digest"
)

// Purpose is why a target is called.
type Purpose string

// The purposes of a call.
const (
	Dispatch     Purpose = "dispatch"
	Query        Purpose = "query"
	Precondition Purpose = "precondition"
)

// Call is one call of a target, with every variable expanded. It has either a
// Command or a Request.
type Call struct {
	Purpose Purpose
	// Effect, Key and Fingerprint say what the call is about. Real targets get
	// only the key; a fake one can use all three.
	Effect      string
	Key         effect.Key
	Fingerprint digest.SHA256
	// Dir is the plan's directory.
	Dir string
	// Device is the device's id, which a URL may have in place of the key.
	Device string
	// Timeout bounds the command, or each request. Within, if set, bounds all
	// requests together.
	Timeout, Within time.Duration
	// Absent lists further exit codes or statuses that mean OutcomeAbsent.
	Absent []int

	Command *Command
	Request *Request
}

// Command is a program to run, without a shell.
type Command struct {
	Argv, Env []string
	// Lock is inherited, so that it stays held for as long as the command or one
	// of its children lives.
	Lock *os.File
	// Tag, if set, marks the command and its children for StillRuns, whatever they close.
	Tag effect.Tag
	// QuoteStderr is set if the last line of standard error says why the command
	// refuses.
	QuoteStderr bool
	// NoReceipt is set if standard output is only talk, and is passed on.
	NoReceipt bool
	// Quiet is set if nothing is passed on, since the command is run again and again.
	Quiet bool
}

// Request is a POST for a dispatch, and a GET for a query.
type Request struct {
	// Probe holds the URL and the files, which may be relative to the plan.
	effect.Probe
	Headers map[string]string
	Body    []byte
}

// Targets calls real targets. Its zero value is ready to use.
type Targets struct {
	// Stderr, if set, gets the start and the end of what each command says,
	// other than a receipt.
	Stderr io.Writer
	// Secrets, if set, lists those of the device, which are blanked in a command's output.
	Secrets func() []string
}

// Call makes the call and waits for its end or its time-out.
func (t Targets) Call(ctx context.Context, call Call) effect.Answer {
	if call.Within > 0 {
		within, cancel := context.WithTimeout(ctx, call.Within)
		defer cancel()
		ctx = within
	}
	if call.Request != nil {
		return callService(ctx, call)
	}
	ctx, cancel := context.WithTimeout(ctx, call.Timeout)
	defer cancel()
	return t.run(ctx, call)
}

// notSent is the answer to a call that never reached its target. That proves a
// dispatch not done, and tells a query nothing.
func (c Call) notSent(detail string) effect.Answer {
	if c.Purpose == Dispatch {
		return effect.Answer{Outcome: effect.OutcomeAbsent, Detail: detail}
	}
	return unknown(detail)
}

func unknown(detail string) effect.Answer {
	return effect.Answer{Outcome: effect.OutcomeUnknown, Detail: detail}
}

// describeCancel words why a call's context ended.
func (c Call) describeCancel(ctx context.Context) string {
	if ctx.Err() == context.DeadlineExceeded {
		return "timed out after " + c.Timeout.String()
	}
	return "Pawl was told to stop"
}

func receipt(output string) string { return strings.TrimSpace(output) }
