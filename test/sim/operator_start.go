package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
)

// This file starts a fleet's campaigns.

// plannedCampaign is one that the operator is about to start. seen is zero unless they have looked at its preview.
type plannedCampaign struct {
	spec     fleet.Spec
	selector oracle.Selector
	seen     fleet.Preview
}

// register gives the fleet a release's bundle for each board.
func (s *server) register(r *release, firstBoardOnly bool) (registered bool) {
	for _, b := range s.boards {
		own := b.own(r)
		if own != r && firstBoardOnly {
			continue
		}
		info := fleet.BundleInfo{Version: r.version, Compatible: own.name().Board, SHA256: own.artifact.SHA256}
		remote := fleet.RemoteBundle{BundleInfo: info, URL: "https://cdn.example/" + string(info.SHA256), Size: own.artifact.Size}
		if !s.truth.Has(own.name()) && s.accepted(s.Bundles.Register(background, admin, remote)) {
			s.truth.Registered(own.name())
			registered = true
		}
	}
	return registered
}

func (s *server) plan(step scenario.Start) (planned plannedCampaign) {
	for _, version := range []string{step.Bundle, cmp.Or(step.Via, step.Bundle)} {
		if r := s.release(version); !s.truth.Has(r.name()) {
			s.register(r, false)
		}
	}
	s.changed()
	r := s.release(step.Bundle)
	planned.selector = oracle.Selector{Site: step.Site, NotSite: step.NotSite, Below: step.Below, AtLeast: step.AtLeast}
	planned.spec = fleet.Spec{
		Name: step.Name, Bundle: digest.SHA256(r.version), Selector: spell(planned.selector), Waves: slices.Concat(step.Waves, []int{100}),
		SoakSeconds: int(step.Soak.Seconds()), SilenceSeconds: int(step.Silence.Seconds()),
		MaxFailurePercent: step.MaxFailures, QuorumPercent: step.Quorum, MaxInFlight: step.MaxInFlight, Canaries: step.Canaries,
		ManualAdvance: step.ManualAdvance, Closed: step.Closed, AllowDowngrade: step.AllowDowngrade,
		Attempts: max(step.Attempts, 1), Approval: step.Approval, NotBefore: s.after(step.NotBefore), NotAfter: s.after(step.NotAfter),
		FromVersions: step.From, Transition: r.transition(),
	}
	// The checkers count such an effect once for a release, so a product with one keeps to one transition.
	if !slices.ContainsFunc(r.kinds, func(k kind) bool { return k.per == "transition" }) {
		planned.spec.Transition += step.Transition
	}
	if step.Via != "" {
		others := slices.DeleteFunc(slices.Concat([]string{factory}, scenario.Versions), func(version string) bool { return version == r.version })
		planned.spec.FromVersions, planned.spec.Via = []string{step.Via}, []fleet.Stone{{Bundle: digest.SHA256(step.Via), FromVersions: others}}
	}
	return planned
}

func (s *server) preview(step scenario.Start) bool {
	planned := s.plan(step)
	planned.seen, _ = s.Campaigns.Preview(background, admin, planned.spec) // The start is then refused too, or names nothing.
	planned.spec.Preview = planned.seen.ID
	s.previews[step.Name] = planned
	return true
}

func (s *server) startCampaign(step scenario.Start) bool {
	planned, ok := s.previews[step.Name]
	if step.Bundle != "" {
		planned, ok = s.plan(step), true
	}
	if _, exists := s.campaign(step.Name); !ok || exists {
		return false
	}
	c, err := s.Campaigns.Create(background, admin, planned.spec)
	if !s.accepted(c, err) {
		return false
	}
	s.truth.Started(planned.asked(c.Bundles))
	if s.changed(); planned.spec.Preview != "" {
		s.truth.StartedAsPreviewed(step.Name, planned.seen.Downgraded)
	}
	return true
}

func spell(selector oracle.Selector) string {
	var terms []string
	for _, term := range [][2]string{{"site=", selector.Site}, {"site!=", selector.NotSite}, {"version<", selector.Below}, {"version>=", selector.AtLeast}} {
		if term[1] != "" {
			terms = append(terms, term[0]+term[1])
		}
	}
	return cmp.Or(strings.Join(terms, ", "), "all")
}

// asked is the campaign as the checkers know it. bundles are those that the fleet has named for its version.
func (p plannedCampaign) asked(bundles []fleet.Bundle) oracle.Campaign {
	spec := p.spec
	c := oracle.Campaign{
		Name: spec.Name, Selector: p.selector, Bundles: namesOf(bundles), From: spec.FromVersions, Transition: spec.Transition,
		Closed: spec.Closed, Approval: spec.Approval, AllowDowngrade: spec.AllowDowngrade, ManualAdvance: spec.ManualAdvance,
		TolerancePercent: spec.MaxFailurePercent, QuorumPercent: cmp.Or(spec.QuorumPercent, 100), MaxInFlight: spec.MaxInFlight,
		Soak: time.Duration(spec.SoakSeconds) * time.Second, Silence: time.Duration(cmp.Or(spec.SilenceSeconds, 1800)) * time.Second,
	}
	for _, stone := range spec.Via {
		c.Stone, c.StoneFrom = string(stone.Bundle), stone.FromVersions
	}
	for _, member := range p.seen.Members {
		if spec.Closed {
			c.Previewed = append(c.Previewed, string(member.ID))
		}
	}
	return c
}

func namesOf(bundles []fleet.Bundle) (names []oracle.Bundle) {
	for _, bundle := range bundles {
		names = append(names, oracle.Bundle{Version: bundle.Version, Board: bundle.Compatible})
	}
	return names
}
