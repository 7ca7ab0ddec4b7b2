package deployment_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"pawl/internal/demo/board"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

const deviceConfig = `ready_command = ["test", "-s", %q]
ready_interval = "200ms"

[download]
ca_file = %q

[fleet]
url = %q
ca_file = %q
enrolment_token_file = %q
`

// device is a board that reboots when its agent asks.
type device struct {
	*board.Board
	site *site
	id   string
}

// newDevice returns once the fleet has the device's report.
func (s *site) newDevice(id string) *device {
	config := fmt.Sprintf(deviceConfig, s.path(id+".ready"), s.nginx.bundles.certificateFile, s.nginx.fleet.url, s.nginx.fleet.certificateFile, s.path("enrolment-token"))
	d := &device{fleettest.Get(s.lab.NewBoard(board.Options{ID: statement.DeviceID(id), TrustFile: s.path("trust.json"), Config: config}))(s), s, id}
	d.setReady(true)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- d.Run(ctx, 0) }()
	s.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			s.Errorf("%s broke: %v", id, err)
		}
		if d.Close(); s.Failed() {
			s.Logf("the agent of %s:\n%s", id, read(s.T, d.Path("board.log")))
		}
	})
	rigtest.Eventually(s, id+" to enrol", func() bool {
		status, err := d.Status(ctx) // It fails until the agent has made the state.
		return err == nil && status.Observed.Compatible != "" && status.Ledger.ID != ""
	})
	d.checkIn()
	return d
}

func (d *device) setReady(ready bool) {
	rigtest.Must(d.site, os.WriteFile(d.site.path(d.id+".ready"), []byte(map[bool]string{true: "yes"}[ready]), 0o644))
}

// checkIn fails unless the fleet answers at the first try.
func (d *device) checkIn() {
	d.site.Helper()
	fleettest.Get(d.Pawl(d.site.Context(), "check-in"))(d.site)
}

func (d *device) awaitHold(code reason.Code) {
	d.site.Helper()
	rigtest.Eventually(d.site, fmt.Sprint(d.id, " to hold as ", code), func() bool {
		return fleettest.Get(d.Status(d.site.Context()))(d.site).HoldCode == code
	})
}

// expect checks what the booted slot holds, and that RAUC and the target have each seen just these releases.
func (d *device) expect(running string, installed ...string) {
	d.site.Helper()
	inSlot, counted := fleettest.Get(d.Running())(d.site), d.site.targets.counted(d.id)
	if inSlot != running || d.InstallsStarted() != len(installed) || !slices.Equal(counted, installed) {
		d.site.Fatalf("%s runs %s after %d installs, and the target has counted %q; want %s and %q", d.id, inSlot, d.InstallsStarted(), counted, running, installed)
	}
}

func (d *device) secret() string {
	secret, _, _ := strings.Cut(read(d.site.T, d.Path("data/pawl/fleet-credential")), " ")
	return secret
}
