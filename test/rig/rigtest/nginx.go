package rigtest

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// Nginx returns a command that runs the nginx.conf in dir. It inherits the listener's socket,
// so no other test can take the port and requests wait for it to start.
func Nginx(t *testing.T, dir string, listener *net.TCPListener) *exec.Cmd {
	t.Helper()
	const program = "/usr/sbin/nginx"
	if _, err := os.Stat(program); err != nil {
		Unavailable(t, "this test needs Debian's nginx: run make packages")
	}
	// The listener's File would block in the child, and nginx leaves that as it is. A worker
	// that loses the race for a connection would then wait in accept, and serve nobody.
	raw, err := listener.SyscallConn()
	Must(t, err)
	var fd int
	Must(t, raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) }))
	Must(t, err)
	socket := os.NewFile(uintptr(fd), "nginx's socket")
	t.Cleanup(func() { socket.Close() })

	command := exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	command.Env, command.ExtraFiles = []string{"NGINX=3;"}, []*os.File{socket}
	return command
}
