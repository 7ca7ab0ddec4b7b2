// Package config reads a device's settings. docs/configuration.md explains each.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"pawl/internal/device/window"
	"pawl/internal/platform/smallfile"
	"pawl/internal/platform/tomlfile"
	"pawl/internal/wire/reason"
)

// Where things are unless the config says otherwise. No file needs to exist.
const (
	DefaultPath        = "/etc/pawl/config.toml"
	DefaultTrustFile   = "/etc/pawl/trust.json"
	DefaultEffectsFile = "/etc/pawl/effects.toml"
	DefaultStateDir    = "/var/lib/pawl"
)

// maxFallBackDeferral keeps short the time for which a product can prolong a release that has failed.
const maxFallBackDeferral = 15 * time.Minute

// Mode is who takes a step: the agent, or something outside Pawl.
type Mode string

// The actors. Manual is for the reboot and External for the confirmation.
const (
	Auto     Mode = "auto"
	Manual   Mode = "manual"
	External Mode = "external"
)

// Command is a program and its arguments. No shell is involved.
type Command []string

// Config is the config file, with defaults filled in and paths made absolute.
type Config struct {
	StateDir           string `toml:"state_dir"`
	MirrorDir          string `toml:"mirror_dir"`
	AllowVolatileState bool   `toml:"allow_volatile_state"`
	TrustFile          string `toml:"trust_file"`
	DeviceIDFile       string `toml:"device_id_file"`
	BootIDFile         string `toml:"boot_id_file"`
	SystemConf         string `toml:"system_conf"`
	EffectsFile        string `toml:"effects_file"`
	TrustRTC           bool   `toml:"trust_rtc"`
	ImageVersion       string `toml:"image_version"`

	SiteFile string `toml:"site_file"`

	InboxDirs []string `toml:"inbox_dirs"`
	// Offline is for a device that gets its updates by stick, though it belongs to a fleet.
	Offline bool `toml:"offline"`

	InventoryCommand  Command           `toml:"inventory_command"`
	InventoryInterval tomlfile.Duration `toml:"inventory_interval"`

	DownloadReadyCommand Command  `toml:"download_ready_command"`
	DownloadWindows      []string `toml:"download_windows"`
	// MaxDeferral is zero if a ready command may say no for ever.
	MaxDeferral      tomlfile.Duration `toml:"max_deferral"`
	FallBackDeferral tomlfile.Duration `toml:"fall_back_deferral"`

	ReadyCommand   Command           `toml:"ready_command"`
	ReadyInterval  tomlfile.Duration `toml:"ready_interval"`
	InstallWindows []string          `toml:"install_windows"`
	RetryBackoff   tomlfile.Duration `toml:"retry_backoff"`
	StallAfter     tomlfile.Duration `toml:"stall_after"`

	Reboot             Mode     `toml:"reboot"`
	RebootCommand      Command  `toml:"reboot_command"`
	RebootReadyCommand Command  `toml:"reboot_ready_command"`
	RebootWindows      []string `toml:"reboot_windows"`
	TimeZone           string   `toml:"time_zone"`

	Confirm        Mode              `toml:"confirm"`
	HealthCommand  Command           `toml:"health_command"`
	HealthInterval tomlfile.Duration `toml:"health_interval"`
	HealthDeadline tomlfile.Duration `toml:"health_deadline"`
	// LinkDeadline is how long a new slot gets to reach the fleet. Zero means that it need not.
	LinkDeadline tomlfile.Duration `toml:"link_deadline"`

	CommandTimeout tomlfile.Duration `toml:"command_timeout"`

	Download Download `toml:"download"`
	Handlers Handlers `toml:"handlers"`
	Fleet    Fleet    `toml:"fleet"`

	// Path is the file that was read; empty if there is none.
	Path string `toml:"-"`
	// StateDirSet is whether the file or the environment named StateDir.
	StateDirSet bool `toml:"-"`
	// EffectsFileSet is whether the file named EffectsFile.
	EffectsFileSet bool `toml:"-"`
	// Mistakes are the parts of the file that LoadAround left out.
	Mistakes []Mistake `toml:"-"`
	// Site is what WithSite has made of SiteFile.
	Site Site `toml:"-"`
	// The schedules are the windows, in TimeZone.
	DownloadSchedule window.Schedule `toml:"-"`
	InstallSchedule  window.Schedule `toml:"-"`
	RebootSchedule   window.Schedule `toml:"-"`
}

// Handlers is the [handlers] table, for Pawl's optional RAUC system handlers.
type Handlers struct {
	// PreInstall and PostInstall are the product's own handlers, which run after Pawl's.
	PreInstall    Command `toml:"pre_install"`
	PostInstall   Command `toml:"post_install"`
	RefuseForeign bool    `toml:"refuse_foreign"`
}

// Default is the config of a device that has no config file.
func Default() Config {
	lasting := func(d time.Duration) tomlfile.Duration { return tomlfile.Duration{Duration: d} }
	return Config{
		StateDir:          DefaultStateDir,
		TrustFile:         DefaultTrustFile,
		EffectsFile:       DefaultEffectsFile,
		ReadyInterval:     lasting(10 * time.Second),
		FallBackDeferral:  lasting(2 * time.Minute),
		InventoryInterval: lasting(time.Hour),
		RetryBackoff:      lasting(5 * time.Second),
		StallAfter:        lasting(time.Hour),
		Reboot:            Auto,
		RebootCommand:     Command{"reboot"},
		Confirm:           Auto,
		HealthInterval:    lasting(2 * time.Second),
		HealthDeadline:    lasting(10 * time.Minute),
		LinkDeadline:      lasting(30 * time.Minute),
		CommandTimeout:    lasting(time.Minute),
		Download:          defaultDownload(),
	}
}

// Load reads the file that flagPath or PAWL_CONFIG names, which must exist, or
// else the default one, which need not. PAWL_STATE_DIR overrides state_dir.
func Load(flagPath string) (Config, error) {
	config := LoadAround(flagPath)
	return config, config.Err()
}

// LoadAround is Load for all that keeps a device alive or repairs it. It reads
// around the file's mistakes, and does without what they leave in doubt.
func LoadAround(flagPath string) Config {
	named := cmp.Or(flagPath, os.Getenv("PAWL_CONFIG"))
	path := absolute(cmp.Or(named, DefaultPath))
	config := Default()
	switch content, err := smallfile.Read(path, smallfile.Document); {
	case err == nil:
		config = ParseAround(path, content)
	case named != "" || !errors.Is(err, fs.ErrNotExist):
		config = unreadable(path, reason.BadConfig.Because("read the config: %v", err).Then("check --config and PAWL_CONFIG"))
	}
	if dir := os.Getenv("PAWL_STATE_DIR"); dir != "" {
		config.StateDir, config.StateDirSet = absolute(dir), true
	}
	return config.WithSite()
}

// absolute leaves a path as it is if the working directory is gone. Its use then fails.
func absolute(path string) string {
	resolved, _ := filepath.Abs(path)
	return cmp.Or(resolved, path)
}

// RequireHeardIntent reports whether an intent must have been heard in the boot that
// dispatches it. A fleet can repeat one; a mirror makes that needless, and an offline device does without.
func (c Config) RequireHeardIntent() bool {
	return (c.Fleet.Enabled() || c.fleetInDoubt()) && c.MirrorDir == "" && !c.Offline
}

// LinkDeadlineInForce is zero if a new slot need not reach the fleet.
func (c Config) LinkDeadlineInForce() time.Duration {
	if c.Offline {
		return 0
	}
	return c.LinkDeadline.Duration
}

// LongestFallBackDeferral is zero if the product is not asked about a fall-back.
func (c Config) LongestFallBackDeferral() time.Duration {
	return min(c.FallBackDeferral.Duration, cmp.Or(c.MaxDeferral.Duration, maxFallBackDeferral))
}

// HasWindows reports whether any step waits for a time of day.
func (c Config) HasWindows() bool {
	return len(c.DownloadWindows)+len(c.InstallWindows)+len(c.RebootWindows) > 0
}

// NamedCommand is a command with the setting that gives it.
type NamedCommand struct {
	Setting string
	Command Command
}

// Commands lists the settings that are commands, set or not.
func (c Config) Commands() []NamedCommand {
	return []NamedCommand{
		{"reboot_command", c.RebootCommand}, {"health_command", c.HealthCommand}, {"ready_command", c.ReadyCommand},
		{"download_ready_command", c.DownloadReadyCommand}, {"reboot_ready_command", c.RebootReadyCommand}, {"inventory_command", c.InventoryCommand},
		{"handlers.pre_install", c.Handlers.PreInstall}, {"handlers.post_install", c.Handlers.PostInstall},
	}
}

// CacheDir is where bundles are kept.
func (c Config) CacheDir() string {
	return cmp.Or(c.Download.CacheDir, filepath.Join(c.StateDir, "cache"))
}
