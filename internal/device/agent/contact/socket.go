package contact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/wire/digest"
)

// A request is one byte, and its answer an uplink.Contact in JSON.
const (
	wantState   = 's'
	wantCheckIn = 'c'

	askTimeout     = 2 * time.Second
	maxAnswerBytes = 16 << 10
)

// ErrNoAgent means that no agent with a fleet answers for the state directory.
var ErrNoAgent = errors.New("no agent answers")

// Link is what the socket needs of an uplink.
type Link interface {
	Contact() uplink.Contact
	CheckInNow(ctx context.Context) uplink.Contact
}

// address is abstract, so that it needs no writable filesystem and goes with its process.
func address(stateDir string) *net.UnixAddr {
	var dir unix.Stat_t
	if unix.Stat(stateDir, &dir) == nil {
		stateDir = fmt.Sprint(dir.Dev, dir.Ino) // One directory can have several paths, and one path several directories.
	}
	return &net.UnixAddr{Net: "unix", Name: "@pawl-contact-" + string(digest.Of([]byte(stateDir))[:32])}
}

// CheckIn has the running agent check in, with its own settings and proxies.
func CheckIn(ctx context.Context, stateDir string) (uplink.Contact, error) {
	return ask(ctx, stateDir, wantCheckIn, uplink.CheckInTimeout+askTimeout)
}

func ask(ctx context.Context, stateDir string, request byte, timeout time.Duration) (answer uplink.Contact, err error) {
	conn, err := net.DialUnix("unix", nil, address(stateDir))
	if err != nil {
		return answer, ErrNoAgent
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if !peerOwnsState(conn, stateDir) {
		return answer, ErrNoAgent
	}
	_, err = conn.Write([]byte{request})
	if err = errors.Join(err, conn.SetDeadline(time.Now().Add(timeout))); err == nil {
		err = json.UnmarshalRead(io.LimitReader(conn, maxAnswerBytes), &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("the agent gave no answer: %w", err)
	}
	return answer, nil
}

// Serve answers for a link until the context ends.
func Serve(ctx context.Context, stateDir string, link Link) error {
	listener, err := net.ListenUnix("unix", address(stateDir))
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var answers sync.WaitGroup
	defer answers.Wait()
	for {
		conn, err := listener.AcceptUnix()
		if ctx.Err() != nil && err != nil {
			return nil
		} else if err != nil {
			return err
		}
		answers.Go(func() {
			defer conn.Close()
			if peerOwnsState(conn, stateDir) {
				answer(ctx, conn, link)
			}
		})
	}
}

func answer(ctx context.Context, conn *net.UnixConn, link Link) {
	var request [1]byte
	_ = conn.SetReadDeadline(time.Now().Add(askTimeout)) // If this fails, so does the read.
	if _, err := conn.Read(request[:]); err != nil {
		return
	}
	contact := link.Contact()
	if request[0] == wantCheckIn {
		contact = link.CheckInNow(ctx)
	}
	if ctx.Err() == nil {
		_ = json.MarshalWrite(conn, contact) // The asker reports a lost answer.
	}
}

// peerOwnsState stands in for the permissions that an abstract socket lacks. Both ends ask it.
func peerOwnsState(conn *net.UnixConn, stateDir string) (owns bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var dir unix.Stat_t
	_ = unix.Stat(stateDir, &dir) // Without a directory, root stands for its owner.
	err = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		owns = err == nil && (peer.Uid == 0 || peer.Uid == dir.Uid || int(peer.Uid) == os.Geteuid())
	})
	return owns && err == nil
}
