// Package shell runs a command that an operator has typed, for what it prints.
package shell

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"time"
)

// Output runs command with sh. Its error completes "the command".
func Output(ctx context.Context, command string, input []byte, stderr io.Writer, maxBytes int) ([]byte, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	output := &bounded{max: maxBytes, stop: stop}
	process := exec.CommandContext(ctx, "sh", "-c", command)
	// A child that outlives the shell must not hold the pipes for ever.
	process.Stdin, process.Stdout, process.Stderr, process.WaitDelay = bytes.NewReader(input), output, stderr, 5*time.Second
	switch err := process.Run(); {
	case len(output.kept) > maxBytes:
		return nil, fmt.Errorf("wrote more than %d bytes", maxBytes)
	case err != nil:
		return nil, fmt.Errorf("failed: %w", err)
	}
	return output.kept, nil
}

type bounded struct {
	kept []byte
	max  int
	stop func()
}

func (b *bounded) Write(more []byte) (int, error) {
	if b.kept = append(b.kept, more...); len(b.kept) > b.max {
		b.stop()
		return 0, io.ErrShortWrite
	}
	return len(more), nil
}
