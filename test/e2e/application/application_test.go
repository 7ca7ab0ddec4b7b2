// Package application_test uses the shipped program as users other than root do: over a real
// dbus-daemon with the system bus's rules and Pawl's policy, and at the command line. There is no RAUC.
package application_test

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"
	"github.com/godbus/dbus/v5/introspect"

	"pawl/internal/device/agent/bus"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

const (
	shippedPolicy = "../../../packaging/dbus/org.pawl.Agent1.conf"
	pawlGroup     = 4242
)

var (
	root     *syscall.Credential
	member   = &syscall.Credential{Uid: 4001, Gid: 4001, Groups: []uint32{pawlGroup}}
	outsider = &syscall.Credential{Uid: 4002, Gid: 4002}
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// device lies in a directory that every user can enter.
type device struct {
	t      *testing.T
	dir    string
	signer authority.Authority
	agent  *exec.Cmd
}

func newDevice(t *testing.T) *device {
	rigtest.Require(t)
	for _, tool := range []string{"busctl", "gdbus"} {
		if _, err := exec.LookPath(tool); err != nil {
			rigtest.Unavailable(t, tool+" is not installed")
		}
	}
	d := &device{t: t, dir: t.TempDir(), signer: authority.New("acme", authority.NewKey(), authority.NewKey())}
	rigtest.Must(t, os.Chmod(filepath.Dir(d.dir), 0o755))
	rigtest.Must(t, os.Chmod(d.dir, 0o755))
	rigtest.Must(t, os.Mkdir(d.path("system.d"), 0o755))
	rigtest.Must(t, d.signer.Save(d.path("acme")))
	d.must(root, "install", rigtest.Pawl(t), "pawl")
	d.write("config.toml", "state_dir = 'state'\nallow_volatile_state = true\ntrust_file = 'acme/trust.json'\nsystem_conf = 'system.conf'\nreboot_command = ['false']\n")
	d.must(root, "./pawl", "init", "--device", "gw-1")
	return d
}

func (d *device) path(name string) string { return filepath.Join(d.dir, name) }
func (d *device) address() string         { return "unix:path=" + d.path("bus") }

func (d *device) write(name, content string) {
	rigtest.Must(d.t, os.WriteFile(d.path(name), []byte(content), 0o644))
	rigtest.Must(d.t, os.Chmod(d.path(name), 0o644))
}

func (d *device) command(user *syscall.Credential, argv ...string) *exec.Cmd {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.SysProcAttr = d.dir, &syscall.SysProcAttr{Credential: user}
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "PAWL_CONFIG=" + d.path("config.toml"), "DBUS_SYSTEM_BUS_ADDRESS=" + d.address()}
	return command
}

func (d *device) must(user *syscall.Credential, argv ...string) string {
	d.t.Helper()
	output, err := d.command(user, argv...).CombinedOutput()
	if err != nil {
		d.t.Fatalf("%q: %v\n%s", argv, err, output)
	}
	return string(output)
}

func (d *device) refused(user *syscall.Credential, with string, argv ...string) {
	d.t.Helper()
	if output, err := d.command(user, argv...).CombinedOutput(); err == nil || !strings.Contains(string(output), with) {
		d.t.Errorf("%q is not refused with %q: %v\n%s", argv, with, err, output)
	}
}

// start runs a program until the test ends, with its output in the file log.
func (d *device) start(user *syscall.Credential, log string, argv ...string) *exec.Cmd {
	output, err := os.Create(d.path(log))
	rigtest.Must(d.t, err)
	defer output.Close()
	command := d.command(user, argv...)
	command.Stdout, command.Stderr = output, output
	rigtest.Must(d.t, command.Start())
	d.t.Cleanup(func() {
		if stop(command); d.t.Failed() {
			d.t.Logf("%s:\n%s", log, d.read(log))
		}
	})
	return command
}

func stop(command *exec.Cmd) {
	_ = command.Process.Kill() // It may have ended before.
	_ = command.Wait()
}

func (d *device) read(name string) string {
	content, err := os.ReadFile(d.path(name))
	rigtest.Must(d.t, err)
	return string(content)
}

func (d *device) await(log, text string, times int) {
	d.t.Helper()
	rigtest.Eventually(d.t, fmt.Sprintf("%q in %s", text, log), func() bool { return strings.Count(d.read(log), text) >= times })
}

// startBus takes only the rules from the system's bus, and gives the daemon users and groups of its own.
func (d *device) startBus() *exec.Cmd {
	system, err := os.ReadFile("/usr/share/dbus-1/system.conf")
	rigtest.Must(d.t, err)
	rules := regexp.MustCompile(`(?s)<policy .*?</policy>`).FindAllString(string(system), -1)
	d.write("bus.conf", fmt.Sprintf("<busconfig><listen>%s</listen><auth>EXTERNAL</auth>%s<includedir>system.d</includedir></busconfig>", d.address(), strings.Join(rules, "")))
	d.write("passwd", "root:x:0:0::/:\nmember:x:4001:4001::/:\noutsider:x:4002:4002::/:\n")
	d.write("group", fmt.Sprintf("root:x:0:\npawl:x:%d:member\n", pawlGroup))
	daemon := d.start(root, "bus.log", "unshare", "--mount", "sh", "-c",
		"mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec dbus-daemon --nofork --nosyslog --print-address --config-file=$PWD/bus.conf")
	d.await("bus.log", "guid=", 1)
	return daemon
}

func (d *device) installPolicy() {
	policy, err := os.ReadFile(shippedPolicy)
	rigtest.Must(d.t, err)
	d.write("system.d/org.pawl.Agent1.conf", string(policy))
}

const reachable = "applications can reach the agent"

func runningDevice(t *testing.T) *device {
	d := newDevice(t)
	d.installPolicy()
	d.startBus()
	d.agent = d.start(root, "agent.log", "./pawl", "agent")
	d.await("agent.log", reachable, 1)
	return d
}

// submit gives the device an intent whose bundle is nowhere.
func (d *device) submit(generation statement.Generation) {
	intent, err := statement.Sign(statement.Intent{
		Domain: d.signer.Trust.Domain, Generation: generation, Scope: statement.Scope{Devices: []statement.DeviceID{"gw-1"}}, Action: statement.Install,
		Artifact: statement.Artifact{SHA256: digest.Of(nil), Size: 1000},
	}, d.signer.Signing)
	rigtest.Must(d.t, err)
	d.write("intent.jws", intent.Compact)
	d.must(root, "./pawl", "submit", "intent.jws")
}

func call(method string, args ...string) []string {
	return append([]string{"gdbus", "call", "--system", "--dest", bus.Name, "--object-path", bus.Path, "--method", method}, args...)
}

const properties = "org.freedesktop.DBus.Properties."

func TestOnlyTheGroupSeesAndAnswers(t *testing.T) {
	t.Parallel()
	d := runningDevice(t)
	monitor := []string{"gdbus", "monitor", "--system", "--dest", bus.Name}
	d.start(member, "member.log", monitor...)
	d.start(outsider, "outsider.log", monitor...)
	d.await("member.log", "is owned by", 1)
	d.await("outsider.log", "is owned by", 1)
	// gdbus subscribes only after it has said that, so it may miss the first changes.
	generation := statement.Generation(0)
	rigtest.Eventually(t, "a signal", func() bool {
		generation++
		d.submit(generation)
		return strings.Contains(d.read("member.log"), "'Generation'")
	})
	shown := fmt.Sprint(generation)

	for _, argv := range [][]string{
		call(bus.Name+".Approve", "uint64 "+shown), call(bus.Name + ".Confirm"), call(bus.Name + ".CheckIn"), call(properties+"GetAll", bus.Name),
	} {
		d.refused(outsider, "AccessDenied", argv...)
	}
	if status := d.must(root, "./pawl", "status", "--json"); strings.Contains(status, `"approved"`) {
		t.Fatalf("the outsider has approved:\n%s", status)
	}
	if answer := d.must(member, call(bus.Name+".Approve", shown)...); !strings.Contains(answer, "approved by an application of user 4001") {
		t.Errorf("the member is told: %s", answer)
	}
	d.await("member.log", "'Approved': <true>", 1)
	d.refused(member, bus.Name+".Error.InstallerUnreachable", call(bus.Name+".Confirm")...)
	d.refused(member, "Access denied", "busctl", "call", "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "RequestName", "su", bus.Name, "2")

	// The bus keeps the order, so the outsider has heard all that it ever will of this agent.
	stop(d.agent)
	d.await("outsider.log", "does not have an owner", 1)
	if heard := d.read("outsider.log"); strings.Contains(heard, "PropertiesChanged") {
		t.Errorf("the outsider hears:\n%s", heard)
	}
}

func TestTheAgentComesBackToTheBus(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	agent := d.start(root, "agent.log", "./pawl", "agent")
	d.await("agent.log", "the system bus cannot be reached", 1)
	d.submit(1)
	d.must(root, "./pawl", "approve")

	daemon := d.startBus()
	d.await("agent.log", "the system bus refuses the name", 1)
	d.refused(root, "it does not have the name "+bus.Name, "./pawl", "doctor")
	d.installPolicy()
	rigtest.Must(t, daemon.Process.Signal(syscall.SIGHUP))
	d.await("agent.log", reachable, 1)

	stop(daemon)
	d.submit(2)
	daemon = d.startBus()
	d.await("agent.log", reachable, 2)
	if got := d.must(member, "busctl", "get-property", bus.Name, bus.Path, bus.Name, "Generation", "Approved"); got != "t 2\nb false\n" {
		t.Errorf("after a restart of the bus: %s", got)
	}

	// Nor does a bus that hangs keep the agent from ending.
	rigtest.Must(t, daemon.Process.Signal(syscall.SIGSTOP))
	d.submit(3)
	rigtest.Must(t, agent.Process.Signal(syscall.SIGTERM))
	rigtest.Must(t, agent.Wait())
}

func TestTheAgentWaitsForATakenName(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	d.installPolicy()
	d.startBus()
	other, err := dbus.Connect(d.address())
	rigtest.Must(t, err)
	_, err = other.RequestName(bus.Name, 0)
	rigtest.Must(t, err)
	d.start(root, "agent.log", "./pawl", "agent")
	d.await("agent.log", "another process has the name", 1)
	rigtest.Must(t, other.Close())
	d.await("agent.log", reachable, 1)
}

func TestIntrospectionTellsWhatThereIs(t *testing.T) {
	t.Parallel()
	d := runningDevice(t)
	if tree := d.must(member, "busctl", "tree", "--list", bus.Name); tree != "/\n/org\n/org/pawl\n"+bus.Path+"\n" {
		t.Errorf("the tree is:\n%s", tree)
	}
	d.must(member, "busctl", "introspect", bus.Name, bus.Path)
	d.must(member, "gdbus", "introspect", "--system", "--dest", bus.Name, "--object-path", "/", "--recurse")

	conn, err := dbus.Connect(d.address())
	rigtest.Must(t, err)
	defer conn.Close()
	var (
		document string
		node     introspect.Node
		values   map[string]dbus.Variant
	)
	agent := conn.Object(bus.Name, bus.Path)
	rigtest.Must(t, agent.Call("Introspect", 0).Store(&document))
	rigtest.Must(t, xml.Unmarshal([]byte(document), &node))
	rigtest.Must(t, agent.Call(properties+"GetAll", 0, bus.Name).Store(&values))
	described := node.Interfaces[slices.IndexFunc(node.Interfaces, func(i introspect.Interface) bool { return i.Name == bus.Name })]
	manual, err := os.ReadFile("../../../docs/application.md")
	rigtest.Must(t, err)
	for _, property := range described.Properties {
		if got := values[property.Name].Signature().String(); got != property.Type || !strings.Contains(string(manual), "`"+property.Name+"`") {
			t.Errorf("%s has the type %q and not %q, or is not in the manual", property.Name, got, property.Type)
		}
	}
	if len(values) != len(described.Properties) {
		t.Errorf("%d properties are described, of %v", len(described.Properties), values)
	}

	d.refused(member, "Error.PropertyReadOnly", call(properties+"Set", bus.Name, "Approved", "<true>")...)
	d.refused(member, "Error.UnknownProperty", call(properties+"Get", bus.Name, "Colour")...)
	d.refused(member, "Error.UnknownInterface", call(properties+"GetAll", "org.example.Other")...)
	d.refused(member, "Error.UnknownMethod", call(bus.Name+".Reboot")...)
	d.refused(member, `takes arguments of the types "t", not "s"`, "busctl", "call", bus.Name, bus.Path, bus.Name, "Approve", "s", "1")
	d.refused(member, "the agent's object is", "busctl", "call", bus.Name, "/", bus.Name, "Confirm")
	d.refused(member, "Error.NotApplicable", call(bus.Name+".Approve", "18446744073709551615")...)
}

func TestCommandsSayThatTheyNeedRoot(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	d.submit(1)
	rigtest.Must(t, os.Chmod(d.path("acme"), 0o755))
	d.write("serial", "gw-1")
	d.write("config.toml", d.read("config.toml")+"device_id_file = 'serial'\n[fleet]\nurl = 'http://127.0.0.1:1'\n")
	// Each of these stands in the way before the one before it does.
	for _, private := range []string{"state", "serial", "config.toml"} {
		rigtest.Must(t, os.Chmod(d.path(private), 0o700))
		for _, command := range []string{
			"status", "status --json", "status --watch", "log", "doctor", "approve", "retry", "confirm", "check-in", "submit intent.jws",
			"init --device gw-1", "effect list", "hold lift --reason test", "stage run --reason test", "recover campaign --mark 1",
		} {
			output, err := d.command(outsider, strings.Fields("./pawl "+command)...).CombinedOutput()
			if said := string(output); err == nil || !strings.Contains(said, "needs root") || strings.Contains(said, "free space") {
				t.Errorf("without access to %s, pawl %s ends with %v:\n%s", private, command, err, output)
			}
		}
	}
}
