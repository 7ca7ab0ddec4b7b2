package demo

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/demo/board"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// gatewayState is what a gateway's valve, slots and RAUC say of it. Pawl is not asked.
type gatewayState struct {
	Calibrations int    `json:"calibrations"`
	Running      string `json:"running"`
	Installs     int    `json:"installs"`
}

// outcome is how the story ended.
type outcome struct {
	RealRAUC bool         `json:"real_rauc"`
	Shell    gatewayState `json:"shell_hook"`
	Pawl     gatewayState `json:"pawl"`
}

// story is two gateways that go through the same events.
type story struct {
	*page
	shell, pawl gateway
	outcome     outcome
}

func runGatewayStory(ctx context.Context, page *page, lab board.Lab) (_ outcome, err error) {
	s := &story{page: page, outcome: outcome{RealRAUC: lab.Real}}
	signer, keys := authority.New("acme", authority.NewKey(), authority.NewKey()), filepath.Join(lab.Dir, "acme")
	if s.shell, err = newGateway(lab, board.Options{ID: "gw-shell"}, "shell-", "#!/bin/sh\ncd \"${0%/*}\"\n"+shellHook); err != nil {
		return outcome{}, err
	}
	defer s.shell.Close()
	if s.pawl, err = newGateway(lab, board.Options{ID: "gw-1", TrustFile: filepath.Join(keys, authority.TrustFile)}, "", board.PawlHook); err != nil {
		return outcome{}, err
	}
	defer s.pawl.Close()
	campaigns := map[statement.Generation]board.Bundle{40: s.pawl.older, 41: s.pawl.newer, 42: s.pawl.newer}
	if err := errors.Join(signer.Save(keys), signCampaigns(lab.Dir, signer, campaigns)); err != nil {
		return outcome{}, err
	}
	for _, act := range []func(context.Context) error{s.introduce, s.cutPower, s.retry, s.deliverLate, s.conclude} {
		if err := act(ctx); err != nil {
			return outcome{}, err
		}
	}
	return s.outcome, nil
}

func (s *story) introduce(ctx context.Context) error {
	s.say("Two gateways are to get release 2.0. Its install hook calibrates a valve, and that must happen only once. " +
		"One gateway has a shell hook that keeps a marker file:")
	s.quote(shellHook)
	s.say("The other runs Pawl, and its bundle declares the work in effects.toml:")
	s.quote(plan)
	if _, err := s.pawl.Pawl(ctx, "init"); err != nil {
		return err
	}
	return s.pawl.StartAgent()
}

func (s *story) cutPower(ctx context.Context) error {
	s.act(ctx, "The power fails at the worst moment")
	s.say("Campaign 41 is a signed order to install 2.0.")
	err := s.pawl.cutPowerInHook(ctx, func() error { return s.show(ctx, reason.ExitOK, "submit 41.jws --bundle 2.0.raucb") })
	if err != nil {
		return err
	}
	install := make(chan error, 1)
	err = s.shell.cutPowerInHook(ctx, func() error {
		go func() { install <- s.shell.InstallByHand(ctx, s.shell.newer) }()
		return nil
	})
	if err != nil {
		return err
	} else if <-install == nil {
		return errors.New("an install outlived the power cut")
	}
	s.say("On both gateways the valve does its work, and the power goes before the hook hears back. " +
		"The shell hook has left no trace. Pawl wrote down what it was about to do, and does not guess how that ended:")
	if err := s.awaitAttempt(ctx, 41, protocol.Interrupted); err != nil {
		return err
	}
	if err := s.show(ctx, reason.ExitOK, "effect list"); err != nil {
		return err
	}
	return s.compare(gatewayState{1, "1.0", 1}, gatewayState{1, "1.0", 1})
}

func (s *story) retry(ctx context.Context) error {
	s.act(ctx, "The install is tried again")
	s.say("Campaign 42 orders the same release.")
	if err := errors.Join(s.show(ctx, reason.ExitOK, "submit 42.jws"), s.shell.InstallByHand(ctx, s.shell.newer)); err != nil {
		return err
	}
	if err := await(ctx, "the agent to ask for a reboot", func() (bool, error) { return s.pawl.RebootRequested(), nil }); err != nil {
		return err
	}
	s.say("The shell hook finds no marker, and calibrates again. Pawl finds an open question, asks the valve, and takes its receipt:")
	if err := s.show(ctx, reason.ExitOK, "effect list"); err != nil {
		return err
	}
	s.say("Both reboot. Pawl calls the install a success only when the new slot has come up and passed its health check:")
	if err := errors.Join(s.shell.Reboot(), s.pawl.Reboot()); err != nil {
		return err
	}
	if err := s.awaitAttempt(ctx, 42, protocol.Confirmed); err != nil {
		return err
	}
	if err := s.show(ctx, reason.ExitOK, "status"); err != nil {
		return err
	}
	return s.compare(gatewayState{2, "2.0", 2}, gatewayState{1, "2.0", 2})
}

func (s *story) deliverLate(ctx context.Context) error {
	s.act(ctx, "An old campaign arrives late")
	s.say("Campaign 40, for release 1.9, was stuck in a queue. Its bundle is validly signed, so RAUC alone installs it. Pawl knows that 42 came after:")
	if err := errors.Join(s.show(ctx, reason.ExitSuperseded, "submit 40.jws --bundle 1.9.raucb"), s.shell.InstallByHand(ctx, s.shell.older)); err != nil {
		return err
	}
	if err := errors.Join(s.shell.Reboot(), s.pawl.rebootAndConfirm(ctx)); err != nil {
		return err
	}
	s.say("After another reboot, the refusal is still on record:")
	log, err := s.pawl.Pawl(ctx, "log")
	lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return !strings.Contains(line, string(reason.Superseded)) })
	if err != nil || len(lines) == 0 {
		return errors.Join(err, errors.New("the log does not have the refusal"))
	}
	s.command("pawl log | grep superseded", strings.Join(lines, "\n"))
	return s.compare(gatewayState{2, "1.9", 3}, gatewayState{1, "2.0", 2})
}

func (s *story) conclude(context.Context) error {
	s.line("")
	s.line(s.in(green, "Checked:") + " with Pawl the valve was calibrated once, and 2.0 stayed.")
	s.line("The counts are the valve's and RAUC's own; the version is read from the slot.")
	return nil
}

// show runs a command on Pawl's gateway, in view, and checks its exit code.
func (s *story) show(ctx context.Context, want reason.Exit, typed string) error {
	printed, err := s.pawl.Pawl(ctx, strings.Fields(typed)...)
	s.command("pawl "+typed, printed)
	if exit, ended := errors.AsType[*exec.ExitError](err); ended && exit.ExitCode() == int(want) {
		return nil
	} else if err == nil && want != reason.ExitOK {
		return fmt.Errorf("pawl %s succeeded, and should have exited with %d", typed, want)
	}
	return err
}

func (s *story) awaitAttempt(ctx context.Context, generation statement.Generation, state protocol.AttemptState) error {
	return await(ctx, fmt.Sprintf("campaign %d to be %s", generation, state), func() (bool, error) {
		status, err := s.pawl.Status(ctx)
		last := len(status.Attempts) - 1
		return last >= 0 && status.Attempts[last].Generation == generation && status.Attempts[last].State == state, err
	})
}

// compare shows the gateways side by side, and fails unless they stand as the story says.
func (s *story) compare(wantShell, wantPawl gatewayState) error {
	shell, shellErr := s.shell.state()
	pawl, pawlErr := s.pawl.state()
	s.outcome.Shell, s.outcome.Pawl = shell, pawl
	row := func(what, shell, pawl, complaint string) []cell {
		if shell == pawl || complaint == "" {
			return []cell{{what, plain}, {shell, plain}, {pawl, plain}}
		}
		return []cell{{what, plain}, {shell + "  " + complaint, red}, {pawl, green}}
	}
	s.table(
		[]cell{{}, {"shell hook", bold}, {"Pawl", bold}},
		row("installs begun", strconv.Itoa(shell.Installs), strconv.Itoa(pawl.Installs), ""),
		row("valve calibrations", strconv.Itoa(shell.Calibrations), strconv.Itoa(pawl.Calibrations), "(repeated)"),
		row("running", shell.Running, pawl.Running, "(downgraded)"),
	)
	asExpected := shell == wantShell && pawl == wantPawl
	if err := errors.Join(shellErr, pawlErr); err != nil || asExpected {
		return err
	}
	return fmt.Errorf("the gateways stand at %+v and %+v, not at %+v and %+v", shell, pawl, wantShell, wantPawl)
}
