package campaigns_test

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// agent is a pawl agent, watched as systemd would watch it.
type agent struct {
	process *rig.Process
	socket  string

	mu sync.Mutex
	// rests counts the times that it has said what it waits for, and activity is the last.
	rests    int
	activity string
}

func (b *bench) controlAgent(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	switch args[0] {
	case "start":
		b.startAgent()
		return
	case "stop":
		b.ts.Check(b.agent.process.Signal(syscall.SIGTERM))
		b.ts.Check(b.agent.process.Wait())
	case "kill":
		b.agent.process.Kill()
	default:
		b.ts.Fatalf("usage: agent start|stop|kill")
	}
	b.agent.process = nil
}

func (b *bench) startAgent() {
	if b.agent.socket == "" {
		b.agent.socket = "@pawl-notify-" + rand.Text()
		listener, err := net.ListenPacket("unixgram", b.agent.socket)
		b.ts.Check(err)
		b.ts.Defer(func() { _ = listener.Close() })
		go b.agent.listen(listener)
	}
	log, err := os.OpenFile(b.ts.MkAbs("agent.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	b.ts.Check(err)
	defer log.Close()
	command := exec.Command(pawl(b.ts), "agent")
	command.Dir, command.Env, command.Stdout, command.Stderr = "/", []string{"NOTIFY_SOCKET=" + b.agent.socket}, log, log
	b.agent.process, err = b.board.Start(command)
	b.ts.Check(err)
}

func (a *agent) listen(listener net.PacketConn) {
	for message := make([]byte, 4096); ; {
		length, _, err := listener.ReadFrom(message)
		if err != nil {
			return
		}
		if activity, isStatus := strings.CutPrefix(string(message[:length]), "STATUS="); isStatus {
			a.mu.Lock()
			a.rests, a.activity = a.rests+1, activity
			a.mu.Unlock()
		}
	}
}

func (a *agent) heard() (rests int, activity string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rests, a.activity
}

// awaitRest lets a scenario show that something does not happen. It wakes the
// agent until three more steps have found nothing to do: one may have been in
// the mail and one under way, but the third began after the scenario's last act.
func (b *bench) awaitRest(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 0)
	before, _ := b.agent.heard()
	script.Assert(b.ts, false, rigtest.Await(func() bool {
		b.ts.Check(os.WriteFile(b.ts.MkAbs("state/wake"), nil, 0o600))
		b.ts.Check(os.Remove(b.ts.MkAbs("state/wake")))
		rests, activity := b.agent.heard()
		return rests >= before+3 && !strings.HasPrefix(activity, "fetching")
	}), "the agent did not come to rest")
}
