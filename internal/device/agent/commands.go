package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"pawl/internal/device/config"
	"pawl/internal/wire/reason"
)

// Exec runs commands as processes.
type Exec struct {
	// Timeout ends a command's whole process group.
	Timeout time.Duration
	// Secrets, if set, lists those of the device, which are blanked in a command's output.
	Secrets func() []string
}

// Run implements Commands. Its error quotes the last line of the output, and has more for reason.OutputOf.
func (e Exec) Run(ctx context.Context, command config.Command, env ...string) error {
	return e.run(ctx, command, env, nil)
}

// Output returns a command's standard output. One that prints more than limit bytes fails.
func (e Exec) Output(ctx context.Context, command config.Command, limit int) (string, error) {
	stdout := head{limit: limit}
	err := e.run(ctx, command, nil, &stdout)
	if stdout.overflowed {
		err = fmt.Errorf("it printed more than %d bytes", limit)
	}
	return string(stdout.data), err
}

// run takes standard output for talk, like standard error, unless it is given a place.
func (e Exec) run(outer context.Context, command config.Command, env []string, stdout *head) error {
	ctx, cancel := context.WithTimeout(outer, e.Timeout)
	defer cancel()
	var output tail
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Environ(), env...), &output, &output
	if stdout != nil {
		cmd.Stdout = stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // A child that it leaves behind may keep the output open.
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	secrets := reason.Secrets(cmd.Environ(), command)
	if e.Secrets != nil {
		secrets = append(secrets, e.Secrets()...)
	}
	printed := reason.Output(string(output), secrets...)
	switch {
	case errors.Is(outer.Err(), context.DeadlineExceeded):
		err = errors.New("it gave no answer in the time that was left")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it ran for longer than command_timeout (%v)", e.Timeout)
	case printed != "":
		err = fmt.Errorf("%w: %s", err, reason.LastLine(printed))
	}
	return reason.WithOutput(err, printed)
}

// head keeps the first bytes written to it, and fails past its limit, which closes the command's pipe.
type head struct {
	data       []byte
	limit      int
	overflowed bool
}

func (h *head) Write(data []byte) (int, error) {
	if h.overflowed = len(h.data)+len(data) > h.limit; h.overflowed {
		return 0, io.ErrShortWrite
	}
	h.data = append(h.data, data...)
	return len(data), nil
}

// tail keeps the last bytes written to it: one more than reason.Output reads, by which that knows of the cut.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-reason.OutputWindowBytes-1, 0):]
	return len(data), nil
}
