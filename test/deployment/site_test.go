package deployment_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pawl/internal/demo/board"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// The manual's section, and the URL of its example.
const (
	page, section = "fleet.md", "Two replicas behind nginx"
	exampleURL    = "https://fleet.example.com"
)

var listenFlag = regexp.MustCompile(`--listen (\S+)`)

// site is the servers, with the operator's files.
type site struct {
	*testing.T
	lab        board.Lab
	program    string
	nginx      *nginx
	replicas   []replica
	bundleHost *bundleHost
	targets    *targets
	adminToken string
}

type replica struct {
	process *exec.Cmd
	// address is where it listens, and exampleAddress where the manual has it listen.
	address, exampleAddress string
}

func newSite(t *testing.T) *site {
	rigtest.Require(t)
	runtime.LockOSThread() // Pdeathsig fires when the starting thread ends.
	s := &site{
		T: t, lab: board.Lab{Dir: t.TempDir(), Pawl: rigtest.Pawl(t), Real: true}, program: rigtest.Program(t, "pawl/cmd/pawl-fleet"),
		nginx: newNginx(t), bundleHost: newBundleHost(t), targets: newTargets(t),
	}
	database := fleettest.Postgres(t)
	for line := range strings.Lines(fleettest.Get(script.Blocks(page, section, "sh"))(t)) {
		s.startReplica(line, database)
	}
	if len(s.replicas) != 2 {
		t.Fatalf("the manual starts %d replicas", len(s.replicas))
	}
	s.nginx.start(s.replicas, s.bundleHost.url)
	s.follow("Adding devices")
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.lab.Dir, name) }

// startReplica runs a command line of the manual, on a free port.
func (s *site) startReplica(line, database string) {
	example := listenFlag.FindStringSubmatch(line)[1]
	words := strings.Fields(strings.NewReplacer(example, "127.0.0.1:0", exampleURL, s.nginx.fleet.url).Replace(line))
	serve := exec.Command(s.program, append(words[1:], "--json")...)
	serve.Dir, serve.Env, serve.Stderr = s.lab.Dir, []string{"PAWL_FLEET_DATABASE=" + database}, s.Output()
	serve.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := fleettest.Get(fleettest.Serve(serve))(s)
	s.Cleanup(func() { kill(serve) })
	if founded := started.Founded.AdminToken != ""; founded != (len(s.replicas) == 0) {
		s.Fatalf("replica %d made the first start: %v", len(s.replicas)+1, founded)
	} else if founded {
		s.adminToken = started.Founded.AdminToken
	}
	s.replicas = append(s.replicas, replica{serve, started.Listen, example})
}

// killReplica gives the replica at an address no time to finish anything, and returns the other.
func (s *site) killReplica(address string) (survivor replica) {
	index := slices.IndexFunc(s.replicas, func(each replica) bool { return each.address == address })
	if index < 0 {
		s.Fatalf("no replica listens at %q", address)
	}
	kill(s.replicas[index].process)
	return s.replicas[1-index]
}

func kill(command *exec.Cmd) {
	_, _ = command.Process.Kill(), command.Wait() // It may have ended.
}

// follow runs the commands of a section of the manual, as the operator and through nginx.
func (s *site) follow(heading string) {
	shell := exec.Command("sh", "-ec", fleettest.Get(script.Blocks(page, heading, "sh"))(s))
	shell.Dir, shell.Env = s.lab.Dir, []string{
		"PATH=" + filepath.Dir(s.program) + ":" + os.Getenv("PATH"),
		"PAWL_FLEET_URL=" + s.nginx.fleet.url, "PAWL_FLEET_TOKEN=" + s.adminToken, "PAWL_FLEET_CA_FILE=" + s.nginx.fleet.certificateFile,
	}
	if output, err := shell.CombinedOutput(); err != nil {
		s.Fatalf("%s: %v\n%s", heading, err, output)
	}
}

func (s *site) enrolmentToken() string {
	return strings.TrimSpace(read(s.T, s.path("enrolment-token")))
}

// build makes a release with one effect, and so many bytes of padding.
func (s *site) build(version string, padding int) board.Bundle {
	files := map[string]string{"effects.toml": s.targets.plan(version), "filler": strings.Repeat("-", padding)}
	return fleettest.Get(s.lab.Build(version+".raucb", board.Release{Version: version, Hook: board.PawlHook, Files: files}))(s)
}
