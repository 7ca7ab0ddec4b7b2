package config

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"pawl/internal/device/window"
	"pawl/internal/platform/tomlfile"
	"pawl/internal/wire/reason"
)

// Bytes is a size, written as a number or like "500 kB" or "2MiB".
type Bytes int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	// A comma is a decimal point to some and a separator of thousands to others.
	if err != nil || size > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf(`%q is not a size such as "500 kB" or "1.5 MiB"`, text)
	}
	*b = Bytes(size)
	return nil
}

// Parse reads the content of the config file at path.
func Parse(path string, content []byte) (Config, error) { return parse(path, content, false) }

func parse(path string, content []byte, forBundle bool) (Config, error) {
	config := Default()
	file, err := tomlfile.DecodeKnown(path, content, &config)
	if err == nil {
		config.Skipped, err = judgeSlips(file, forBundle)
	}
	if err == nil {
		config.Path, config.StateDirSet, config.EffectsFileSet = path, file.Has("state_dir"), file.Has("effects_file")
		config.resolvePaths(filepath.Dir(path))
		err = cmp.Or(config.checkValues(file), config.readSchedules(file), config.checkFleet(file))
	}
	if err != nil {
		return Config{}, reason.BadConfig.Because("%v", err)
	}
	return config, nil
}

// judgeSlips refuses a file that may not say what was meant. A bundle's hook reads past
// that as the image's own Pawl did, or no bundle could bring the corrected file.
func judgeSlips(file *tomlfile.File, forBundle bool) (skipped, refusal error) {
	slip := cmp.Or(file.Unknown, file.Slip(tomlfile.Overridden, tomlfile.Respelled, tomlfile.Stray, tomlfile.Shadow))
	// If state_dir were the misspelt setting, a hook would turn to another ledger.
	mayMissLedger := file.Unknown != nil && !file.Has("state_dir")
	if forBundle && !mayMissLedger {
		return slip, nil
	}
	return nil, slip
}

// resolvePaths reads relative paths from the file's own directory, since the
// agent, a hook and a person's shell each run in another one.
func (c *Config) resolvePaths(dir string) {
	paths := []*string{
		&c.StateDir, &c.MirrorDir, &c.TrustFile, &c.DeviceIDFile, &c.BootIDFile, &c.SystemConf, &c.EffectsFile,
		&c.Download.CacheDir, &c.Download.CAFile,
		&c.Fleet.EnrolmentTokenFile, &c.Fleet.CredentialFile, &c.Fleet.CAFile, &c.Fleet.CertFile, &c.Fleet.KeyFile,
	}
	for i := range c.InboxDirs {
		paths = append(paths, &c.InboxDirs[i])
	}
	for _, command := range []Command{c.ReadyCommand, c.RebootCommand, c.HealthCommand, c.Handlers.PreInstall, c.Handlers.PostInstall} {
		// A bare name is looked up in PATH.
		if len(command) > 0 && strings.Contains(command[0], "/") {
			paths = append(paths, &command[0])
		}
	}
	for _, path := range paths {
		if filepath.IsAbs(*path) {
			*path = filepath.Clean(*path)
		} else if *path != "" {
			*path = filepath.Join(dir, *path)
		}
	}
}

func (c *Config) checkValues(file *tomlfile.File) error {
	c.Reboot, c.Confirm = Mode(strings.ToLower(string(c.Reboot))), Mode(strings.ToLower(string(c.Confirm)))
	const positive, program = "must be longer than zero", "must begin with a program"
	canReboot := len(c.RebootCommand) > 0 && c.RebootCommand.runnable()
	for _, rule := range []struct {
		field   string
		holds   bool
		message string
	}{
		{"state_dir", c.StateDir != "", "must not be empty"},
		{"mirror_dir", c.MirrorDir != c.StateDir, "must be another directory than state_dir, on another partition"},
		{"download.cache_dir", c.CacheDir() != c.StateDir && c.CacheDir() != c.MirrorDir, "must be a directory of its own, since the agent cleans it"},
		{"download.rate_limit", c.Download.RateLimit >= 0, "must not be negative"},
		{"download.keep_free", c.Download.KeepFree >= 0, "must not be negative"},
		{"reboot", c.Reboot == Auto || c.Reboot == Manual, `must be "auto" or "manual"`},
		{"reboot_windows", c.Reboot == Auto || len(c.RebootWindows) == 0, `has no effect with reboot = "manual"; remove one of them`},
		{"reboot_command", c.Reboot == Manual || canReboot, program + `; for no reboot, set reboot = "manual"`},
		{"confirm", c.Confirm == Auto || c.Confirm == External, `must be "auto" or "external"`},
		{"health_command", c.HealthCommand.runnable(), program},
		{"ready_command", c.ReadyCommand.runnable(), program},
		{"handlers.pre_install", c.Handlers.PreInstall.runnable(), program},
		{"handlers.post_install", c.Handlers.PostInstall.runnable(), program},
		{"health_deadline", c.HealthDeadline.Duration > 0, positive},
		{"health_interval", c.HealthInterval.Duration > 0, positive},
		{"ready_interval", c.ReadyInterval.Duration > 0, positive},
		{"stall_after", c.StallAfter.Duration > 0, positive},
		{"command_timeout", c.CommandTimeout.Duration > 0, positive},
	} {
		if !rule.holds {
			return file.Errorf(rule.field, "%s", rule.message)
		}
	}
	return nil
}

// checkFleet places the table's complaint, which begins with its field.
func (c *Config) checkFleet(file *tomlfile.File) error {
	err := c.Fleet.check()
	if err == nil {
		return nil
	}
	field, complaint, _ := strings.Cut(err.Error(), " ")
	return file.Errorf(strings.TrimSuffix(field, ":"), "%s", complaint)
}

func (c Command) runnable() bool { return len(c) == 0 || c[0] != "" }

func (c *Config) readSchedules(file *tomlfile.File) error {
	zone, err := time.LoadLocation(cmp.Or(c.TimeZone, "Local"))
	if err != nil {
		return file.Errorf("time_zone", `%v; use a name such as "Europe/Berlin", and ship its zoneinfo file`, err)
	}
	read := func(field string, texts []string, schedule *window.Schedule) error {
		schedule.Zone = zone
		for _, text := range texts {
			parsed, err := window.Parse(text)
			if err != nil {
				return file.Errorf(field, "%v", err)
			}
			schedule.Windows = append(schedule.Windows, parsed)
		}
		return nil
	}
	return cmp.Or(read("install_windows", c.InstallWindows, &c.InstallSchedule), read("reboot_windows", c.RebootWindows, &c.RebootSchedule))
}
