package config

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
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

// Parse reads the content of the config file at path, and refuses one with a mistake.
func Parse(path string, content []byte) (Config, error) {
	config := ParseAround(path, content)
	return config, config.Err()
}

// ParseAround reads all that can be read of such a file, and lists the rest in Mistakes.
func ParseAround(path string, content []byte) Config {
	config, file, err := decodeAround(path, string(content))
	if err != nil {
		return unreadable(path, reason.BadConfig.Because("%v", err))
	}
	config.resolvePaths(filepath.Dir(path))
	for _, bad := range config.check() {
		if config.Doubt(bad.setting) == nil {
			why := reason.BadConfig.Because("%v", file.Errorf(bad.setting, "%s", bad.complaint))
			config.Mistakes = append(config.Mistakes, Mistake{Why: why, Settings: []string{bad.setting}})
		}
		config.take(bad.setting, Default())
	}
	config.takeCare()
	return config
}

// decodeAround decodes all statements that can be, and lists the others in Mistakes. It fails if too little is left.
func decodeAround(path, text string) (Config, *tomlfile.File, error) {
	config, file, err := decode(path, text)
	var left []dropped
	if whole := err; whole != nil {
		kept, statements, ok := salvage(path, text)
		if config, file, err = decode(path, kept); !ok || err != nil || len(statements) == 0 {
			return Config{}, nil, whole
		}
		left = statements
	}
	config.Path, config.StateDirSet, config.EffectsFileSet = path, file.Has("state_dir"), file.Has("effects_file")
	config.noteDropped(file, left)
	return config, file, nil
}

// check lists the values that cannot be used.
func (c *Config) check() []badValue {
	fleet := c.Fleet
	if c.SiteFile != "" || c.Offline {
		fleet.URL = cmp.Or(fleet.URL, "https://site") // The site file may give one, or the device need none.
	}
	return slices.Concat(c.checkValues(), c.readSchedules(), fleet.check())
}

// unreadable is the config of a file of which nothing is known. Only an install by
// hand stays open, since nothing else could repair the device.
func unreadable(path string, why *reason.Reason) Config {
	config := Default()
	all := slices.DeleteFunc(settingNames(), func(name string) bool { return name == "handlers.refuse_foreign" })
	config.Path, config.Mistakes = path, []Mistake{{Why: why, Settings: all, Guessed: true}}
	config.readSchedules()
	config.takeCare()
	return config
}

func (c *Config) noteDropped(file *tomlfile.File, left []dropped) {
	for _, statement := range left {
		if statement.why != nil {
			c.Mistakes = append(c.Mistakes, Mistake{Why: reason.BadConfig.Because("%v", statement.why)})
		}
		settings, exact := statement.mayMean(file.Has)
		if slices.Contains(settings, "state_dir") && !c.StateDirSet {
			// It is only read there, which can tell a proven slot from a new one.
			c.StateDir = cmp.Or(statement.value(), c.StateDir)
		}
		last := &c.Mistakes[len(c.Mistakes)-1]
		last.Settings, last.Guessed = append(last.Settings, settings...), last.Guessed || !exact
	}
}

// badValue is a setting that was decoded and cannot be used.
type badValue struct{ setting, complaint string }

// resolvePaths reads relative paths from the file's own directory, since the
// agent, a hook and a person's shell each run in another one.
func (c *Config) resolvePaths(dir string) {
	paths := []*string{
		&c.StateDir, &c.MirrorDir, &c.TrustFile, &c.DeviceIDFile, &c.BootIDFile, &c.SystemConf, &c.EffectsFile, &c.SiteFile,
		&c.Download.CacheDir, &c.Download.CAFile,
		&c.Fleet.EnrolmentTokenFile, &c.Fleet.CredentialFile, &c.Fleet.CAFile, &c.Fleet.CertFile, &c.Fleet.KeyFile, &c.Fleet.HawkbitConfig,
	}
	for i := range c.InboxDirs {
		paths = append(paths, &c.InboxDirs[i])
	}
	for _, named := range c.Commands() {
		// A bare name is looked up in PATH.
		if command := named.Command; len(command) > 0 && strings.Contains(command[0], "/") {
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

func (c *Config) checkValues() (bad []badValue) {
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
		{"download.stream_only", c.Download.Stream || !c.Download.StreamOnly, "leaves no way to fetch a bundle with stream = false; remove one of them"},
		{"reboot", c.Reboot == Auto || c.Reboot == Manual, `must be "auto" or "manual"`},
		{"reboot_windows", c.Reboot != Manual || len(c.RebootWindows) == 0, `has no effect with reboot = "manual"; remove one of them`},
		{"reboot_command", c.Reboot == Manual || canReboot, program + `; for no reboot, set reboot = "manual"`},
		{"confirm", c.Confirm == Auto || c.Confirm == External, `must be "auto" or "external"`},
		{"reboot_ready_command", c.Reboot != Manual || len(c.RebootReadyCommand) == 0, `has no effect with reboot = "manual"; remove one of them`},
		{"fall_back_deferral", c.FallBackDeferral.Duration <= maxFallBackDeferral, `must be at most "15m"`},
		{"inventory_interval", c.InventoryInterval.Duration >= time.Second, `must be at least "1s"`},
		{"health_command", c.HealthCommand.runnable(), program},
		{"download_ready_command", c.DownloadReadyCommand.runnable(), program},
		{"reboot_ready_command", c.RebootReadyCommand.runnable(), program},
		{"inventory_command", c.InventoryCommand.runnable(), program},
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
			bad = append(bad, badValue{rule.field, rule.message})
		}
	}
	return bad
}

func (c Command) runnable() bool { return len(c) == 0 || c[0] != "" }

// readSchedules leaves the zone at UTC. The agent reads the real one at each step.
func (c *Config) readSchedules() (bad []badValue) {
	read := func(setting string, texts []string) window.Schedule {
		schedule := window.Schedule{Zone: time.UTC}
		for _, text := range texts {
			if parsed, err := window.Parse(text); err != nil {
				bad = append(bad, badValue{setting, err.Error()})
			} else {
				schedule.Windows = append(schedule.Windows, parsed)
			}
		}
		return schedule
	}
	c.DownloadSchedule = read("download_windows", c.DownloadWindows)
	c.InstallSchedule, c.RebootSchedule = read("install_windows", c.InstallWindows), read("reboot_windows", c.RebootWindows)
	return bad
}
