//go:build powercut

package powercut

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet/authority"
	"pawl/internal/wire/protocol"
	"pawl/test/powercut/disk"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// promise is what a check stands for.
type promise string

const (
	nothingLost      promise = "nothing acknowledged is lost"
	nothingRepeated  promise = "no effect is repeated"
	nothingStale     promise = "nothing stale is accepted or installed"
	nothingInvented  promise = "no outcome is invented"
	nothingStuck     promise = "the device goes on"
	nothingWhileHeld promise = "a held device waits"
	somethingBoots   promise = "a good release boots"
)

// device is the pawl program with its state on a disk that loses power.
type device struct {
	*testing.T
	random    *rand.Rand
	tap       *tap
	disk      *disk.Disk
	authority authority.Authority
	// dir is off the disk, and holds the config and the boot id.
	dir string
	env []string

	cuts int
	// usualCalls is how many tapped calls each command has needed at most.
	usualCalls map[string]int
	// story is what the next cuts count for. It is nil if they are at chosen moments.
	story *story
	// events is what has happened, for a failure to tell.
	events []string
	// broken collects the breaches of a control, which expects some. Otherwise it is nil.
	broken map[promise]bool
}

// newDevice provisions a device, and cuts its power as soon as that is acknowledged.
func newDevice(t *testing.T) *device {
	t.Helper()
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	d := &device{
		T: t, random: rand.New(rand.NewPCG(uint64(seed), name.Sum64())), disk: disk.New(t, 32<<20), dir: t.TempDir(),
		authority: authority.New("acme", authority.NewKey(), authority.NewKey()), usualCalls: map[string]int{},
	}
	rigtest.Pawl(t) // It is built before the tap could slow that down.
	var err error
	if d.tap, err = theTap(); err != nil {
		rigtest.Unavailable(t, "stopping a program at a system call needs Linux 5.7: "+err.Error())
	}
	t.Cleanup(func() {
		d.tap.disarm()
		d.tap.setDropSyncs(false)
		if t.Failed() {
			t.Log("what happened:\n" + strings.Join(d.events, "\n"))
		}
	})

	trust, err := authority.EncodeTrust(d.authority.Trust)
	rigtest.Must(t, err)
	d.configure(d.write("boot_id", rig.NewUUID()), []string{"false"}, "")
	d.env = []string{d.configVariable(), "DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + filepath.Join(d.dir, "no-bus")}
	if made := d.runAndCut(moment{}, "init", "--device", "gw-1", "--trust", d.write("trust.json", string(trust))); made.exit != 0 {
		t.Fatalf("pawl init: %s", made)
	}
	return d
}

func (d *device) configVariable() string { return "PAWL_CONFIG=" + filepath.Join(d.dir, "config.toml") }

func (d *device) configure(bootIDFile string, rebootCommand []string, settings string) {
	reboot, _ := json.Marshal(rebootCommand) // It is TOML too.
	d.write("config.toml", fmt.Sprintf("state_dir = %q\nboot_id_file = %q\nreboot_command = %s\nretry_backoff = \"1ms\"\n%s",
		filepath.Join(d.disk.Dir, "pawl"), bootIDFile, reboot, settings))
}

// withoutSyncs makes this device the control: from now on no sync does anything.
func (d *device) withoutSyncs() *device {
	d.tap.setDropSyncs(true)
	d.broken = map[promise]bool{}
	return d
}

// require ends the test if a promise is broken, or notes that in a control.
func (d *device) require(holds bool, kept promise, format string, args ...any) {
	d.Helper()
	if !holds && d.broken == nil {
		d.Fatalf("broken: %s: %s", kept, fmt.Sprintf(format, args...))
	} else if !holds {
		d.broken[kept] = true
	}
}

func (d *device) count(what string) {
	if d.broken == nil {
		tally[what]++
	}
}

func (d *device) countMidway() {
	if d.story != nil {
		d.story.midway++
	}
}

func (d *device) complete() {
	if d.story != nil {
		d.story.completed++
	}
}

func (d *device) tell(format string, args ...any) {
	d.events = append(d.events, fmt.Sprintf(format, args...))
}

func (d *device) write(name, content string) (path string) {
	path = filepath.Join(d.dir, name)
	rigtest.Must(d, os.MkdirAll(filepath.Dir(path), 0o755))
	rigtest.Must(d, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// cut takes the power away and brings it back. What used the disk has been killed.
func (d *device) cut() {
	d.Helper()
	rigtest.Must(d, d.disk.Cut())
	d.tap.disarm()
	d.disk.Restore(d)
	d.write("boot_id", rig.NewUUID())
	d.cuts++
	if d.story != nil {
		d.story.cuts++
		d.count("power cuts at random moments")
	} else {
		d.count("power cuts at chosen moments")
	}
	d.tell("-- power cut")
}

// result is what a command said before it ended or was killed.
type result struct {
	// exit is -1 if it was killed.
	exit           int
	stdout, stderr []byte
}

func (r result) String() string {
	return fmt.Sprintf("exit %d: %s %s", r.exit, bytes.Join(bytes.Fields(r.stdout), []byte(" ")), r.stderr)
}

// into reads the command's answer, and reports whether it gave one. A program
// that is killed just after it has answered has acknowledged all the same.
func (r result) into(answer any) bool { return json.Unmarshal(r.stdout, answer) == nil }

// run runs a command to its end.
func (d *device) run(args ...string) result { return d.runUntil(moment{}, d.tap.disarm, args) }

// runAndCut cuts the power at the moment, or else as soon as the command has ended.
func (d *device) runAndCut(at moment, args ...string) result { return d.runUntil(at, d.cut, args) }

// runRoughly stops a command at a random moment. Mostly that is a power cut. A
// kill alone leaves data that is not synced for the next command to read.
func (d *device) runRoughly(args ...string) result {
	at := d.someMoment(d.usualCalls[args[0]])
	if d.random.IntN(4) == 0 {
		return d.runUntil(at, d.tap.disarm, args)
	}
	return d.runUntil(at, d.cut, args)
}

// someMoment is within the usual number of calls, or a little beyond. While that
// number is zero it never comes, so that a first run finds it out.
func (d *device) someMoment(usual int) moment {
	at := moment{call: min(usual, 1) + d.random.IntN(1+usual*9/8)}
	if d.random.IntN(3) == 0 {
		at.delay = time.Duration(1 + d.random.Int64N(int64(time.Millisecond)))
	}
	return at
}

func (d *device) runUntil(at moment, then func(), args []string) result {
	d.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.Command(rigtest.Pawl(d), append(args, "--json")...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), d.env...), &stdout, &stderr
	come := d.tap.arm(at)
	rigtest.Must(d, command.Start())
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // The exit code tells.
		close(ended)
	}()

	line := len(d.events)
	d.tell("pawl %s", strings.Join(args, " "))
	select {
	case <-ended:
		d.usualCalls[args[0]] = max(d.usualCalls[args[0]], d.tap.calls())
		then()
	case <-come:
		// The cut does not wait for the kill, so it can fall inside a sync.
		_ = command.Process.Kill() // It may have just ended.
		d.events[line] += fmt.Sprintf(", stopped at call %d + %v", at.call, at.delay)
		before := d.cuts
		if then(); d.cuts > before {
			d.countMidway()
		}
		<-ended
	}
	said := result{command.ProcessState.ExitCode(), stdout.Bytes(), stderr.Bytes()}
	d.events[line] += fmt.Sprintf(" => %.300s", said)
	return said
}

// ask runs a command that must answer.
func ask[Answer any](d *device, args ...string) (answer Answer) {
	d.Helper()
	said := d.run(args...)
	d.require(said.exit == 0 && said.into(&answer), nothingLost, "pawl %s: %s", args[0], said)
	return answer
}

func (d *device) status() protocol.Status { return ask[protocol.Status](d, "status") }
