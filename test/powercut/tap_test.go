//go:build powercut

package powercut

import (
	"errors"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tappedCalls are the system calls by which Pawl and RAUC change what lasts.
var tappedCalls = []uint32{unix.SYS_PWRITE64, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2}

// tap is asked by the kernel, through seccomp_unotify(2), before any process that
// this one starts makes one of the tappedCalls. So an unchanged program can be
// stopped at exactly one of them, or be run with its syncs left out.
type tap struct {
	listener uintptr

	mu        sync.Mutex
	dropSyncs bool
	trigger   *trigger
}

// trigger is a moment that the tap waits for.
type trigger struct {
	moment
	// come is closed at the moment. From then on, calls are held unanswered.
	come chan struct{}
	due  bool
	held []uint64
	// calls counts the calls so far.
	calls int
}

// moment is just before a tapped call, counted from 1, or a delay after that
// call began. The zero moment never comes.
type moment struct {
	call  int
	delay time.Duration
}

// request and response are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	request struct {
		id                uint64
		thread, _, number uint32
		_                 uint32
		_                 [7]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// theTap puts the filter on this process, for good. Its children inherit it.
var theTap = sync.OnceValues(func() (*tap, error) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // The call's number is at offset 0.
	for _, number := range tappedCalls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	const allThreads = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, allThreads|unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return nil, os.NewSyscallError("seccomp", errno)
	}
	installed := &tap{listener: listener}
	go installed.listen()
	return installed, nil
})

func (t *tap) listen() {
	for {
		var call request
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, t.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
		switch {
		case errno == 0:
			t.decide(call)
		case !errors.Is(errno, unix.EINTR) && !errors.Is(errno, unix.ENOENT): // ENOENT: the caller has died.
			panic(os.NewSyscallError("seccomp notification", errno))
		}
	}
}

func (t *tap) decide(call request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ownThread := unix.Tgkill(os.Getpid(), int(call.thread), 0) == nil
	if trigger := t.trigger; trigger != nil && !ownThread {
		if trigger.calls++; trigger.calls == trigger.call && trigger.delay == 0 {
			trigger.fire()
		} else if trigger.calls == trigger.call {
			time.AfterFunc(trigger.delay, func() { t.fire(trigger) })
		}
		if trigger.due {
			trigger.held = append(trigger.held, call.id)
			return
		}
	}
	if t.dropSyncs && (call.number == unix.SYS_FSYNC || call.number == unix.SYS_FDATASYNC) {
		t.answer(response{id: call.id})
		return
	}
	t.answer(response{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

func (t *tap) answer(said response) {
	// It fails only if the caller has died meanwhile.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, t.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&said)))
}

// arm starts counting calls, and returns a channel that is closed at the moment.
func (t *tap) arm(at moment) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trigger = &trigger{moment: at, come: make(chan struct{})}
	return t.trigger.come
}

// now makes the armed moment come at once.
func (t *tap) now() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trigger.fire()
}

func (t *tap) fire(armed *trigger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	armed.fire()
}

func (t *trigger) fire() {
	if !t.due {
		t.due = true
		close(t.come)
	}
}

// calls is how many calls there have been since arm.
func (t *tap) calls() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.trigger.calls
}

// disarm fails the calls that are held, in case a caller is still alive.
func (t *tap) disarm() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trigger == nil {
		return
	}
	for _, id := range t.trigger.held {
		t.answer(response{id: id, errno: -int32(unix.EIO)})
	}
	t.trigger = nil
}

// setDropSyncs makes every sync report success and do nothing.
func (t *tap) setDropSyncs(drop bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dropSyncs = drop
}
