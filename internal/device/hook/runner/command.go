package runner

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"pawl/internal/device/effect"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// The exit codes of a target, from sysexits.h.
const (
	ExitConflict = 65
	ExitNotDone  = 75
)

const (
	// capturedBytes is how much of each end of a command's two outputs is read.
	capturedBytes   = reason.OutputWindowBytes
	keptOutputBytes = 2 * effect.MaxReceiptBytes
)

func (t Targets) run(ctx context.Context, call Call) effect.Answer {
	stdout, err := newCapture(capturedBytes)
	if err != nil {
		return call.notSent(err.Error())
	}
	defer stdout.close()
	stderr, err := newCapture(capturedBytes)
	if err != nil {
		return call.notSent(err.Error())
	}
	defer stderr.close()
	defer standBy(stdout, stderr)()

	cmd := exec.CommandContext(ctx, call.Command.Argv[0], call.Command.Argv[1:]...)
	cmd.Dir, cmd.Env = call.Dir, call.Command.Env
	cmd.Stdout, cmd.Stderr = stdout.writer, stderr.writer
	// With the pipes' reading ends, no write can raise SIGPIPE, whoever else is killed.
	// They and the lock lie above descriptor 9, out of reach of a shell script's redirections.
	cmd.ExtraFiles = append(make([]*os.File, 7), stdout.shared, stderr.shared, call.Command.Lock)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := startTagged(cmd, call.Command.Tag); err != nil {
		return call.notSent("it could not be started: " + err.Error())
	}
	stdout.start()
	stderr.start()
	_ = cmd.Wait() // The exit status says all that is known.
	stdout.finish()
	stderr.finish()

	if call.Command.NoReceipt {
		t.forward(stdout.text())
	}
	if !call.Command.Quiet {
		t.forward(stderr.text())
	}
	answer := call.exited(ctx, cmd.ProcessState)
	outText, errorText := t.blanked(call.Command, stdout), t.blanked(call.Command, stderr)
	answer.Output = reason.Tail(strings.TrimSpace(outText+"\n"+errorText), reason.MaxOutputBytes)
	if answer.Outcome == effect.OutcomeDone {
		answer.Receipt = receipt(string(stdout.head[:min(len(stdout.head), keptOutputBytes)]))
	} else if call.Command.QuoteStderr && errorText != "" {
		answer.Detail += ": " + reason.LastLine(errorText)
	}
	return answer
}

// blanked is the end of one of a command's outputs, without the secrets that the command was given or could read.
func (t Targets) blanked(command *Command, output *capture) string {
	if len(output.head) == 0 {
		return ""
	}
	secrets := reason.Secrets(command.Env, command.Argv)
	if t.Secrets != nil {
		secrets = append(secrets, t.Secrets()...)
	}
	// If there is a gap between the two, the tail fills the window by itself.
	return reason.Output(string(output.head)+string(output.tail), secrets...)
}

func (t Targets) forward(text string) {
	if t.Stderr != nil && text != "" {
		_, _ = fmt.Fprintln(t.Stderr, visible.Lines(text))
	}
}

func (c Call) exited(ctx context.Context, status *os.ProcessState) effect.Answer {
	code := status.ExitCode()
	answer := unknown(fmt.Sprintf("exit code %d", code))
	switch {
	case code == 0:
		answer.Outcome = effect.OutcomeDone
	case code == ExitConflict:
		answer.Outcome = effect.OutcomeConflict
	case code == ExitNotDone || slices.Contains(c.Absent, code):
		answer.Outcome = effect.OutcomeAbsent
	case code < 0 && ctx.Err() != nil:
		answer.Detail = c.describeCancel(ctx)
	case code < 0:
		answer.Detail = status.String()
	}
	return answer
}
