//go:build dist

package image_test

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

var (
	emulators = map[string]string{"amd64": "/usr/bin/qemu-x86_64-static", "arm64": "/usr/bin/qemu-aarch64-static"}
	listening = regexp.MustCompile(`(?:listening on |"listen": ?")([\d.:]+)[)"]`)
)

// unpacked is one machine's image, as umoci has prepared it for a runtime.
type unpacked struct{ dir, arch string }

// unpack has skopeo pick a machine's image from the archive, and umoci unpack it. Both check each digest.
func unpack(t *testing.T, arch string) unpacked {
	need(t, "skopeo", "umoci", "runc")
	if os.Geteuid() != 0 {
		rigtest.Unavailable(t, "runc needs root")
	}
	dir := t.TempDir()
	run(t, dir, "skopeo", "--override-arch", arch, "copy", "oci-archive:"+archive+":"+tag, "oci:layout:one")
	run(t, dir, "umoci", "unpack", "--image", "layout:one", "bundle")
	return unpacked{filepath.Join(dir, "bundle"), arch}
}

func (u unpacked) path(name string) string { return filepath.Join(u.dir, "rootfs", name) }

// options are what a user gives a container engine.
type options struct {
	args, env []string
	// volumes and readOnly map paths in the container to this machine's.
	volumes, readOnly map[string]string
}

type container struct {
	*testing.T
	dir, id string
	// emulator goes before each command, if the image is another machine's.
	emulator []string
	ended    chan struct{}
	exitCode int
}

// start runs the image's entrypoint as the image's user, on a read-only root and with no
// capability. The container shares this machine's network, and listens on loopback.
func (u unpacked) start(t *testing.T, given options) *container {
	c := &container{T: t, dir: t.TempDir(), id: "pawl-" + rand.Text(), ended: make(chan struct{})}
	var spec map[string]any
	rigtest.Must(t, json.Unmarshal([]byte(read(t, filepath.Join(u.dir, "config.json"))), &spec))
	process, linux := spec["process"].(map[string]any), spec["linux"].(map[string]any)

	// umoci gives each of the image's volumes a tmpfs.
	mounts := slices.DeleteFunc(spec["mounts"].([]any), func(mount any) bool { return mount.(map[string]any)["destination"] == dataDir })
	bind := func(inside, outside, access string) {
		mounts = append(mounts, map[string]any{"destination": inside, "source": outside, "type": "bind", "options": []string{"bind", access}})
	}
	for inside, outside := range given.volumes {
		bind(inside, outside, "rw")
	}
	for inside, outside := range given.readOnly {
		bind(inside, outside, "ro")
	}
	if u.arch != runtime.GOARCH {
		need(t, emulators[u.arch])
		bind("/emulator", emulators[u.arch], "ro")
		c.emulator = []string{"/emulator"}
	}
	spec["mounts"], spec["root"] = mounts, map[string]any{"path": u.path(""), "readonly": true}
	process["args"] = slices.Concat(c.emulator, texts(process["args"]), given.args, []string{"--listen=127.0.0.1:0"})
	process["env"] = append(texts(process["env"]), given.env...)
	process["terminal"], process["capabilities"], process["noNewPrivileges"] = false, map[string]any{}, true
	linux["namespaces"] = slices.DeleteFunc(linux["namespaces"].([]any), func(each any) bool { return each.(map[string]any)["type"] == "network" })
	rigtest.Must(t, os.WriteFile(filepath.Join(c.dir, "config.json"), fleettest.Get(json.Marshal(spec))(t), 0o644))

	log := fleettest.Get(os.Create(filepath.Join(c.dir, "log")))(t)
	defer log.Close()
	runc := exec.Command("runc", "--root=state", "run", "--pid-file=pid", c.id)
	runc.Dir, runc.Stdout, runc.Stderr = c.dir, log, log
	rigtest.Must(t, runc.Start())
	go func() {
		_ = runc.Wait() // The exit code says it all.
		c.exitCode = runc.ProcessState.ExitCode()
		close(c.ended)
	}()
	t.Cleanup(func() {
		if c.signal("KILL"); anyToken.MatchString(c.log()) {
			t.Error("a token is in the log")
		}
		if t.Failed() {
			t.Logf("the container's log:\n%s", c.log())
		}
	})
	return c
}

func texts(list any) (all []string) {
	for _, each := range list.([]any) {
		all = append(all, each.(string))
	}
	return all
}

func (c *container) log() string { return read(c.T, filepath.Join(c.dir, "log")) }

func (c *container) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// address waits until the server listens.
func (c *container) address() string {
	c.Helper()
	rigtest.Eventually(c, "the server to listen", func() bool {
		_, err := os.Stat(filepath.Join(c.dir, "pid")) // runc writes it after the server has started.
		return c.hasEnded() || (err == nil && listening.MatchString(c.log()))
	})
	if c.hasEnded() {
		c.Fatalf("the container has ended with %d", c.exitCode)
	}
	return listening.FindStringSubmatch(c.log())[1]
}

// signal returns the exit code.
func (c *container) signal(name string) int {
	// It fails for a container that is not there yet, or no more.
	send := func() bool { return exec.Command("runc", "--root="+c.dir+"/state", "kill", c.id, name).Run() == nil }
	rigtest.Eventually(c, "the container to take a signal", func() bool { return c.hasEnded() || send() })
	return c.wait()
}

func (c *container) wait() int {
	rigtest.Eventually(c, "the container to end", c.hasEnded)
	return c.exitCode
}

// exec runs one more pawl-fleet in the container.
func (c *container) exec(args ...string) string {
	c.Helper()
	program := []string{"pawl-fleet"}
	if c.emulator != nil {
		program = []string{c.emulator[0], "/usr/bin/pawl-fleet"}
	}
	return run(c.T, c.dir, slices.Concat([]string{"runc", "--root=state", "exec", c.id}, program, args)...)
}

// proc is the server's directory in /proc.
func (c *container) proc() string {
	return "/proc/" + strings.TrimSpace(read(c.T, filepath.Join(c.dir, "pid")))
}

// expectConfined asks the kernel how the server runs.
func (c *container) expectConfined() {
	c.Helper()
	process := c.proc()
	expectIn(c.T, read(c.T, process+"/status"), "Uid:\t65532\t65532\t", "Gid:\t65532\t65532\t", "CapEff:\t0000000000000000")
	if mounts := read(c.T, process+"/mounts"); !regexp.MustCompile(`(?m)^\S+ / \S+ ro\b`).MatchString(mounts) {
		c.Errorf("the root is not read-only:\n%s", mounts)
	}
}
