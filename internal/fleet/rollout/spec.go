package rollout

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// Spec is what an operator asks of a campaign. fleet.Spec explains each field.
type Spec struct {
	Name string `json:"name"`
	// Bundle is a digest, or the version of a release with several bundles.
	Bundle   string `json:"bundle"`
	Selector string `json:"selector"`
	Closed   bool   `json:"closed,omitzero"`
	Among    string `json:"among,omitempty"`

	Waves             []int `json:"waves,omitempty"`
	MaxFailurePercent int   `json:"max_failure_percent,omitzero"`
	QuorumPercent     int   `json:"quorum_percent,omitzero"`
	SoakSeconds       int   `json:"soak_seconds,omitzero"`
	SilenceSeconds    int   `json:"silence_seconds,omitzero"`
	Canaries          int   `json:"canaries,omitzero"`
	ManualAdvance     bool  `json:"manual_advance,omitzero"`
	MaxInFlight       int   `json:"max_in_flight,omitzero"`
	AllowDowngrade    bool  `json:"allow_downgrade,omitzero"`
	CountWritten      bool  `json:"count_written,omitzero"`

	Attempts     int       `json:"attempts,omitzero"`
	Approval     bool      `json:"approval,omitzero"`
	NotBefore    time.Time `json:"not_before,omitzero"`
	NotAfter     time.Time `json:"not_after,omitzero"`
	Transition   string    `json:"transition,omitempty"`
	FromVersions []string  `json:"from_versions,omitempty"`
	Via          []Stone   `json:"via,omitempty"`
}

// Stone is a release that devices of some versions must take first.
type Stone struct {
	Bundle       string   `json:"bundle"`
	FromVersions []string `json:"from_versions"`
}

// The defaults and limits of a spec.
const (
	DefaultAttempts = 3
	DefaultSilence  = 30 * time.Minute
	MaxWaves        = 20
	MaxStones       = 8
	maxNameBytes    = 100
	maxVersions     = 64
	maxSeconds      = 365 * 24 * 60 * 60
)

// Normalise fills in the defaults and spells the selector and the bundles one way, or says what is wrong.
func (f *FleetState) Normalise(s Spec) (Spec, error) {
	s.Via = slices.Clone(s.Via)
	names := []*string{&s.Bundle}
	for i := range s.Via {
		names = append(names, &s.Via[i].Bundle)
	}
	for _, name := range names {
		release, err := f.ReleaseNamed(*name)
		if err != nil {
			return s, err
		}
		*name = f.nameOf(release)
	}
	s.Name = strings.TrimSpace(s.Name)
	if strings.TrimSpace(s.Selector) == "" {
		return s, reason.BadRequest.Because(`the selector is empty: to reach every device, write "all"`)
	}
	selector, err := ParseSelector(s.Selector)
	if err != nil {
		return s, err
	}
	s.Selector, s.Closed = selector.String(), s.Closed || s.Among != ""
	if len(s.Waves) == 0 {
		s.Waves = []int{5, 25, 100}
	}
	s.QuorumPercent = cmp.Or(s.QuorumPercent, 100)
	s.SilenceSeconds = cmp.Or(s.SilenceSeconds, int(DefaultSilence.Seconds()))
	s.Attempts = cmp.Or(s.Attempts, DefaultAttempts)
	s.NotBefore, s.NotAfter = s.NotBefore.UTC(), s.NotAfter.UTC()
	return s, s.check()
}

// Same reports whether two normalised specs ask the same.
func (s Spec) Same(other Spec) bool {
	mine, _ := json.Marshal(s)
	theirs, _ := json.Marshal(other)
	return bytes.Equal(mine, theirs)
}

func (s Spec) check() error {
	rising := len(s.Waves) <= MaxWaves && s.Waves[0] > 0 && s.Waves[len(s.Waves)-1] == 100
	for i := 1; i < len(s.Waves); i++ {
		rising = rising && s.Waves[i] > s.Waves[i-1]
	}
	refuse := reason.BadRequest.Because
	switch {
	case !rising:
		return refuse("waves must be at most %d percentages that rise to 100, such as 5, 25, 100", MaxWaves)
	case s.MaxFailurePercent < 0 || s.MaxFailurePercent > 100:
		return refuse("max_failure_percent is %d: it must be from 0 to 100", s.MaxFailurePercent)
	case s.QuorumPercent < 1 || s.QuorumPercent > 100:
		return refuse("quorum_percent is %d: it must be from 1 to 100", s.QuorumPercent)
	case min(s.SoakSeconds, s.SilenceSeconds) < 0 || max(s.SoakSeconds, s.SilenceSeconds) > maxSeconds:
		return refuse("soak_seconds and silence_seconds must be from 0 to a year")
	case s.Canaries < 0 || s.MaxInFlight < 0:
		return refuse("canaries and max_in_flight must not be negative")
	case s.Attempts < 1 || s.Attempts > 100:
		return refuse("attempts is %d: it must be from 1 to 100", s.Attempts)
	case len(s.Via) > MaxStones:
		return refuse("via has more than %d stepping stones", MaxStones)
	case len(s.Via) > 0 && len(s.FromVersions) == 0:
		return refuse("stepping stones need from_versions: the versions that may go straight to the campaign's bundle")
	case slices.ContainsFunc(s.Via, func(stone Stone) bool { return len(stone.FromVersions) == 0 }):
		return refuse("each stepping stone needs from_versions, or it would downgrade newer devices")
	case len(s.FromVersions) > maxVersions || slices.ContainsFunc(s.Via, func(stone Stone) bool { return len(stone.FromVersions) > maxVersions }):
		return refuse("from_versions has more than %d versions", maxVersions)
	}
	if err := visible.Check(s.Transition); err != nil {
		return refuse("transition %v", err).Then("correct it: it enters the keys of effects")
	}
	return CheckName("campaign", s.Name)
}

// CheckName says what is wrong with the name of a campaign or a token. A name
// can stand in a URL's path, and is never taken for an id.
func CheckName(of, name string) error {
	switch {
	case name == "" || len(name) > maxNameBytes:
		return reason.BadRequest.Because("a %s needs a name of 1 to %d bytes", of, maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.Contains(name, "/") || strings.Trim(name, ".") == "" || name != strings.TrimSpace(name):
		return reason.BadRequest.Because("the %s's name %q has a slash, a control character, a space at either end or only dots", of, name)
	case strings.Trim(name, "0123456789") == "":
		return reason.BadRequest.Because("the %s's name %q would be taken for an id: add a letter", of, name)
	}
	return nil
}
