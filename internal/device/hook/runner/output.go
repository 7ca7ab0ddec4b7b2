package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// drainTimeout bounds the wait for output that a command's background child keeps open.
const drainTimeout = time.Second

// standBy starts a shell that reads the command's output to its end once Pawl no
// longer does, because the call is over or Pawl was killed. A process that the
// command leaves behind would otherwise freeze when a pipe is full. The shell holds
// nothing of the bundle, and ends with the last writer.
func standBy(stdout, stderr *capture) (handOver func()) {
	shell := exec.Command("/bin/sh", "-c", "read _; cat <&3 & exec cat <&4")
	shell.Dir, shell.Env = "/", []string{"PATH=/usr/bin:/bin"}
	shell.ExtraFiles = []*os.File{stdout.shared, stderr.shared}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	leash, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return func() {} // That is no reason to leave the effect undone.
	}
	return func() {
		if !stdout.stillOpen && !stderr.stillOpen {
			_ = shell.Process.Kill()
		}
		_ = leash.Close()
		go func() { _ = shell.Wait() }()
	}
}

// capture drains a pipe, and keeps only its first and its last bytes.
type capture struct {
	// shared is the reading end for other processes, which expect it to block.
	// reader is Pawl's own, which takes a deadline.
	reader, shared, writer *os.File
	limit                  int
	head, tail             []byte
	cut                    bool
	// stillOpen is set if the pipe had a writer left when Pawl stopped reading.
	stillOpen bool
	drained   chan struct{}
}

func newCapture(limit int) (*capture, error) {
	shared, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	// A duplicate would block whenever the original does.
	reader, err := os.Open(fmt.Sprint("/proc/self/fd/", shared.Fd()))
	if err != nil {
		return nil, errors.Join(err, shared.Close(), writer.Close())
	}
	return &capture{reader: reader, shared: shared, writer: writer, limit: limit, drained: make(chan struct{})}, nil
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
	go func() {
		defer close(c.drained)
		_, err := io.Copy(c, c.reader)
		c.stillOpen = err != nil
	}()
}

func (c *capture) finish() {
	_ = c.reader.SetReadDeadline(time.Now().Add(drainTimeout))
	<-c.drained
}

func (c *capture) close() {
	_ = c.reader.Close()
	_ = c.shared.Close()
	_ = c.writer.Close()
}

func (c *capture) text() string {
	var gap []byte
	if c.cut {
		gap = []byte("\n[…]\n")
	}
	return string(bytes.TrimSpace(slices.Concat(c.head, gap, c.tail)))
}
