package cli

import (
	"cmp"
	"context"

	"pawl/internal/device/host"
	"pawl/internal/rauc"
	"pawl/internal/rauc/bundle"
	"pawl/internal/rauc/gate"
)

// laterGates returns what foresees the checks that RAUC makes after install-check,
// for the bundle in dir.
func (e *environment) laterGates(dir string, variables bundle.Env) func(context.Context, *bundle.Manifest) error {
	return func(ctx context.Context, manifest *bundle.Manifest) error {
		path, underRAUC := bundle.InstallerConf(dir)
		if !underRAUC {
			return nil
		}
		conf, err := rauc.ReadSystemConf(cmp.Or(path, e.Config.SystemConf))
		if err != nil {
			return err
		}
		installer := rauc.NewClient(rauc.Options{Timeout: host.QueryTimeout})
		defer installer.Close()
		bootSlot, _ := installer.BootSlot(ctx) // A RAUC that is built without its service is not on the bus.
		return gate.Look(conf, variables.Get(bundle.SystemVariant), bootSlot).Check(manifest)
	}
}
