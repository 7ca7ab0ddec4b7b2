package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"pawl/internal/device/config"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func handlerCommand() *cobra.Command {
	return cmdline.Group("handler", "Act as one of RAUC's system handlers; RAUC calls this",
		&cobra.Command{Use: "pre-install", Short: "Refuse an install whose campaign is superseded", Args: cobra.NoArgs, RunE: runWarning("the handler", preInstall)},
		&cobra.Command{Use: "post-install", Short: "Save a receipt for a finished install", Args: cobra.NoArgs, RunE: runWarning("the handler", postInstall)},
	)
}

func transaction() statement.AttemptID { return statement.AttemptID(os.Getenv("RAUC_TRANSACTION_ID")) }

func preInstall(ctx context.Context, env *environment, _ []string) error {
	refuseForeign := env.Config.Handlers.RefuseForeign
	var refusal *reason.Reason
	d, err := env.OpenExistingDevice()
	if err == nil {
		refusal, err = d.AdmitInstall(ctx, transaction(), refuseForeign)
	}
	switch {
	case refusal != nil:
		return refusal
	case err != nil && refuseForeign:
		return err
	case err != nil:
		// A device with broken state must still take a rescue by hand.
		env.warn("the install is let through unchecked", err)
	}
	return env.execHandler(env.Config.Handlers.PreInstall)
}

func postInstall(ctx context.Context, env *environment, _ []string) error {
	d, err := env.OpenExistingDevice()
	if err == nil {
		err = d.RecordReceipt(ctx, transaction())
	}
	if err != nil {
		// A failure here would have RAUC call a finished install failed.
		env.warn("no receipt is saved", err)
	}
	return env.execHandler(env.Config.Handlers.PostInstall)
}

func (e *environment) warn(consequence string, cause error) {
	_, _ = fmt.Fprintln(e.Stderr, cmdline.Plain(fmt.Sprintf("pawl: %s: %v", consequence, cause)))
}

// execHandler becomes the product's own handler, so that RAUC sees its output and
// its exit code as it did before Pawl stood in between.
func (e *environment) execHandler(handler config.Command) error {
	if len(handler) == 0 {
		return cmdline.Result(e.Output, struct{}{}, func() {})
	}
	program, err := exec.LookPath(handler[0])
	if err == nil {
		err = syscall.Exec(program, handler, os.Environ())
	}
	return reason.BadConfig.Because("run the product's handler %s: %v", handler[0], err).Then("correct [handlers] in the config")
}
