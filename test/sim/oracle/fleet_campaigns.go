package oracle

import (
	"slices"
	"time"
)

// Selector picks the devices that meet each of its terms that is set.
type Selector struct{ Site, NotSite, Below, AtLeast string }

func (s Selector) matches(d *fleetDevice) bool {
	switch {
	case s.Site != "" && d.site != s.Site, s.NotSite != "" && d.site == s.NotSite:
		return false
	case s.Below != "" && !isLower(d.Version, s.Below):
		return false
	}
	return s.AtLeast == "" || d.Version == s.AtLeast || isLower(s.AtLeast, d.Version)
}

// Campaign is what an operator has asked for.
type Campaign struct {
	Name string
	Selector
	// Bundles are its release, or what a recall forbids.
	Bundles []Bundle
	// Stone is a version that those of StoneFrom take first.
	Stone           string
	From, StoneFrom []string
	Transition      string
	// Previewed are the devices of the preview that a closed campaign's start has named.
	Previewed []string

	Closed, Approval, AllowDowngrade, ManualAdvance bool
	TolerancePercent, QuorumPercent, MaxInFlight    int
	Soak, Silence                                   time.Duration
}

type campaign struct {
	Campaign
	serial int
	recall

	ended, paused, approved bool
	// pausedByRestore lasts until an operator resumes it.
	pausedByRestore bool
	shown           Shown
	steering
}

func (c *campaign) version() string { return c.Bundles[0].Version }

func (c *campaign) owns(bundle Bundle) bool { return !c.isRecall && slices.Contains(c.Bundles, bundle) }

func (c *campaign) isStopped() bool {
	return c.paused || c.shown.State == statePaused || c.shown.State == stateHalted
}

// Registered notes that the fleet has a bundle.
func (f *Fleet) Registered(bundle Bundle) { f.bundles[bundle] = true }

// Has reports whether it does.
func (f *Fleet) Has(bundle Bundle) bool { return f.bundles[bundle] }

// Labelled notes the site that an operator has given a device.
func (f *Fleet) Labelled(device, site string) {
	f.devices[device].site = site
	f.noteSelected(f.devices[device])
}

func (f *Fleet) noteSelected(d *fleetDevice) {
	for _, c := range f.campaigns {
		if !c.Closed && c.matches(d) {
			f.place(c, d).selected = true
		}
	}
}

func (f *Fleet) add(asked Campaign) *campaign {
	f.launched++
	c := &campaign{Campaign: asked, serial: f.launched}
	f.campaigns = append(f.campaigns, c)
	return c
}

// Started checks the start of a campaign.
func (f *Fleet) Started(asked Campaign) {
	for _, bundle := range asked.Bundles {
		f.Require(!f.isRecalledEverywhere(bundle), RecalledGiven, "%s was started for %v, which is recalled everywhere", asked.Name, bundle)
	}
	c := f.add(asked)
	for _, d := range f.devices {
		if c.matches(d) || slices.Contains(c.Previewed, d.id) {
			*f.place(c, d) = place{selected: true, counted: d.Version}
		}
	}
}

// Cancelled notes that a campaign is taken back from one device or, if that is empty, from all.
func (f *Fleet) Cancelled(name, device string) {
	if c := f.named(name); device == "" {
		c.ended = true
	} else {
		f.place(c, f.devices[device]).cancelled = true
	}
}

// Approved notes an approval for one device or, if that is empty, for all.
func (f *Fleet) Approved(name, device string) {
	if c := f.named(name); device == "" {
		c.approved = true
	} else {
		f.place(c, f.devices[device]).approved = true
	}
}

// Retried notes that a device may make another attempt, even in the present pause or halt.
func (f *Fleet) Retried(name, device string) {
	c := f.named(name)
	p := f.place(c, f.devices[device])
	p.retried, p.passes = true, c.isStopped()
}

// Paused notes a pause.
func (f *Fleet) Paused(name string) {
	c := f.named(name)
	c.paused = true
	f.endPasses(c)
}

func (f *Fleet) endPasses(c *campaign) {
	for _, d := range f.devices {
		f.place(c, d).passes = false
	}
}
