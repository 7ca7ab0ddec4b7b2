package hawkbit_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// withAgent follows the version in an image that has the agent in place of the client.
const withAgent = " with the agent"

// baseConfig keeps Pawl inside the board's directory.
const baseConfig = `allow_volatile_state = true
trust_file = "../fleet/trust.json"
boot_id_file = "boot_id"
system_conf = "system.conf"
effects_file = "stages.toml"
reboot_command = ["touch", %q]
health_interval = "200ms"
`

// board is a device. What its image would hold is written at each boot, from the manual's examples.
type board struct {
	link
	site *site
	id   string
	rig  *rig.Board
	hold *rig.Hold

	swupdate, certified, started bool
	clientLines, agentLines      string
	// sick is the version that fails its health check.
	sick string
	// deadline is the agent's link_deadline.
	deadline string
}

func (s *site) board(id string) *board {
	found, _ := s.boards.Load(id)
	b, _ := found.(*board)
	return b
}

func (s *site) mustHave(id string) *board {
	script.Assert(s.ts, false, s.board(id) != nil, "there is no board %s", id)
	return s.board(id)
}

func (s *site) addBoard(args []string) {
	b, flags := &board{site: s, id: args[0]}, flag.NewFlagSet("board", flag.ContinueOnError)
	own, serial := flags.Bool("own", false, ""), flags.String("serial", b.id, "")
	flags.BoolVar(&b.swupdate, "swupdate", false, "")
	flags.StringVar(&b.clientLines, "client", "", "")
	flags.StringVar(&b.agentLines, "agent", "", "")
	flags.BoolVar(&b.certified, "certified", false, "")
	flags.StringVar(&b.sick, "sick", "", "")
	flags.StringVar(&b.deadline, "deadline", "30m", "")
	s.ts.Check(flags.Parse(args[1:]))
	switch {
	case b.certified:
		b.clientLines += fmt.Sprintf("\nssl_verify = false\nssl_cert = %s\nssl_key = %s", s.ts.MkAbs("cert.pem"), s.ts.MkAbs("key.pem"))
	case *own:
		b.clientLines += "\nauth_token = secret-of-" + b.id
	default:
		b.clientLines += "\ngateway_token = " + gatewaySecret
	}

	dir := s.ts.MkAbs(b.id)
	s.ts.Check(os.MkdirAll(dir+"/data", 0o755))
	t, _ := s.env.T().(testing.TB) // That is what testscript.Run passes.
	b.rig = rigtest.NewBoard(t, rig.Options{
		// The RAUC of another Debian suite runs through a script, which other users may not reach.
		Dir: dir, SystemConf: "[streaming]\nsandbox-user=root\n",
		Env: []string{"DATA=" + dir + "/data", "PAWL_CONFIG=" + dir + "/config.toml", "PAWL_STATE_DIR=", "RAUC_TEST_NBD_SERVER=" + rig.Program()},
	})
	b.write("serial-number", *serial)
	b.write("stages.toml", "effect = []")
	b.write("output.log", "")
	b.writeImage()
	s.boards.Store(b.id, b)
	s.ts.Defer(func() {
		b.rig.Close()
		b.mend(nil)
	})
	output := func() string { content, _ := os.ReadFile(dir + "/output.log"); return string(content) }
	s.ts.Defer(func() { s.ts.Logf("%s has printed:\n%s", b.id, output()) })
}

func (b *board) write(name, content string) {
	b.site.ts.Check(os.WriteFile(b.rig.Path(name), []byte(content+"\n"), 0o644))
}

func (b *board) image() (version string, hasAgent bool) {
	content, err := b.rig.SlotContent(b.rig.Booted())
	b.site.ts.Check(err)
	return strings.CutSuffix(strings.Replace(content, "factory", "1.0", 1), withAgent)
}

func (b *board) writeImage() {
	s, config := b.site, fmt.Sprintf(baseConfig, b.rig.RebootCommand()[1])
	version, hasAgent := b.image()
	front, tlsFiles := s.front, ""
	if b.certified {
		front, tlsFiles = s.secure, `ca_file = "ca.pem"`+"\n"+`cert_file = "../cert.pem"`+"\n"+`key_file = "../key.pem"`
		b.write("ca.pem", asPEM(front.Certificate()))
	}
	local := strings.NewReplacer(
		"https://fleet.example.com", front.URL, "fleet.example.com", front.Listener.Addr().String(), "ssl = true", fmt.Sprint("ssl = ", b.certified),
		"/data/", b.rig.Path("data")+"/",
		"gw-1", b.id, "version = 1.0", "version = "+version, "acme-gateway", rig.Compatible,
		"auth_token = …", "retry_wait = 1\nlog_level = debug\n"+b.clientLines,
	)
	b.write("data/hawkbit.conf", local.Replace(s.blocks("Change the URL", "ini")))
	if !hasAgent {
		b.write("config.toml", config+"state_dir = \"data/pawl\"\ndevice_id_file = \"serial-number\"")
		return
	}
	agent := local.Replace(s.blocks("Bring the agent", "toml"))
	if b.agentLines != "" {
		agent = "device_id_file = \"serial-number\"\n" + regexp.MustCompile(`hawkbit_config.*`).ReplaceAllString(agent, b.agentLines)
	}
	if version == b.sick {
		config += "health_command = [\"false\"]\n"
	}
	b.write("config.toml", config+fmt.Sprintf("link_deadline = %q\n", b.deadline)+agent+tlsFiles)
}

func (b *board) reboot([]string) {
	// A new board is up already, and a reboot would drop its holds.
	if b.started {
		b.site.ts.Check(b.rig.Reboot())
	}
	b.startImage()
}

func (b *board) fallBack([]string) {
	b.site.ts.Check(b.rig.FallBack())
	b.startImage()
}

func (b *board) startImage() {
	s := b.site
	b.started = true
	b.writeImage()
	var command *exec.Cmd
	switch version, hasAgent := b.image(); {
	case hasAgent:
		command = exec.Command(s.programs+"/pawl", "agent")
	case b.swupdate:
		command = b.swupdateCommand(version)
	default:
		b.run([]string{"rauc", "status", "mark-good"})
		command = exec.Command(s.clients+"/rauc-hawkbit-updater", "--config-file", b.rig.Path("data/hawkbit.conf"))
	}
	output, err := os.OpenFile(b.rig.Path("output.log"), os.O_WRONLY|os.O_APPEND, 0)
	s.ts.Check(err)
	defer output.Close()
	command.Stdout, command.Stderr = output, output
	_, err = b.rig.Start(command)
	s.ts.Check(err)
}

// swupdateCommand lets SWUpdate install nothing. Only one board may run it, since its processes talk over abstract sockets.
func (b *board) swupdateCommand(version string) *exec.Cmd {
	b.write("swupdate.cfg", fmt.Sprintf("globals: {};\nidentify: ({name = \"version\"; value = %q;}, {name = \"HW Revision\"; value = \"b\";});", version))
	command := exec.Command(b.site.clients+"/swupdate", "--dry-run", "--verbose", "--bootloader", "none", "--hwrevision", "board:1",
		"--file", b.rig.Path("swupdate.cfg"), "--digest-provider", "opensslCMS", "--key", b.rig.Path("keyring.pem"),
		"--suricatta", fmt.Sprintf("--server hawkbit --tenant DEFAULT --url %s --id %s --targettoken secret-of-%[2]s --polldelay 1 --retry 1 --retrywait 1", b.site.front.URL, b.id))
	b.run([]string{"mkdir", "/run/swupdate"})
	command.Env = []string{"TMPDIR=/run"}
	return command
}

func (b *board) killRAUC([]string)  { b.rig.KillService() }
func (b *board) stallRAUC([]string) { b.site.ts.Check(b.rig.StallService()) }

// run leaves the output, and any exit code but 0, in the scenario's stdout.
func (b *board) run(args []string) {
	ts := b.site.ts
	command := exec.Command(cmp.Or(map[string]string{"pawl": b.site.programs + "/pawl", "rauc": rig.Program()}[args[0]], args[0]), args[1:]...)
	var output strings.Builder
	command.Dir, command.Stdout, command.Stderr = b.rig.Path(""), &output, &output
	process, err := b.rig.Start(command)
	ts.Check(err)
	if err := process.Wait(); err != nil {
		fmt.Fprintln(&output, err)
	}
	fmt.Fprint(ts.Stdout(), output.String())
}

func (b *board) stopAt(args []string) {
	hold, err := b.rig.HoldAt(rig.Point(args[0]))
	b.site.ts.Check(err)
	b.hold = hold
}

func (b *board) reached([]string)     { b.site.ts.Check(b.hold.Wait()) }
func (b *board) goOn([]string)        { b.site.ts.Check(b.hold.Release()) }
func (b *board) failAt(args []string) { b.site.ts.Check(b.rig.FailAt(rig.Point(args[0]))) }

func (b *board) awaitOutput(args []string) {
	ts, pattern := b.site.ts, regexp.MustCompile(args[0])
	script.Assert(ts, false, rigtest.Await(func() bool { return pattern.MatchString(ts.ReadFile(b.rig.Path("output.log"))) }), "%s has not printed that", b.id)
}

func (b *board) checkInstalls(args []string) {
	script.Assert(b.site.ts, false, strconv.Itoa(b.rig.InstallsStarted()) == args[0], "the RAUC of %s began %d installs", b.id, b.rig.InstallsStarted())
}

func (b *board) checkVersion(args []string) {
	version, _ := b.image()
	script.Assert(b.site.ts, false, version == args[0], "%s runs %s", b.id, version)
}
