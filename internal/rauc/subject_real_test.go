package rauc_test

import (
	"errors"
	"os/exec"
	"testing"

	"pawl/internal/rauc"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

type realSubject struct {
	t     *testing.T
	board *rig.Board
}

func newReal(t *testing.T, with setup) realSubject {
	var settings string
	if with.preventLateFallback {
		settings = "prevent-late-fallback=true"
	}
	return realSubject{t, rigtest.NewBoard(t, rig.Options{
		Backend: with.backend, Rescue: with.rescue, SystemConf: settings,
		Variant: with.variant, SkipSame: with.skipSame, NoActivate: with.noActivate,
		PreInstall: writeScript(t, with.preInstall), PostInstall: writeScript(t, with.postInstall),
	})}
}

func (r realSubject) atLeast(minor int) bool { return rig.AtLeast(1, minor) }
func (r realSubject) started() int           { return r.board.InstallsStarted() }
func (r realSubject) failAt(point rig.Point) { rigtest.Must(r.t, r.board.FailAt(point)) }

func (r realSubject) connect(onChange func()) rauc.Installer {
	client := r.board.Client(onChange)
	r.t.Cleanup(client.Close)
	return client
}

func (r realSubject) build(bundle simulated.Bundle) (string, slot.Manifest) {
	same := rig.Bundle{
		Compatible: bundle.Compatible, Version: bundle.Version, Build: bundle.Build, InstallCheck: bundle.InstallCheck,
		Verity: bundle.Verity, Hook: bundle.Files[simulated.HookFile], Gated: true,
	}
	for _, image := range bundle.Images {
		same.Images = append(same.Images, rig.Image{Class: image.Class, Variant: image.Variant, Content: image.Content, Hooks: image.Hooks, Absent: image.Absent})
	}
	built := rigtest.Build(r.t, same)
	return built.Path, built.Manifest
}

func (r realSubject) holdAt(point rig.Point) (wait, release func()) {
	hold := rigtest.HoldAt(r.t, r.board, point)
	return func() { rigtest.Must(r.t, hold.Wait()) }, func() { rigtest.Must(r.t, hold.Release()) }
}

func (r realSubject) startByHand(path string) {
	before := r.started()
	_, err := r.board.Start(exec.Command(rig.Program(), "install", path))
	rigtest.Must(r.t, err)
	rigtest.Eventually(r.t, "the install by hand to start", func() bool { return r.started() > before })
}

func (r realSubject) content(name slot.Name) string {
	content, err := r.board.SlotContent(name)
	rigtest.Must(r.t, err)
	return content
}

func (r realSubject) bootInto(name slot.Name) { rigtest.Must(r.t, r.board.BootInto(name)) }
func (r realSubject) failReads(fail bool)     { rigtest.Must(r.t, r.board.FailReads(fail)) }

func (r realSubject) boot() slot.Name {
	if err := r.board.Reboot(); !errors.Is(err, rig.ErrNothingBoots) {
		rigtest.Must(r.t, err)
		return r.board.Booted()
	}
	return ""
}

func (r realSubject) bootable() []slot.Name {
	loader, err := r.board.Bootloader()
	rigtest.Must(r.t, err)
	return loader.Bootable
}

func (r realSubject) do(what action) {
	b := r.board
	rigtest.Must(r.t, map[action]func() error{
		reboot: b.Reboot, fallBack: b.FallBack, restart: b.RestartService, stall: b.StallService, resume: b.ResumeService,
		emptyStatusFile: b.EmptyStatusFile, kill: func() error { b.KillService(); return nil },
		powerCut: func() error { b.PowerCut(); return nil },
	}[what]())
}
