package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/wire/reason"
)

// The exit codes of a target, from sysexits.h.
const (
	ExitConflict = 65
	ExitNotDone  = 75
)

const (
	// stderrBytes is how much of each end of standard error is kept.
	stderrBytes = 16 << 10
	// drainTimeout bounds the wait for output that a command's background child keeps open.
	drainTimeout    = time.Second
	maxQuotedBytes  = 300
	keptOutputBytes = 2 * effect.MaxReceiptBytes
)

func (t Targets) run(ctx context.Context, call Call) effect.Answer {
	stdout, err := newCapture(keptOutputBytes)
	if err != nil {
		return call.notSent(err.Error())
	}
	defer stdout.close()
	stderr, err := newCapture(stderrBytes)
	if err != nil {
		return call.notSent(err.Error())
	}
	defer stderr.close()

	cmd := exec.CommandContext(ctx, call.Command.Argv[0], call.Command.Argv[1:]...)
	cmd.Dir, cmd.Env = call.Dir, call.Command.Env
	cmd.Stdout, cmd.Stderr = stdout.writer, stderr.writer
	// With the pipes' reading ends, a command that outlives a killed hook is not
	// cut off by SIGPIPE in the middle of its work. They and the lock lie above
	// descriptor 9, out of reach of a shell script's redirections.
	cmd.ExtraFiles = append(make([]*os.File, 7), stdout.reader, stderr.reader, call.Command.Lock)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return call.notSent("it could not be started: " + err.Error())
	}
	stdout.start()
	stderr.start()
	_ = cmd.Wait() // The exit status says all that is known.
	stdout.finish()
	stderr.finish()

	errorText := stderr.text()
	if call.Command.NoReceipt {
		t.forward(stdout.text())
	}
	t.forward(errorText)
	answer := call.exited(ctx, cmd.ProcessState)
	if answer.Outcome == effect.OutcomeDone {
		answer.Receipt = receipt(string(stdout.head))
	} else if call.Command.QuoteStderr && errorText != "" {
		answer.Detail += ": " + reason.Clip(errorText[strings.LastIndexByte(errorText, '\n')+1:], maxQuotedBytes)
	}
	return answer
}

func (t Targets) forward(text string) {
	if t.Stderr != nil && text != "" {
		_, _ = fmt.Fprintln(t.Stderr, text)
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

// capture drains a pipe, and keeps only its first and its last bytes.
type capture struct {
	reader, writer *os.File
	limit          int
	head, tail     []byte
	cut            bool
	drained        chan struct{}
}

func newCapture(limit int) (*capture, error) {
	reader, writer, err := os.Pipe()
	return &capture{reader: reader, writer: writer, limit: limit, drained: make(chan struct{})}, err
}

func (c *capture) Write(data []byte) (int, error) {
	room := min(c.limit-len(c.head), len(data))
	c.head, c.tail = append(c.head, data[:room]...), append(c.tail, data[room:]...)
	if over := len(c.tail) - c.limit; over > 0 {
		c.tail, c.cut = slices.Delete(c.tail, 0, over), true
	}
	return len(data), nil
}

// start is called once the command has its own ends of the pipe.
func (c *capture) start() {
	_ = c.writer.Close()
	// Handing the descriptor to the child made it blocking, which no deadline could end.
	if raw, err := c.reader.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), true) })
	}
	go func() {
		defer close(c.drained)
		_, _ = io.Copy(c, c.reader)
	}()
}

func (c *capture) finish() {
	_ = c.reader.SetReadDeadline(time.Now().Add(drainTimeout))
	<-c.drained
}

func (c *capture) close() {
	_ = c.reader.Close()
	_ = c.writer.Close()
}

func (c *capture) text() string {
	var gap []byte
	if c.cut {
		gap = []byte("\n[…]\n")
	}
	return string(bytes.TrimSpace(slices.Concat(c.head, gap, c.tail)))
}
