package rig

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Process is a program that runs on a board.
type Process struct {
	command *exec.Cmd
	done    chan struct{}
	err     error
}

// watch reaps the process at once: a PID namespace cannot end before that.
func watch(command *exec.Cmd) *Process {
	process := &Process{command: command, done: make(chan struct{})}
	go func() {
		process.err = command.Wait()
		close(process.done)
	}()
	return process
}

// Signal sends a signal to the process alone.
func (p *Process) Signal(signal os.Signal) error { return p.command.Process.Signal(signal) }

// PID is the process's id outside the board.
func (p *Process) PID() int { return p.command.Process.Pid }

// Kill ends the process, though not its children, and waits for it.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // It may have ended already.
	<-p.done
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns what exec.Cmd's Wait does.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

func (p *Process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// machine is one boot's namespaces. Its first process lasts as long as its input
// stays open, and takes all the others with it.
type machine struct {
	first *Process
	power io.Closer
}

// Ignoring SIGCHLD reaps orphans.
const firstProcess = `mount --make-rprivate / && mount -t proc proc /proc && mount -t tmpfs run /run &&
echo up && exec env --ignore-signal=CHLD cat`

func startMachine() (*machine, error) {
	command := exec.Command("sh", "-c", "exec 2>&1; "+firstProcess)
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	power, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("making the board's namespaces: %w", err)
	}
	said, _ := bufio.NewReader(output).ReadString('\n')
	started := &machine{first: watch(command), power: power}
	if said != "up\n" {
		started.stop()
		return nil, fmt.Errorf("making the board's namespaces: %s", said)
	}
	return started, nil
}

func (m *machine) stop() {
	m.first.Kill()
	_ = m.power.Close()
}

// start runs a command as a direct child, so that signals and exit codes are its
// own. A thread can join a PID namespace for its children; nsenter does the rest.
func (m *machine) start(command *exec.Cmd) (*Process, error) {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(command.Dir)
	if err != nil {
		return nil, err
	}
	target := strconv.Itoa(m.first.command.Process.Pid)
	command.Args = append([]string{nsenter, "--mount=/proc/" + target + "/ns/mnt", "--", "env", "--chdir=" + dir, command.Path}, command.Args[1:]...)
	command.Path = nsenter
	namespace, err := os.Open("/proc/" + target + "/ns/pid")
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	started := make(chan error)
	go func() {
		// Never unlocked: the thread ends with this goroutine.
		runtime.LockOSThread()
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWPID); err != nil {
			started <- os.NewSyscallError("setns", err)
			return
		}
		started <- command.Start()
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return watch(command), nil
}

var errPoweredOff = errors.New("the board is powered off")
