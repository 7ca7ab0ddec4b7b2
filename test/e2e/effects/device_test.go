// Package effects_test installs bundles whose hook is Pawl with a real RAUC, as
// a product that keeps its own updater would. Each test is judged by what the
// effects' target counted. The agent's part is in ../campaigns.
package effects_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/device/effect"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// The places where testdata/target can be held or failed.
const (
	beforeAct rig.Point = "before-act"
	afterAct  rig.Point = "after-act"
)

// device is a board with Pawl's config and a counting target.
type device struct {
	*rig.Board
	t *testing.T
}

// newDevice also makes the test a parallel one. The device has no state yet.
func newDevice(t *testing.T, options rig.Options) device {
	t.Helper()
	t.Parallel()
	d := &device{t: t}
	service := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.serve(w, r) }))
	t.Cleanup(service.Close)
	options.Dir = t.TempDir()
	_, port, _ := strings.Cut(service.Listener.Addr().String(), ":")
	options.Env = append(options.Env, "BOARD="+options.Dir, "PAWL_CONFIG="+filepath.Join(options.Dir, "pawl.toml"), "PAWL_PORT="+port)
	d.Board = rigtest.NewBoard(t, options)
	service.Start()
	d.configure("allow_volatile_state = true\nstate_dir = 'state'")
	return *d
}

func provisioned(t *testing.T, options rig.Options) device {
	t.Helper()
	d := newDevice(t, options)
	d.pawl("init", "--device", "gw-1")
	return d
}

func (d device) configure(lines string) {
	d.write("pawl.toml", fmt.Sprintf("%s\nboot_id_file = 'boot_id'\nsystem_conf = 'system.conf'\nreboot_command = ['false']\n", lines))
}

// serve is the target as an HTTP service, at /act/NAME, /act-once/NAME and /query/NAME/KEY.
func (d device) serve(w http.ResponseWriter, r *http.Request) {
	path := append(strings.Split(r.URL.Path[1:], "/"), strings.Trim(r.Header.Get("Idempotency-Key"), `"`))
	target := exec.Command("testdata/target", path[0], path[1])
	target.Env = append(d.Env(), "PAWL_EFFECT_KEY="+path[2])
	receipt, _ := target.Output() // The exit code tells.
	switch target.ProcessState.ExitCode() {
	case 0:
		_, _ = w.Write(receipt)
	case 75:
		http.NotFound(w, r)
	default:
		panic(http.ErrAbortHandler)
	}
}

func (d device) write(name, content string) {
	d.t.Helper()
	rigtest.Must(d.t, os.MkdirAll(filepath.Dir(d.Path(name)), 0o755))
	rigtest.Must(d.t, os.WriteFile(d.Path(name), []byte(content), 0o600))
}

// read reads one of the board's files, which is empty if it is missing.
func (d device) read(name string) string {
	d.t.Helper()
	content, err := os.ReadFile(d.Path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		rigtest.Must(d.t, err)
	}
	return string(content)
}

func (d device) tryPawl(args ...string) ([]byte, error) {
	command := exec.Command(rigtest.Pawl(d.t), append(args, "--json")...)
	command.Env = d.Env()
	return command.Output()
}

func (d device) pawl(args ...string) []byte {
	d.t.Helper()
	output, err := d.tryPawl(args...)
	if err != nil {
		d.t.Fatalf("pawl %s: %v: %s", args, err, output)
	}
	return output
}

func (d device) installs(bundle string) {
	d.t.Helper()
	rigtest.Must(d.t, d.InstallByHand(bundle))
}

// refuses checks that an install fails, and that RAUC's client is told this.
func (d device) refuses(bundle, told string) {
	d.t.Helper()
	if err := d.InstallByHand(bundle); err == nil || !strings.Contains(err.Error(), told) {
		d.t.Fatalf("the install returned %v, want a failure with %q", err, told)
	}
}

// begin starts an install, and returns what waits for its end.
func (d device) begin(bundle string) (wait func() error) {
	ended := make(chan error, 1)
	go func() { ended <- d.InstallByHand(bundle) }()
	return func() error { return <-ended }
}

func (d device) acted(name string, want int) {
	d.t.Helper()
	if acts := d.read("acts"); strings.Count("\n"+acts, "\n"+name+" ") != want {
		d.t.Fatalf("want %d acts of %s; the target counted:\n%s", want, name, acts)
	}
}

type listed struct {
	Name    string       `json:"name"`
	State   effect.State `json:"state"`
	Owed    bool         `json:"owed"`
	Receipt string       `json:"receipt"`
}

func (d device) lists(want listed) {
	d.t.Helper()
	var got listed
	if rigtest.Must(d.t, json.Unmarshal(d.pawl("effect", "show", want.Name), &got)); got != want {
		d.t.Fatalf("the ledger has %+v, want %+v", got, want)
	}
}

func done(name string) listed {
	return listed{Name: name, State: effect.Done, Receipt: "receipt of " + name}
}
func owed(name string) listed { return listed{Name: name, State: effect.Planned, Owed: true} }

func (d device) logged(code string) bool {
	return strings.Contains(string(d.pawl("log")), `"code": "`+code+`"`)
}

// contracts are the ways in which a plan can reach the target, for an effect NAME.
var contracts = map[string]string{
	"hold":       "run = ['./target', 'act', 'NAME']\non_unknown = 'hold'",
	"query":      "run = ['./target', 'act', 'NAME']\nquery = ['./target', 'query', 'NAME']",
	"http-keyed": "http.url = 'http://127.0.0.1:${PAWL_PORT}/act-once/NAME'\nkeyed = true\nkey_lifetime = 'forever'",
	"http-query": "http.url = 'http://127.0.0.1:${PAWL_PORT}/act/NAME'\nsettle = '10ms'\n" +
		"http.query_url = 'http://127.0.0.1:${PAWL_PORT}/query/NAME/${PAWL_EFFECT_KEY}'",
}

// entry spells an irreversible effect of the rootfs's post-install hook.
func entry(name, contract, oncePer string) string {
	return fmt.Sprintf("[[effect]]\nname = %q\nclass = 'external'\non = 'post-install'\nslot_class = 'rootfs'\nonce_per = %q\n%s\n",
		name, oncePer, strings.ReplaceAll(contracts[contract], "NAME", name))
}

// describe describes a bundle with this plan, whose hook notes its calls.
func describe(t *testing.T, plan string) rig.Bundle {
	t.Helper()
	target, err := os.ReadFile("testdata/target")
	rigtest.Must(t, err)
	return rig.Bundle{
		Version: "2.0", InstallCheck: true, Gated: true,
		Hook:  fmt.Appendf(nil, "#!/bin/sh\necho \"$1 $RAUC_SLOT_CLASS\" >>\"$BOARD/calls\"\nexec %s hook \"$1\"\n", rigtest.Pawl(t)),
		Files: map[string]string{"effects.toml": plan, "target": string(target)},
	}
}

func build(t *testing.T, plan string) string {
	t.Helper()
	return rigtest.Build(t, describe(t, plan)).Path
}

func (d device) rootfsHooksCalled() int {
	return strings.Count(d.read("calls"), "slot-post-install rootfs")
}
