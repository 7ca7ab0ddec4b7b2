package cli

import (
	"github.com/spf13/cobra"

	"pawl/internal/fleet/hawkbit"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

func hawkbitFlags(cmd *cobra.Command, options *server.Options) {
	flags, clients := cmd.Flags(), &options.Service.Hawkbit
	clients.Poll = hawkbit.DefaultPoll
	flags.StringVar(&options.HawkbitTenant, "hawkbit-tenant", "", "serve hawkBit's device API for the tenant `NAME`, at /NAME/controller/v1/")
	flags.Var((*durationFlag)(&clients.Poll), "hawkbit-poll", "tell hawkBit clients to poll at this `DURATION`, from 1s to under 24h")
	flags.StringVar(&clients.VersionAttribute, "hawkbit-version-attribute", protocol.KeyVersion, "the `NAME` of the attribute that says which version a hawkBit device runs")
	flags.StringVar(&clients.CompatibleAttribute, "hawkbit-compatible-attribute", protocol.KeyCompatible, "the `NAME` of the attribute that has its RAUC compatible")
}

func checkHawkbitFlags(cmd *cobra.Command, options server.Options) error {
	if options.HawkbitTenant != "" || cmd.Flags().Changed("hawkbit-tenant") {
		return hawkbit.Options{Tenant: options.HawkbitTenant, Poll: options.Service.Hawkbit.Poll}.Check()
	}
	for _, flag := range []string{"hawkbit-poll", "hawkbit-version-attribute", "hawkbit-compatible-attribute"} {
		if cmd.Flags().Changed(flag) {
			return reason.Usage.Because("--%s has no effect without a tenant", flag).Then("add --hawkbit-tenant")
		}
	}
	return nil
}
