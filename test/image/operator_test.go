//go:build dist

package image_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"pawl/internal/demo/board"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// operator works outside the containers, with the command line.
type operator struct {
	*testing.T
	lab                board.Lab
	url, token, caFile string
}

func newOperator(t *testing.T, url, token string) *operator {
	rigtest.Require(t)
	return &operator{T: t, lab: board.Lab{Dir: t.TempDir(), Pawl: rigtest.Pawl(t), Real: true}, url: url, token: token}
}

func (o *operator) path(name string) string { return filepath.Join(o.lab.Dir, name) }

func (o *operator) command(args ...string) *exec.Cmd {
	command := exec.Command(rigtest.Program(o, "pawl/cmd/pawl-fleet"), args...)
	command.Dir, command.Env = o.lab.Dir, []string{"PAWL_FLEET_URL=" + o.url, "PAWL_FLEET_TOKEN=" + o.token, "PAWL_FLEET_CA_FILE=" + o.caFile}
	return command
}

func (o *operator) fleet(args ...string) string {
	o.Helper()
	command := o.command(args...)
	command.Stderr = o.Output()
	output, err := command.Output()
	if err != nil {
		o.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func (o *operator) upload(version string) {
	o.fleet("bundle", "upload", fleettest.Get(o.lab.Build(version+".raucb", board.Release{Version: version}))(o).Path)
}

// update enrols a new board, and runs a campaign that takes it to an uploaded release.
func (o *operator) update(id statement.DeviceID, version string) {
	o.fleet("trust", "-o", "trust.json")
	rigtest.Must(o, os.WriteFile(o.path("enrolment-token"), []byte(o.fleet("token", "create", "factory", "--role", "enrol")), 0o600))
	config := fmt.Sprintf("[fleet]\nurl = %q\nenrolment_token_file = %q\n", o.url, o.path("enrolment-token"))
	if o.caFile != "" {
		config += fmt.Sprintf("ca_file = %q\n", o.caFile)
	}
	device := fleettest.Get(o.lab.NewBoard(board.Options{ID: id, TrustFile: o.path("trust.json"), Config: config}))(o)
	ctx, stop := context.WithCancel(o.Context())
	ended := make(chan error)
	go func() { ended <- device.Run(ctx, 0) }()
	defer func() {
		stop()
		if err := <-ended; err != nil {
			o.Errorf("%s broke: %v", id, err)
		}
		if device.Close(); o.Failed() {
			o.Logf("the agent of %s:\n%s", id, read(o.T, device.Path("board.log")))
		}
	}()
	rigtest.Eventually(o, "the device to enrol", func() bool {
		if status, err := device.Status(ctx); err != nil || status.Observed.Compatible == "" {
			return false
		}
		_, err := device.Pawl(ctx, "check-in")
		return err == nil
	})

	o.fleet("campaign", "create", "spring", "--bundle", version, "--selector", "all", "--waves", "100")
	o.fleet("campaign", "wait", "spring", "--timeout", "5m")
	if running := fleettest.Get(device.Running())(o); running != version || device.InstallsStarted() != 1 {
		o.Errorf("the device runs %s after %d installs", running, device.InstallsStarted())
	}
}
