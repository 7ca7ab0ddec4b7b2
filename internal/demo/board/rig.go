package board

import (
	"context"
	"os/exec"

	"pawl/test/rig"
)

// onRig is a board with real RAUC. Its agent is a process of its own.
type onRig struct {
	board *Board
	rig   *rig.Board
}

func newRig(b *Board) (onRig, error) {
	made, err := rig.New(rig.Options{Dir: b.dir, Compatible: Compatible, Env: b.variables()})
	return onRig{b, made}, err
}

func (r onRig) startAgent() error {
	agent := exec.Command(r.board.Path("usr/bin/pawl"), "agent")
	agent.Stderr = r.board.log
	_, err := r.rig.Start(agent)
	return err
}

func (r onRig) installByHand(_ context.Context, bundle string) error {
	return r.rig.InstallByHand(bundle)
}

func (r onRig) boot(hangs bool) error {
	if hangs {
		return r.rig.FallBack()
	}
	return r.rig.Reboot()
}

func (r onRig) primaryImage() (string, error) {
	bootloader, err := r.rig.Bootloader()
	if err != nil {
		return "", err
	}
	return r.rig.SlotContent(bootloader.Primary)
}

func (r onRig) bootedImage() (string, error) { return r.rig.SlotContent(r.rig.Booted()) }
func (r onRig) installsStarted() int         { return r.rig.InstallsStarted() }
func (r onRig) env() []string                { return r.rig.Env() }
func (r onRig) powerCut()                    { r.rig.PowerCut() }
func (r onRig) close()                       { r.rig.Close() }
