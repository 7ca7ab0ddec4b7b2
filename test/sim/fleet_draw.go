package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/test/sim/oracle"
)

// This file draws a fleet and its campaigns.

// secondBoard is the compatible of some devices in a rollout.
const secondBoard = "pawl-rig-2"

var sites = []string{"berlin", "paris"}

func (s *server) drawFleet() {
	devices, twoBoards := pick(s.world, 1, 1, 2), false
	if s.isRollout {
		devices, twoBoards = pick(s.world, 2, 3, 3, 4), s.oneIn(3)
	}
	for i := range devices {
		var made origin
		if twoBoards && i%2 == 1 {
			made.Compatible = secondBoard
		}
		if s.isRollout {
			made.Flashed, made.Late, made.Unholdable = pick(s.world, "", "1", "1", "1", "2", "3"), i > 0 && s.oneIn(4), s.oneIn(10)
		}
		b := s.addBoard(made)
		b.server = s
		s.truth.Built(string(b.id), b.own(s.releases[0]).name().Board)
		if !b.Late || s.oneIn(2) {
			s.label(b)
		}
	}
	for _, r := range s.releases {
		if !s.oneIn(4) {
			s.register(r)
		}
	}
}

// label lists a board at one of the sites.
func (s *server) label(b *board) {
	site := pick(s.world, sites...)
	s.logf("the operator lists %s in %s", b.id, site)
	if s.accepted(s.Devices.Import(background, admin, strings.NewReader(fmt.Sprintf("id,site\n%s,%s\n", b.id, site)))) {
		s.truth.Labelled(string(b.id), site)
	}
}

// register gives the fleet a release's bundle for each board. In the storm, the second board's may come later.
func (s *server) register(r *release) {
	for _, b := range s.boards {
		own := b.own(r)
		if own != r && s.storming && s.oneIn(4) {
			continue
		}
		info := fleet.BundleInfo{Version: r.version, Compatible: own.name().Board, SHA256: own.artifact.SHA256}
		remote := fleet.RemoteBundle{BundleInfo: info, URL: "https://cdn.example/" + string(info.SHA256), Size: own.artifact.Size}
		if s.accepted(s.Bundles.Register(background, admin, remote)) {
			s.truth.Registered(own.name())
		}
	}
}

// drawCampaign is what an operator may ask for in the storm.
func (s *server) drawCampaign(r *release) (fleet.Spec, oracle.Selector) {
	spec := fleet.Spec{
		Bundle: digest.SHA256(r.version), Waves: pick(s.world, []int{100}, []int{50, 100}, []int{25, 50, 100}, []int{25, 50, 100}),
		SoakSeconds: pick(s.world, 0, 30, 60), SilenceSeconds: pick(s.world, 0, 30, 30),
		MaxFailurePercent: pick(s.world, 0, 0, 0, 50), QuorumPercent: pick(s.world, 0, 0, 0, 50), MaxInFlight: pick(s.world, 0, 0, 0, 0, 1),
		Canaries: pick(s.world, 0, 0, 0, 0, 1), ManualAdvance: s.oneIn(8), Closed: s.oneIn(8), AllowDowngrade: s.oneIn(8),
		Attempts: 1 + s.random.IntN(3), Approval: s.oneIn(8), Transition: r.transition(),
	}
	// The checkers count such an effect once for a release, so a product with one keeps to one transition.
	if !slices.ContainsFunc(r.kinds, func(k kind) bool { return k.per == "transition" }) {
		spec.Transition += pick(s.world, "", "-again", "-anew")
	}
	stone, odds := pick(s.world, s.releases...), 4
	if last := s.someCampaign(); last.Kind == rollout.KindRecall {
		stone, odds = s.release(last.Bundles[0].Version), 2
	}
	if stone != r && s.oneIn(odds) {
		s.count("campaign with a stepping stone")
		s.register(stone)
		spec.FromVersions, spec.Via = []string{stone.version}, []fleet.Stone{{Bundle: digest.SHA256(stone.version), FromVersions: s.versionsBut(r)}}
	}
	var selector oracle.Selector
	if site := pick(s.world, sites...); s.isRollout && s.oneIn(2) {
		selector = pick(s.world, oracle.Selector{Site: site}, oracle.Selector{NotSite: site}, oracle.Selector{Below: r.version},
			oracle.Selector{AtLeast: "2"}, oracle.Selector{Site: site, Below: "3"})
	}
	return spec, selector
}

func (s *server) versionsBut(r *release) []string {
	versions := []string{factory}
	for _, other := range s.releases {
		if other != r {
			versions = append(versions, other.version)
		}
	}
	return versions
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

// asked is a campaign as the checkers know it. bundles are those that the fleet has named for its version.
func asked(spec fleet.Spec, selector oracle.Selector, bundles []fleet.Bundle) oracle.Campaign {
	c := oracle.Campaign{
		Name: spec.Name, Selector: selector, Bundles: namesOf(bundles), From: spec.FromVersions, Transition: spec.Transition,
		Closed: spec.Closed, Approval: spec.Approval, AllowDowngrade: spec.AllowDowngrade, ManualAdvance: spec.ManualAdvance,
		TolerancePercent: spec.MaxFailurePercent, QuorumPercent: cmp.Or(spec.QuorumPercent, 100), MaxInFlight: spec.MaxInFlight,
		Soak: time.Duration(spec.SoakSeconds) * time.Second, Silence: time.Duration(cmp.Or(spec.SilenceSeconds, 1800)) * time.Second,
	}
	for _, stone := range spec.Via {
		c.Stone, c.StoneFrom = string(stone.Bundle), stone.FromVersions
	}
	return c
}

func namesOf(bundles []fleet.Bundle) (names []oracle.Bundle) {
	for _, bundle := range bundles {
		names = append(names, oracle.Bundle{Version: bundle.Version, Board: bundle.Compatible})
	}
	return names
}
