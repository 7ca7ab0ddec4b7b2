package cli

import (
	"github.com/spf13/cobra"

	"pawl/internal/fleet/server"
	"pawl/internal/wire/reason"
)

func keyringFlags(cmd *cobra.Command, options *server.Options) {
	flags := cmd.Flags()
	flags.StringVar(&options.Keyring, "keyring", "", "refuse a bundle that RAUC would refuse with this keyring, a PEM `FILE`")
	flags.StringVar(&options.RAUCConf, "rauc-conf", "", "take check-purpose, check-crl and the like from this copy of the devices' system.conf, a `FILE`")
	flags.BoolVar(&options.Service.Keyring.AllowUnchecked, "allow-unchecked-bundles", false, "with --keyring, take and mark bundles that cannot be checked, such as encrypted and registered ones")
}

func checkKeyringFlags(cmd *cobra.Command) error {
	for _, flag := range []string{"rauc-conf", "allow-unchecked-bundles"} {
		if cmd.Flags().Changed(flag) && !cmd.Flags().Changed("keyring") {
			return reason.Usage.Because("--%s has no effect without a keyring", flag).Then("add --keyring")
		}
	}
	return nil
}
