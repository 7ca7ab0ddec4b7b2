package config

import (
	"reflect"
	"slices"
	"strings"

	"pawl/internal/device/window"
	"pawl/internal/wire/reason"
)

// Mistake is a part of the config file that could not be read.
type Mistake struct {
	Why *reason.Reason
	// Settings are those that it may have been meant for.
	Settings []string
	// Guessed is whether it names no setting, so that any other could be meant too.
	Guessed bool
}

// Err is the first mistake, or nil if there is none.
func (c Config) Err() error {
	if len(c.Mistakes) == 0 {
		return nil
	}
	return c.Mistakes[0].Why
}

// Doubt returns the first mistake that may concern one of these settings, or nil.
func (c Config) Doubt(settings ...string) error {
	for _, mistake := range c.Mistakes {
		if slices.ContainsFunc(settings, func(setting string) bool { return slices.Contains(mistake.Settings, setting) }) {
			return mistake.Why
		}
	}
	return nil
}

// StateDoubt says why the state must not be written: it may lie elsewhere, or be another device's.
func (c Config) StateDoubt() error { return c.Doubt("state_dir", "mirror_dir", "device_id_file") }

// NewStateDoubt says why no state must be made where there is none: a misspelt state_dir may be behind that.
func (c Config) NewStateDoubt() error {
	if i := slices.IndexFunc(c.Mistakes, func(mistake Mistake) bool { return mistake.Guessed }); i >= 0 && !c.StateDirSet {
		return c.Mistakes[i].Why
	}
	return nil
}

// DownloadDoubt says why no bundle must be fetched over the network.
func (c Config) DownloadDoubt() error {
	return c.Doubt("download.ca_file", "download.rate_limit", "download.cache_dir", "download.keep_free", "download.budget", "download.stream_only")
}

// takeCare gives each setting in doubt the value that does least, since its default
// may be just what the owner meant to forbid.
func (c *Config) takeCare() {
	shut := func(schedule *window.Schedule, settings ...string) {
		if len(schedule.Windows) > 0 {
			settings = append(settings, "time_zone")
		}
		schedule.Unreadable = c.Doubt(settings...)
	}
	shut(&c.DownloadSchedule, "download_windows", "download_ready_command", "site_file")
	shut(&c.InstallSchedule, "install_windows", "site_file", "ready_command", "handlers.pre_install", "image_version", "system_conf")
	shut(&c.RebootSchedule, "reboot_windows", "reboot_ready_command", "site_file")
	if c.Doubt("reboot", "reboot_command") != nil {
		c.Reboot = Manual
	}
	if c.Doubt("trust_file") != nil {
		c.TrustFile = ""
	}
	if c.Doubt("handlers.refuse_foreign") != nil {
		c.Handlers.RefuseForeign = true
	}
	if c.DownloadDoubt() != nil || c.Doubt("download.stream") != nil {
		c.Download.Stream = false
	}
	if c.Doubt("fleet.poll_interval") != nil {
		c.Fleet.PollInterval = "6h" // The link may be metered.
	}
	if c.fleetInDoubt() {
		c.Fleet.URL = "" // A report file still needs the rest.
	}
}

// fleetInDoubt reports whether a check-in might go to the wrong server, or with the wrong proof.
func (c Config) fleetInDoubt() bool {
	return c.Doubt("fleet.url", "fleet.ca_file", "fleet.cert_file", "fleet.key_file", "fleet.credential_file") != nil
}

// take gives a setting the value that it has in another config.
func (c *Config) take(setting string, from Config) {
	value, fallback := reflect.ValueOf(c).Elem(), reflect.ValueOf(from)
	for part := range strings.SplitSeq(setting, ".") {
		for field := range value.Type().Fields() {
			if field.Tag.Get("toml") == part {
				value, fallback = value.FieldByIndex(field.Index), fallback.FieldByIndex(field.Index)
				break
			}
		}
	}
	value.Set(fallback)
}
