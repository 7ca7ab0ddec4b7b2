package config

import (
	"os"

	"pawl/internal/device/zone"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

// Faults lists the faults of the image's config, and then those of the site file.
func (c Config) Faults() []*reason.Reason { return append(c.ImageFaults(), c.Site.Faults...) }

// ImageFaults lists the config's mistakes, and then the files that it names and that cannot be used now.
func (c Config) ImageFaults() (faults []*reason.Reason) {
	for _, mistake := range c.Mistakes {
		faults = append(faults, mistake.Why)
	}
	if c.HasWindows() {
		if _, err := zone.Read(c.TimeZone); err != nil {
			faults = append(faults, reason.Of(err))
		}
	}
	if c.BootIDFile != "" {
		if _, err := os.Stat(c.BootIDFile); err != nil {
			faults = append(faults, reason.BadConfig.Because("boot_id_file: %v", err).Then("correct boot_id_file, or remove the setting"))
		}
	}
	if missing := c.MissingPlan(); missing != nil {
		faults = append(faults, missing)
	}
	checkTLS := func(setting string, files httpclient.TLS) {
		if _, err := httpclient.NewTransport(files); err != nil {
			faults = append(faults, reason.BadConfig.Because("%s: %v", setting, err).Then("put the file there, or correct %s", setting))
		}
	}
	checkTLS("download.ca_file", httpclient.TLS{CAFile: c.Download.CAFile})
	if c.Fleet.Enabled() {
		checkTLS("fleet.ca_file", httpclient.TLS{CAFile: c.Fleet.CAFile})
		checkTLS("fleet.cert_file", httpclient.TLS{CertFile: c.Fleet.CertFile, KeyFile: c.Fleet.KeyFile})
	}
	return faults
}

// MissingPlan is the fault of an effects_file that should be there, or nil. Without
// it, a slot would pass the checks of its boot stage unasked.
func (c Config) MissingPlan() *reason.Reason {
	if c.EffectsFile == "" {
		return nil
	}
	if _, err := os.Lstat(c.EffectsFile); err != nil && !c.EffectsFileSet {
		return nil // The default need not be there, but a link in its place must lead somewhere.
	}
	if _, err := os.Stat(c.EffectsFile); err != nil {
		return reason.BadConfig.Because("effects_file: %v, so no boot check can run", err).Then("correct effects_file, or remove the setting")
	}
	return nil
}
