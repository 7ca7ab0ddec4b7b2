package cli

import (
	"context"
	"os"
	"time"

	"pawl/internal/device/agent/contact"
	"pawl/internal/device/doctor"
	"pawl/internal/rauc"
)

// checkNextUpdate judges what the next update needs to get in: RAUC's keyring and the link to the fleet.
func (e *environment) checkNextUpdate(ctx context.Context) (findings []doctor.Finding) {
	if conf, err := rauc.ReadSystemConf(e.Config.SystemConf); err == nil { // Another check reports the error.
		findings = doctor.CheckKeyring(doctor.ResultOf(rauc.ReadKeyring(conf.Path)), time.Now())
	}
	if e.Config.Fleet.Enabled() && !e.Config.Offline {
		link := contact.Read(ctx, e.Config.StateDir)
		findings = append(findings, doctor.CheckLink(link.Last, link.Failure)...)
		findings = append(findings, doctor.CheckOtherUpdater(os.DirFS("/"))...)
	}
	return findings
}
