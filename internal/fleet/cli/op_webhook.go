package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func webhookCommand() *cobra.Command {
	return cmdline.Group("webhook", "Have needs and campaigns' changes of state sent to an address", webhookListCommand(), webhookAddCommand(),
		onWebhook("test NAME", "Send one event now, and fail unless it is accepted", "%s accepted the test event of webhook %s.", (*client.Client).TestWebhook),
		onWebhook("remove NAME", "Remove a webhook, with the events that wait for it", "%s is sent no more events of webhook %s.", (*client.Client).RemoveWebhook))
}

func webhookListCommand() *cobra.Command {
	return asOperator(&cobra.Command{Use: "list", Short: "List webhooks, without their secrets"}, func(ctx context.Context, op operatorSession, _ []string) error {
		webhooks, err := op.fleet.Webhooks(ctx)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, webhooks, func() {
			printTable(op, webhooks.Items, []string{"NAME", "TO", "FORMAT", "DELIVERED", "WAITING", "FAILURE"}, func(w fleet.Webhook) []string {
				return []string{w.Name, w.URL, string(w.Format), utc(w.DeliveredAt), strconv.Itoa(w.Waiting), orNone(w.Failure)}
			}, "The fleet has no webhook yet.")
		})
	})
}

func webhookAddCommand() *cobra.Command {
	var request fleet.WebhookRequest
	cmd := &cobra.Command{
		Use: "add NAME URL [--secret-file FILE]", Short: "Add a webhook, which first hears of the needs that are open", Args: cobra.ExactArgs(2),
		Example: "  pawl-fleet webhook add pager https://hooks.example.com/pawl --secret-file pager.secret",
	}
	secretFile := cmd.Flags().String("secret-file", "", "sign with the whsec_ secret in this `FILE` (default: make one, and print it this once)")
	cmd.Flags().StringVar((*string)(&request.Format), "format", "", "the `FORMAT`: standard, or slack for a Slack incoming webhook")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		if request.Name, request.URL = args[0], args[1]; cmd.Flags().Changed("secret-file") {
			if request.Secret, err = readSmallFile(*secretFile); err != nil {
				return err
			}
			if request.Secret == "" {
				return reason.Usage.Because("%s is empty", *secretFile).Then("put the secret in it, or leave out --secret-file to be given one")
			}
		}
		added, err := op.fleet.AddWebhook(ctx, request)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, added, func() {
			op.notef("Webhook %s sends to %s. Try it: pawl-fleet webhook test %s", added.Name, added.URL, rollout.Operand(added.Name))
			if added.Secret != "" && added.Format != fleet.SlackFormat {
				op.Linef("%s", added.Secret)
			}
		})
	})
}

func onWebhook(use, short, done string, do func(*client.Client, context.Context, string) (fleet.Webhook, error)) *cobra.Command {
	return asOperator(&cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}, func(ctx context.Context, op operatorSession, args []string) error {
		webhook, err := do(op.fleet, ctx, args[0])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, webhook, func() { op.Linef(done, webhook.URL, webhook.Name) })
	})
}
