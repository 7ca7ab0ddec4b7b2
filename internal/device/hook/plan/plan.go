// Package plan reads effects.toml: the work that a bundle's hooks, or a root
// filesystem's stages, declare together with what makes each part safe to retry.
package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/platform/tomlfile"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/slot"
)

const (
	// FileName is the plan's name beside a manifest.
	FileName = "effects.toml"
	// MaxEffects bounds its entries.
	MaxEffects = 256
	// DefaultTimeout bounds a dispatch or a query unless the effect says otherwise.
	DefaultTimeout = 5 * time.Minute
)

// Point is where an effect runs: one of RAUC's hooks, or a stage.
type Point string

// The values of "on". The stages lie outside the retryable path of an install.
const (
	InstallCheck = Point(bundle.InstallCheck)
	PreInstall   = Point(bundle.PreInstall)
	Install      = Point(bundle.Install)
	PostInstall  = Point(bundle.PostInstall)

	Boot      Point = "boot"
	Confirmed Point = "confirmed"
)

// Points lists the values of "on" in the order that they are reached.
var Points = []Point{InstallCheck, PreInstall, Install, PostInstall, Boot, Confirmed}

// IsStage reports whether the point is reached in the new system, not under RAUC.
func (p Point) IsStage() bool { return p == Boot || p == Confirmed }

// IsSlotHook reports whether RAUC calls the point for one slot.
func (p Point) IsSlotHook() bool { return p != InstallCheck && !p.IsStage() }

// Hook is RAUC's name for a point that is not a stage.
func (p Point) Hook() bundle.Hook { return bundle.Hook(p) }

// Argument is how the point is named on the command line.
func (p Point) Argument() string {
	if p.IsStage() {
		return string(p)
	}
	return p.Hook().Argument()
}

// Plan is a valid effects.toml.
type Plan struct {
	Release          string            `toml:"release"`
	Transition       string            `toml:"transition"`
	Verbatim         []string          `toml:"verbatim"`
	AcceptCompatible []string          `toml:"accept_compatible"`
	Soak             tomlfile.Duration `toml:"soak"`
	StateDir         string            `toml:"state_dir"`
	DeviceIDFile     string            `toml:"device_id_file"`
	CreateLedger     bool              `toml:"create_ledger"`
	Effects          []Effect          `toml:"effect"`
	Resolutions      []Resolution      `toml:"resolution"`

	source Source
	file   *tomlfile.File
}

// Effect is one [[effect]].
type Effect struct {
	Name      string       `toml:"name"`
	Version   int          `toml:"version"`
	Class     effect.Class `toml:"class"`
	On        Point        `toml:"on"`
	SlotClass slot.Class   `toml:"slot_class"`
	OncePer   effect.Per   `toml:"once_per"`
	// Inputs are strings, whole numbers and booleans.
	Inputs map[string]any `toml:"inputs"`
	Files  []string       `toml:"files"`

	Run          []string `toml:"run"`
	Query        []string `toml:"query"`
	Precondition []string `toml:"precondition"`
	AbsentExit   []int    `toml:"absent_exit"`
	HTTP         *HTTP    `toml:"http"`
	NotDone      []int    `toml:"not_done"`

	Keyed       bool              `toml:"keyed"`
	KeyLifetime Lifetime          `toml:"key_lifetime"`
	Settle      tomlfile.Duration `toml:"settle"`
	Timeout     tomlfile.Duration `toml:"timeout"`
	Recheck     bool              `toml:"recheck"`
	OnUnknown   string            `toml:"on_unknown"`
	OnFailure   string            `toml:"on_failure"`

	Compensates        string `toml:"compensates"`
	CompensatesVersion int    `toml:"compensates_version"`
	CompensatesScope   string `toml:"compensates_scope"`

	// path is the effect's place in the file, such as "effect.2".
	path string
}

// HTTP is an effect's service.
type HTTP struct {
	URL      string `toml:"url"`
	QueryURL string `toml:"query_url"`
	// Body is any table, and is sent as JSON.
	Body        map[string]any    `toml:"body"`
	Headers     map[string]string `toml:"headers"`
	HeaderFiles map[string]string `toml:"header_files"`
	CAFile      string            `toml:"ca_file"`
	CertFile    string            `toml:"cert_file"`
	KeyFile     string            `toml:"key_file"`
	// NotDone adds to the effect's own.
	NotDone []int `toml:"not_done"`
}

// Resolution is an operator's verdict, carried to a device that has no agent.
type Resolution struct {
	// Device is for the reader: the ledger's id already names one device.
	Device   string         `toml:"device"`
	Ledger   string         `toml:"ledger"`
	Key      effect.Key     `toml:"key"`
	Dispatch uint64         `toml:"dispatch"`
	Verdict  effect.Verdict `toml:"verdict"`
	By       string         `toml:"by"`
	Reason   string         `toml:"reason"`
}

// Lifetime is a duration, or zero for "forever".
type Lifetime struct{ tomlfile.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Lifetime) UnmarshalText(text []byte) error {
	if string(text) == "forever" {
		return nil
	}
	if err := l.Duration.UnmarshalText(text); err != nil {
		return fmt.Errorf(`%w, or "forever"`, err)
	}
	if l.Milliseconds() == 0 {
		return errors.New(`must be longer than zero, or "forever"`)
	}
	return nil
}

// At returns the effects of a point, in file order. For a slot hook they are
// those of the slot's class.
func (p *Plan) At(point Point, class slot.Class) []Effect {
	return slices.DeleteFunc(slices.Clone(p.Effects), func(e Effect) bool {
		otherClass := e.SlotClass != "" && e.SlotClass != class
		return e.On != point || otherClass
	})
}

// NeedsLedger reports whether a call of the point cannot do without one. The
// install-check hook consults it on behalf of the slot hooks.
func (p *Plan) NeedsLedger(point Point, class slot.Class) bool {
	if point == InstallCheck {
		return slices.ContainsFunc(p.Effects, func(e Effect) bool { return e.Class.Ledgered() && !e.On.IsStage() })
	}
	return slices.ContainsFunc(p.At(point, class), func(e Effect) bool { return e.Class.Ledgered() })
}

// Errorf words a mistake in one field of an effect, with its file and line.
func (p *Plan) Errorf(e Effect, field, format string, args ...any) error {
	return p.file.Errorf(e.path+"."+field, "%s (effect %s)", fmt.Sprintf(format, args...), e.Name)
}

// Queryable reports whether the effect's target can be asked.
func (e Effect) Queryable() bool {
	hasQueryURL := e.HTTP != nil && e.HTTP.QueryURL != ""
	return len(e.Query) > 0 || hasQueryURL
}

// Optional reports whether the hook goes on if the effect fails.
func (e Effect) Optional() bool { return e.OnFailure == "continue" }

// Contract is what the effect promises about its target.
func (e Effect) Contract() effect.Contract {
	return effect.Contract{
		Keyed: e.Keyed, Queryable: e.Queryable(), Optional: e.Optional(),
		LifetimeMillis: e.KeyLifetime.Milliseconds(), SettleMillis: e.Settle.Milliseconds(), TimeoutMillis: e.Timeout.Milliseconds(),
	}
}

// Original is the effect that this one compensates; its Name is empty if none.
func (e Effect) Original() effect.Original {
	return effect.Original{Name: e.Compensates, Version: e.CompensatesVersion, Scope: e.CompensatesScope}
}
