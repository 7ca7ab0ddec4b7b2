package cli

import (
	"context"
	"time"

	"pawl/internal/device"
	"pawl/internal/platform/cmdline"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// glancePatience bounds a question to RAUC that a command can do without.
const glancePatience = 5 * time.Second

// glance asks RAUC one thing, and returns the zero value if it does not answer.
func glance[Answer any](ctx context.Context, connect rauc.Connect, ask func(rauc.Installer, context.Context) (Answer, error)) Answer {
	ctx, cancel := context.WithTimeout(ctx, glancePatience)
	defer cancel()
	client := connect(nil)
	defer client.Close()
	answer, _ := ask(client, ctx)
	return answer
}

// nameDevice returns the device, whether or not it has state yet.
func (e *environment) nameDevice(slotPaths ...string) (*device.Device, error) {
	store, err := e.openStore(slotPaths...)
	return &device.Device{
		Store: store, Clock: e.clock(), MustHear: e.config.MustHear(),
		Compatible: func(ctx context.Context) string { return glance(ctx, e.connect, rauc.Installer.System).Compatible },
	}, err
}

// openDevice returns the device if it has state. Where it has none, a command
// must make none, since the data partition may only be late.
func (e *environment) openDevice() (*device.Device, error) {
	d, err := e.nameDevice()
	if err == nil && !d.Store.Exists() {
		return nil, reason.StateMissing.Because("there is no state in %s", e.config.StateDir)
	}
	return d, err
}

func devicesOf(slots slot.Snapshot) []string {
	var paths []string
	for _, member := range slots.Slots {
		paths = append(paths, member.Device)
	}
	return paths
}

// printAnswer prints a decision, and exits as its reason does.
func (e *environment) printAnswer(answer reason.Entry, err error) error {
	if err != nil {
		return err
	}
	err = cmdline.Result(e.Output, answer, func() {
		e.Linef("%s: %s", answer.Decision, answer.Text)
		if answer.Next != "" {
			e.Linef("next: %s", answer.Next)
		}
	})
	if exit := answer.Code.Exit(); err == nil && exit != reason.ExitOK {
		return cmdline.Exited(exit)
	}
	return err
}
