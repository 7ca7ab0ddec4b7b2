//go:build bench

package bench_test

import (
	"encoding/pem"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"pawl/internal/device/agent/bus"
	"pawl/internal/wire/protocol"
	"pawl/test/rig/rigtest"
)

// Both agents ask about once a second, so that two minutes bring as many
// check-ins as two hours of long polls.
const (
	settlingCheckIns = 10
	idleFor          = 2 * time.Minute
)

// idler is an agent with nothing to do, and the count of its check-ins.
type idler struct {
	pid      int
	checkIns atomic.Int64
}

// serveTLS returns a server's URL and certificate. It counts the requests below a path.
func (i *idler) serveTLS(t *testing.T, checkInPath string, handler http.Handler) (address, certificate string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if handler.ServeHTTP(out, request); strings.Contains(request.URL.Path, checkInPath) {
			i.checkIns.Add(1)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// startPawl enrols a new device with a real fleet server behind a TLS proxy.
func startPawl(t *testing.T) (*idler, board) {
	started := startFleet(t, t.TempDir(), "", "")
	operate := func(args ...string) string {
		command := exec.Command(rigtest.Program(t, "pawl/cmd/pawl-fleet"), args...)
		command.Env = []string{"PAWL_FLEET_URL=" + started.url, "PAWL_FLEET_TOKEN=" + started.token}
		printed, err := command.Output()
		rigtest.Must(t, err)
		return string(printed)
	}
	backend, err := url.Parse(started.url)
	rigtest.Must(t, err)

	agent := new(idler)
	address, certificate := agent.serveTLS(t, protocol.CheckInPath, httputil.NewSingleHostReverseProxy(backend))
	d := newBoard(t, fmt.Sprintf("[fleet]\nurl = %q\nca_file = 'ca.pem'\nenrolment_token_file = 'token'\npoll_interval = '1s'", address))
	write(t, d.Path("ca.pem"), certificate)
	write(t, d.Path("acme/trust.json"), operate("trust"))
	write(t, d.Path("token"), operate("token", "create", "factory", "--role", "enrol"))
	agent.pid = d.startAgent()
	rigtest.Eventually(t, "the device to enrol", func() bool {
		return strings.Contains(run(t, d.command(pawl, "status", "--json")), `"reconciling": false`)
	})
	return agent, d
}

// startMender runs Debian's client in a root of its own, where all that it knows
// of is a mock server that has no update.
func startMender(t *testing.T, busAddress string) (agent *idler, version string) {
	agent, root := new(idler), t.TempDir()
	run(t, exec.Command(checkout+"/scripts/debian-unpack", "bookworm", root, "mender-client", "dash"))
	// The package makes this an absolute link, which from here leads out of the root.
	rigtest.Must(t, os.Remove(root+"/var/lib/mender"))
	address, certificate := agent.serveTLS(t, "/deployments/next", http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		switch {
		case strings.HasSuffix(request.URL.Path, "/auth_requests"):
			fmt.Fprint(out, "token")
		case strings.HasSuffix(request.URL.Path, "/deployments/next"):
			out.WriteHeader(http.StatusNoContent)
		}
	}))
	for name, content := range map[string]string{
		"etc/mender/mender.conf": fmt.Sprintf(`{"ServerURL": %q, "ServerCertificate": "/etc/mender/ca.pem", "UpdatePollIntervalSeconds": 1,
			"InventoryPollIntervalSeconds": 28800, "RetryPollIntervalSeconds": 1}`, address),
		"etc/mender/ca.pem":          certificate,
		"etc/mender/artifact_info":   "artifact_name=1.0\n",
		"var/lib/mender/device_type": "device_type=gateway\n",
		"dev/null":                   "",
		"usr/share/mender/identity/mender-device-identity": "#!/bin/dash\necho serial=gw-1\n",
	} {
		write(t, filepath.Join(root, name), content)
	}
	inRoot := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "/usr/bin/mender", append([]string{"--no-syslog", "--log-level", "error"}, args...)...)
		command.Dir, command.Env, command.SysProcAttr = "/", []string{"DBUS_SYSTEM_BUS_ADDRESS=" + busAddress}, &syscall.SysProcAttr{Chroot: root}
		return command
	}
	daemon := inRoot("daemon")
	daemon.Stderr = t.Output()
	rigtest.Must(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() }) // The context kills it.
	agent.pid = daemon.Process.Pid
	return agent, strings.Fields(run(t, inRoot("--version")))[0]
}

// changeTimes also catches a write that is too small for the kernel to count again.
func changeTimes(t *testing.T, dir string) map[string]syscall.Timespec {
	times := map[string]syscall.Timespec{}
	rigtest.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		times[path] = stat.Ctim
		return err
	}))
	return times
}

func TestIdleAgent(t *testing.T) {
	const residentMiB, privateMiB = 13.5, 5.0
	ours, d := startPawl(t)
	theirs, version := startMender(t, d.BusAddress())
	rigtest.Eventually(t, "both to settle", func() bool { return min(ours.checkIns.Load(), theirs.checkIns.Load()) >= settlingCheckIns })

	// An application keeps asking, as a screen that polls would.
	screen, err := dbus.Connect(d.BusAddress())
	rigtest.Must(t, err)
	defer screen.Close()
	look := func() error {
		return screen.Object(bus.Name, bus.Path).Call("org.freedesktop.DBus.Properties.GetAll", 0, bus.Name).Err
	}

	// A page is counted when it becomes dirty, so none may be so already.
	syscall.Sync()
	files, written, checkIns := changeTimes(t, d.Path("")), counter(t, ours.pid, "io", "write_bytes"), ours.checkIns.Load()
	var resident, anonymous, baseline float64
	for start := time.Now(); time.Since(start) < idleFor; time.Sleep(time.Second / 2) {
		rigtest.Must(t, look())
		resident, anonymous = max(resident, memory(t, ours.pid, "VmRSS")), max(anonymous, memory(t, ours.pid, "RssAnon"))
		baseline = max(baseline, memory(t, theirs.pid, "VmRSS"))
	}
	written, checkIns = counter(t, ours.pid, "io", "write_bytes")-written, ours.checkIns.Load()-checkIns
	t.Logf("%d check-ins of Pawl's, %d of Mender's in all", ours.checkIns.Load(), theirs.checkIns.Load())
	if log, _ := os.ReadFile(d.Path("agent.log")); checkIns < int64(idleFor.Seconds())/2 {
		t.Fatalf("the agent checked in only %d times:\n%s", checkIns, log)
	}
	record(t, result{
		"idle memory with TLS and D-Bus", fmt.Sprintf("%.2f MiB, %.2f private", resident, anonymous),
		fmt.Sprintf("%.1f MiB for Mender %s", baseline, version), fmt.Sprintf("at most %.1f MiB, %.1f private", residentMiB, privateMiB),
		resident <= residentMiB && anonymous <= privateMiB,
	})
	record(t, result{
		fmt.Sprintf("bytes written in %d idle check-ins", checkIns), fmt.Sprint(written), "", "0", written == 0 && maps.Equal(files, changeTimes(t, d.Path(""))),
	})
}
