package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pawl/internal/demo/board"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

const shellHook = `[ -e "$DATA/calibrated" ] && exit
./valve calibrate && touch "$DATA/calibrated"
`

const plan = `[[effect]]
name = "calibrate-valve"
class = "external"
once_per = "device"
on = "post-install"
run = ["./valve", "calibrate"]
query = ["./valve", "calibrated"]
`

// valve stands for hardware that keeps its own count, whatever a hook believes.
// While the file "slow" exists, it does its work and keeps its caller waiting.
const valve = `#!/bin/sh
cd "$DATA" || exit
case $1 in
calibrate)
	echo calibrated >>valve
	while [ -e slow ]; do exec >/dev/null 2>&1; sleep 0.05; done ;;
calibrated)
	[ -s valve ] || exit 75 ;;
esac
echo "calibration 1 stored"
`

// waitTimeout bounds every wait. It is long because a machine may be busy.
const waitTimeout = 2 * time.Minute

// gateway is a board with a valve, and the releases that were built for it.
type gateway struct {
	*board.Board
	older, newer board.Bundle
}

// newGateway builds release 2.0 with the hook, and 1.9 with none.
func newGateway(lab board.Lab, options board.Options, prefix, hook string) (g gateway, err error) {
	files := map[string]string{"valve": valve, "effects.toml": plan}
	if g.older, err = lab.Build(prefix+"1.9.raucb", board.Release{Version: "1.9"}); err != nil {
		return g, err
	}
	if g.newer, err = lab.Build(prefix+"2.0.raucb", board.Release{Version: "2.0", Hook: hook, Files: files}); err != nil {
		return g, err
	}
	g.Board, err = lab.NewBoard(options)
	return g, err
}

// calibrations is the valve's own count.
func (g gateway) calibrations() int {
	record, _ := os.ReadFile(g.Path("data/valve")) // No file is a count of zero.
	return strings.Count(string(record), "\n")
}

func (g gateway) state() (gatewayState, error) {
	running, err := g.Running()
	return gatewayState{Calibrations: g.calibrations(), Running: running, Installs: g.InstallsStarted()}, err
}

// rebootAndConfirm waits until the agent has looked at the new boot and confirmed it.
func (g gateway) rebootAndConfirm(ctx context.Context) error {
	g.PowerCut()
	before, err := g.Status(ctx)
	if err := errors.Join(err, g.Reboot()); err != nil {
		return err
	}
	return await(ctx, "the agent to confirm the boot", func() (bool, error) {
		now, err := g.Status(ctx)
		return now.Campaign.Sequence > before.Campaign.Sequence && now.Observed.Health == protocol.HealthPassed, err
	})
}

// cutPowerInHook starts an install, and cuts the power when the valve has done
// its work and has not yet said so.
func (g gateway) cutPowerInHook(ctx context.Context, startInstall func() error) error {
	slow := g.Path("data/slow")
	if err := os.WriteFile(slow, nil, 0o644); err != nil {
		return err
	}
	err := startInstall()
	if err == nil {
		err = await(ctx, "the valve", func() (bool, error) { return g.calibrations() > 0, nil })
	}
	g.PowerCut()
	if err := errors.Join(err, os.Remove(slow)); err != nil {
		return err
	}
	return g.Reboot()
}

// signCampaigns writes the intent of each generation N to N.jws.
func signCampaigns(dir string, signer authority.Authority, campaigns map[statement.Generation]board.Bundle) error {
	for generation, bundle := range campaigns {
		signed, err := statement.Sign(statement.Intent{
			Domain: signer.Trust.Domain, Generation: generation, Scope: statement.Scope{All: true},
			Action: statement.Install, Artifact: bundle.Artifact,
		}, signer.Signing)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%d.jws", generation)), []byte(signed.Compact), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// await polls until done says yes or fails.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for board.Pause(ctx, 25*time.Millisecond) {
		if finished, err := done(); finished || err != nil {
			return err
		}
	}
	return fmt.Errorf("waited in vain for %s", what)
}
