package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// initialised is the result of pawl init.
type initialised struct {
	Device statement.DeviceID `json:"device"`
	statement.Domain
	StateDir    string `json:"state_dir"`
	UnknownPast bool   `json:"unknown_past,omitzero"`
}

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init --device ID [--trust FILE]", Short: "Make the state of a new device", Args: cobra.NoArgs,
		Long: `Make the state of a new device: its id, whom it trusts, a mark of zero and an
empty effect ledger. Existing state is never replaced.

If RAUC has installed to this system before, its hooks may have run effects. The
ledger's past is then unknown, unless you say --past none.

For a device that has lost its state, use pawl recover instead: init would let
old campaigns install, and finished effects run again.`,
	}
	named := cmd.Flags().String("device", "", "the device's `ID` (default: the content of device_id_file)")
	trustFile := trustFlag(cmd)
	var word statement.FirstPast
	cmd.Flags().Var(&word, "past", "which effects ran before Pawl came (default: unknown if RAUC has installed here)")
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		trust, err := trustFile(env)
		if err != nil {
			return err
		}
		d, err := env.OpenDevice(env.QuerySlotPaths(ctx)...)
		if err != nil {
			return err
		}
		made := initialised{Device: statement.DeviceID(*named), StateDir: d.Store.Dir()}
		if !cmd.Flags().Changed("device") {
			if made.Device, _ = env.ReadDeviceID(); made.Device == "" { // OpenDevice has reported a bad file.
				return reason.Usage.Because("the device needs an id").Then("add --device ID, or set device_id_file")
			}
		}
		past, err := d.FirstPast(ctx, word)
		if err != nil {
			return err
		}
		made.UnknownPast = past != nil
		if err := d.InitWithPast(ctx, made.Device, trust, past); err != nil {
			return err
		}
		if trust != nil {
			made.Domain = trust.Domain
		}
		return cmdline.Result(env.Output, made, func() {
			env.Linef("Made the state of device %s in %s.", made.Device, made.StateDir)
			if past != nil {
				env.Linef("Its past is unknown: %s.", past)
			}
			if trust == nil {
				env.Linef("It trusts no authority yet: hooks work, and statements need trust_file in the config.")
			} else {
				env.Linef("It trusts %s.", made.Domain)
			}
		})
	})
	return cmd
}

// trustFlag adds --trust, and returns what puts it in the place of the config's
// trust_file and reads that.
func trustFlag(cmd *cobra.Command) func(*environment) (*statement.Trust, error) {
	path := cmd.Flags().String("trust", "", "the authority's trust `FILE` (default: trust_file)")
	return func(env *environment) (*statement.Trust, error) {
		if *path != "" {
			env.Config.TrustFile, env.TrustRequired = *path, true
		}
		return env.ReadTrust()
	}
}
