// Package doctor judges how Pawl is integrated into a device. It does no I/O
// beyond the file tree that it is given: the caller gathers the facts.
package doctor

import (
	"fmt"
	"slices"

	"pawl/internal/platform/mounts"
	"pawl/internal/rauc"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// Grade is how much a finding matters.
type Grade string

// The grades.
const (
	OK Grade = "ok"
	// Warn means that every promise holds, but some work waits or takes a longer way.
	Warn Grade = "warn"
	// Fail means that updates will not work, or will not be safe.
	Fail Grade = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Check string `json:"check"`
	Grade Grade  `json:"grade"`
	Text  string `json:"reason"`
	Next  string `json:"next,omitempty"`
}

// Result is a fact, or why it could not be had.
type Result[Fact any] struct {
	Value Fact
	Err   error
}

// ResultOf makes a Result of a function's results.
func ResultOf[Fact any](value Fact, err error) Result[Fact] { return Result[Fact]{value, err} }

// Facts are what the checks look at.
type Facts struct {
	// ConfigFaults are the settings, and the files that they name, which cannot be used.
	ConfigFaults []*reason.Reason

	StateDir string
	// Volatile says why the state would not last; VolatileAllowed overrides it.
	Volatile        error
	VolatileAllowed bool
	// MirrorSharesFilesystem is whether mirror_dir shares a filesystem with the state.
	MirrorSharesFilesystem bool
	// StateMounts are where state_dir and mirror_dir lie.
	StateMounts  []mounts.Mount
	Status       Result[protocol.Status]
	AgentRunning bool

	SystemConf Result[rauc.SystemConf]
	// VolatileStatus says why RAUC's central status file would not last.
	VolatileStatus error
	Version        Result[string]
	Slots          Result[slot.Snapshot]

	ClockTrusted, HasWindows bool
	// MarkGoodUnits are the enabled services and boot scripts that mark the slot good by themselves.
	MarkGoodUnits []string
	// Unrunnable says, for each of the config's commands that cannot run, why.
	Unrunnable []error
	// StagesErr says what is wrong with the root filesystem's plan.
	StagesErr error
}

// Check runs every check.
func Check(f Facts) []Finding {
	return slices.Concat(f.location(), f.records(), f.systemConf(), f.version(), f.bus(), f.clock(), f.markGood(), f.config(), f.commands())
}

// Failed reports whether any finding is a failure.
func Failed(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(finding Finding) bool { return finding.Grade == Fail })
}

// report collects the findings of one check.
type report struct {
	check    string
	findings []Finding
}

func (r *report) add(grade Grade, next, format string, args ...any) {
	r.findings = append(r.findings, Finding{Check: r.check, Grade: grade, Text: fmt.Sprintf(format, args...), Next: next})
}

func (r *report) fail(err error) { r.add(Fail, reason.Of(err).Next, "%v", err) }

// orOK returns the findings, or else one that says what is well.
func (r *report) orOK(format string, args ...any) []Finding {
	if len(r.findings) == 0 {
		r.add(OK, "", format, args...)
	}
	return r.findings
}
