package agent

import (
	"context"
	"errors"
	"fmt"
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
func (e Exec) Run(ctx context.Context, command config.Command) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	var output tail
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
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
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it ran for longer than command_timeout (%v)", e.Timeout)
	case printed != "":
		err = fmt.Errorf("%w: %s", err, reason.LastLine(printed))
	}
	return reason.WithOutput(err, printed)
}

// tail keeps the last bytes written to it: one more than reason.Output reads, by which that knows of the cut.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-reason.OutputWindowBytes-1, 0):]
	return len(data), nil
}
