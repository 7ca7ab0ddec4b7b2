package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func recoverLedgerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ledger", Short: "Replace a ledger that is missing or damaged", Args: cobra.NoArgs,
		Long: `Replace a ledger that is missing or damaged. Damaged files are kept.

The new ledger knows that its past is unknown. Every effect that happens once
per device starts in doubt, and so do those of each release and transition that
you name. A release's effects include those that happen once per slot. Name all
that this device may have installed, or tried to, and may meet again.`,
	}
	var past effect.UnknownPast
	cmd.Flags().StringArrayVar(&past.Releases, "release", nil, "a release `NAME` whose effects may have happened; repeatable")
	cmd.Flags().StringArrayVar(&past.Transitions, "transition", nil, "a transition `NAME` whose effects may have happened; repeatable")
	named := cmd.Flags().String("device", "", "the device's `ID`, if that is lost too")
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		store, err := env.OpenStore()
		if err != nil {
			return err
		}
		device, err := env.recoverDevice(ctx, store, statement.DeviceID(*named))
		if err != nil {
			return err
		}
		if past.Before, err = env.Clock().Now(); err != nil {
			return err
		}
		if err := store.CreateLedger(ctx, device, &past); err != nil {
			return err
		}
		entry := reason.LedgerCreated.Because("%s made a new ledger; in doubt are the effects once per device, of releases %q and of transitions %q",
			cmdline.Login(), past.Releases, past.Transitions).Entry(reason.Accepted)
		return env.printVerdict(entry, store.Log(ctx, entry))
	})
	return cmd
}

// recoverDevice returns the device's id, and saves it anew if it was lost.
func (e *environment) recoverDevice(ctx context.Context, store *state.Store, named statement.DeviceID) (statement.DeviceID, error) {
	device, err := store.Device(ctx)
	if err == nil && named != "" && named != device {
		return "", reason.WrongDevice.Because("the state in %s is for device %q, not %q", store.Dir(), device, named).Then("leave out --device")
	}
	if !state.IsLost(err) {
		return device, err
	}
	if named == "" {
		if named, _ = e.ReadDeviceID(); named == "" { // OpenStore has reported a bad file.
			return "", reason.Of(err).Then("pawl recover ledger --device ID, with the id that the device had")
		}
	}
	if err := store.CreateIdentity(ctx, named); !reason.Is(err, reason.StateExists) {
		return named, err
	}
	// An agent has made an identity that has no id yet.
	return named, store.WithCampaign(ctx, func(tx *state.CampaignTx) error { return tx.SetDeviceID(named) })
}
