package agent

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"pawl/internal/device/config"
	"pawl/internal/wire/visible"
)

// quotedBytes is how much of the end of a command's output is kept.
const quotedBytes = 300

// Exec runs commands as processes.
type Exec struct {
	// Timeout ends a command's whole process group.
	Timeout time.Duration
}

// Run implements Commands. Its error quotes the last line of the output.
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
	switch lines := strings.Split(strings.TrimSpace(string(output)), "\n"); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it ran for longer than command_timeout (%v)", e.Timeout)
	case len(output) > 0:
		return fmt.Errorf("%w: %s", err, visible.Line(lines[len(lines)-1]))
	}
	return err
}

// tail keeps the last bytes written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-quotedBytes, 0):]
	return len(data), nil
}
