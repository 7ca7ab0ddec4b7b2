package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/device/state"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func recoverLedgerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ledger", Short: "Replace a ledger that is missing or damaged", Args: cobra.NoArgs,
		Long: `Replace a ledger that is missing or damaged. Damaged files are kept.

The new ledger doubts what it cannot rule out: every effect that happens once
per device, and those of every bundle that is not newer than all that the slots
and the attempts show. You need name only what they may not show.`,
	}
	told := pastFlags(cmd)
	named := cmd.Flags().String("device", "", "the device's `ID`, if that is lost too")
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		d, err := env.OpenDevice()
		if err != nil {
			return err
		}
		id, err := env.recoverDevice(ctx, d.Store, statement.DeviceID(*named))
		if err != nil {
			return err
		}
		past, err := d.UnknownPast(ctx, *told)
		if err != nil {
			return err
		}
		if err := d.Store.CreateLedger(ctx, id, &past); err != nil {
			return err
		}
		entry := reason.LedgerCreated.Because("%s made a new ledger; %s", cmdline.Login(), past).Entry(reason.Accepted)
		return env.printVerdict(entry, d.Store.Log(ctx, entry))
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
