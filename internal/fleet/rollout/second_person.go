package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// Settings are the fleet's own.
type Settings struct {
	SecondPerson bool `json:"second_person,omitzero"`
}

// Gate keeps a campaign's first wave shut, or a recall's fallback back, until a second person releases it.
type Gate struct {
	Author Actor `json:"author"`
	// Downgrades counts those that its start found.
	Downgrades int       `json:"downgrades,omitzero"`
	ReleasedBy string    `json:"released_by,omitempty"`
	ReleasedAt time.Time `json:"released_at,omitzero"`
	// Seen are the bundles that the release showed, each with the version that it had then.
	Seen []Run `json:"seen,omitempty"`
}

// GateFor returns the gate of a new campaign or a new fallback, or nil if the fleet asks for none.
func (f *FleetState) GateFor(author Actor) *Gate {
	if !f.Settings.SecondPerson {
		return nil
	}
	return &Gate{Author: author}
}

// isGated stays true for a campaign that has ended unreleased. Such a one bears on no decision about a device.
func (c *Campaign) isGated() bool { return c.Gate != nil && c.Gate.ReleasedBy == "" }

// AwaitsRelease reports whether a second person is asked for.
func (c *Campaign) AwaitsRelease() bool { return c.isGated() && !c.State.Ended() }

// OpenFirstWave starts a campaign that has listed its devices, unless it awaits its release.
func (c *Campaign) OpenFirstWave(now time.Time) (opened bool) {
	if opened = !c.isGated(); opened {
		c.Waves[0].OpenedAt = now
	}
	return opened
}

// Unseen lists, in order of digest, the bundles that have one of these versions and would be a
// way back for the campaign's devices, if only a second person had seen them.
func (f *FleetState) Unseen(c *Campaign, versions []string) []Bundle {
	return f.bundlesWhere(func(b Bundle) bool {
		_, isOwn := c.installOf(b.SHA256)
		return b.Version != "" && slices.Contains(versions, b.Version) && !isOwn && !b.IsDeleted() && !f.isSeen(b)
	})
}

// isSeen reports whether a bundle's version counts, though it may be only one person's word.
// A recall gives a bundle to devices for that word alone.
func (f *FleetState) isSeen(b Bundle) bool {
	return !f.Settings.SecondPerson || !b.Unseen || slices.ContainsFunc(f.Campaigns, func(c *Campaign) bool {
		return c.Gate != nil && slices.ContainsFunc(c.Gate.Seen, func(seen Run) bool { return seen.Bundle == b.SHA256 && seen.Version == b.Version })
	})
}

// PendingRelease is what a release would let happen now.
type PendingRelease struct {
	Campaign *Campaign
	// Devices counts those that the campaign's selector takes in.
	Devices  int
	WaysBack []Bundle
}

// shown are the bundles that a release agrees to.
func (f *FleetState) shown(p PendingRelease) (seen []Run) {
	for _, offered := range p.Campaign.OfferedBundles() {
		seen = append(seen, Run{Bundle: offered.SHA256, Version: f.Bundles[offered.SHA256].Version})
	}
	for _, b := range p.WaysBack {
		seen = append(seen, Run{Bundle: b.SHA256, Version: b.Version})
	}
	return seen
}

// ReleaseID is what a release names. A restore may give a campaign's number and name to another, so its time and settings count too.
func (f *FleetState) ReleaseID(p PendingRelease) string {
	c := p.Campaign
	terms := fmt.Sprintf("%d %d %+v %+v %+v", c.ID, c.CreatedAt.UnixMilli(), c.Spec, c.Gate.Author, f.shown(p))
	return digest.Of([]byte(terms)).Short() + "-" + strconv.Itoa(p.Devices)
}

// CheckSecondPerson refuses the author, and whoever may be the author under another name.
func (f *FleetState) CheckSecondPerson(c *Campaign, by Actor) error {
	var relation string
	switch author := c.Gate.Author; {
	case !f.Settings.SecondPerson:
		return nil
	case by == author:
		relation = by.Name + " is its author"
	case by.Person.isPipeline():
		relation = by.Name + " is a pipeline, which its author may have started"
	case by.Person == author.Person:
		relation = fmt.Sprintf("%s is the same person as its author, %s", by.Name, author.Name)
	case author.Person.made(by.Person):
		relation = fmt.Sprintf("token %s stems from that of its author, %s", by.Name, author.Name)
	case by.Person.made(author.Person):
		relation = fmt.Sprintf("the token of its author, %s, stems from token %s", author.Name, by.Name)
	default:
		return nil
	}
	return reason.Forbidden.Because("%s takes a second person, and %s", c.gated(), relation).
		Then("ask somebody who has signed in as themselves, or whose token neither made the author's nor was made by it")
}

// gated names what a gate keeps back.
func (c *Campaign) gated() string {
	if c.Kind == KindRecall {
		return "the fallback of " + c.title()
	}
	return c.title()
}

// CheckAwaitsRelease refuses to release what waits for nobody.
func (c *Campaign) CheckAwaitsRelease() error {
	switch {
	case c.State.Ended():
		return c.CheckLive("released")
	case c.Gate == nil:
		return reason.WrongState.Because("%s waits for no second person", c.title())
	case !c.isGated():
		return reason.Stale.Because("%s was already released by %s", c.gated(), c.Gate.ReleasedBy)
	}
	return nil
}

// Release returns the campaign once a second person has agreed to it. seen is the ReleaseID that they saw.
func (f *FleetState) Release(p PendingRelease, seen string, by Actor, now time.Time) (*Campaign, error) {
	c := p.Campaign.Clone()
	if err := c.CheckAwaitsRelease(); err != nil {
		return nil, err
	}
	if err := f.CheckSecondPerson(c, by); err != nil {
		return nil, err
	}
	if err := f.checkReleaseID(p, seen); err != nil {
		return nil, err
	}
	// With an open wave, its pause would hold devices that other campaigns want.
	if c.Kind == KindInstall && c.State == Paused {
		return nil, reason.WrongState.Because("%s, so it cannot be released", c.describeState(nil)).Then("resume it first: pawl-fleet campaign resume %s", Operand(c.Spec.Name))
	}
	gate := *c.Gate
	gate.ReleasedBy, gate.ReleasedAt, gate.Seen = by.Name, now, f.shown(p)
	if c.Gate = &gate; c.Kind == KindInstall {
		c.OpenFirstWave(now)
	}
	return c, nil
}

func (f *FleetState) checkReleaseID(p PendingRelease, seen string) error {
	terms, devices, _ := strings.Cut(seen, "-")
	counted, err := strconv.Atoi(devices)
	var refusal *reason.Reason
	switch title := p.Campaign.gated(); {
	case err != nil:
		refusal = reason.BadRequest.Because("the release does not name what you saw of %s", title)
	case !strings.HasPrefix(f.ReleaseID(p), terms+"-"):
		refusal = reason.Stale.Because("%s is not what you saw: its settings, its bundles or its ways back are others", title)
	case p.Devices > counted:
		refusal = reason.Stale.Because("%s took in %d devices when you looked, and now it takes in %d", title, counted, p.Devices)
	default:
		return nil
	}
	return refusal.Then("look at it again, and use the command that this prints: pawl-fleet campaign show %s", Operand(p.Campaign.Spec.Name))
}

func (c *Campaign) howToRelease() string {
	return "have another person look at it and release it: pawl-fleet campaign show " + Operand(c.Spec.Name)
}

func (c *Campaign) whyGated() *reason.Reason {
	return reason.CampaignRunning.Because("it gives nothing until a second person releases it; its author is %s", c.Gate.Author.Name).Then("%s", c.howToRelease())
}

// releaseNeeds leaves out a paused campaign, which cannot be released, and a fallback that no device may need.
func (f *FleetState) releaseNeeds() (needs []Need) {
	for _, c := range f.Campaigns {
		if c.AwaitsRelease() && c.State == Running {
			needs = append(needs, Need{ID: needIn(NeedSecondPerson, c.ID, ""), Subject: c.Spec.Name, Campaign: c.ID,
				Reason: fmt.Sprintf("%s waits for a second person; its author is %s", c.gated(), c.Gate.Author.Name), Next: c.howToRelease()})
		}
	}
	return needs
}

// whyAwaited explains an idle device that a campaign will reach once it is released, or is nil.
func (f *FleetState) whyAwaited(d *Device) *reason.Reason {
	for _, c := range slices.Backward(f.Campaigns[min(f.floor(d)-1, f.LastCampaign()):]) {
		if c.Kind != KindInstall || !c.AwaitsRelease() {
			continue
		}
		member, listed := d.Member(c.ID)
		_, fits := f.bundleFor(c.Final().Bundles, d.Compatible())
		if mayJoin := listed && !member.Cancelled || !listed && !c.Spec.Closed; mayJoin && fits && c.selector.Matches(d) {
			return reason.AwaitingWave.Because("the device is in campaign %s, which waits for a second person to release it", c.Spec.Name).Then("%s", c.howToRelease())
		}
	}
	return nil
}

// releaserOf names the second person who let a campaign or a recall give this bundle, if one did.
func (c *Campaign) releaserOf(bundle digest.SHA256) string {
	if c.Gate == nil || c.Recall != nil && !c.Recall.Fallback.Has(bundle) {
		return ""
	}
	return c.Gate.ReleasedBy
}
