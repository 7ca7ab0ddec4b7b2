package agent

import (
	"context"
	"sync"
	"time"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/host"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/reason"
)

// This file follows the site file. The agent starts again to take up a change, between two of its steps.

const (
	// A fleet URL that is on trial is tried after a pause that doubles between these.
	minURLTrialPause = time.Second
	maxURLTrialPause = time.Hour
	// firstURLGrace is how long the first URL of a device must fail before the image's is tried.
	firstURLGrace = 30 * time.Second
)

// runBeside does the work that must not hold up the loop, until the context ends.
func (a *Agent) runBeside(ctx context.Context, h *host.Host, version string, wake func()) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { a.keepInventory(ctx, Exec{Timeout: a.Config.CommandTimeout.Duration, Secrets: h.Secrets}) })
	if !a.Config.Site.InForce() {
		return
	}
	restartIf := func(changed bool, what string) {
		if changed {
			_ = a.Device.Store.Log(ctx, reason.SiteChanged.Because("%s", what).Entry(reason.Noted)) // The loop reports state that cannot be written.
			a.outdated.Store(true)
			wake()
		}
	}
	workers.Go(func() {
		restartIf(a.proveURL(ctx, version), "another fleet URL has accepted this device, and is now used")
	})
	if err := a.Config.KeepSoundSite(); err != nil {
		logline.Warn("no copy is kept of the site file", "error", err)
	}
	restartIf(a.awaitSiteChange(ctx), "the site file has changed, and is read again")
}

// awaitSiteChange reports false if the context ends first. A file that is being written must read the same twice.
func (a *Agent) awaitSiteChange(ctx context.Context) bool {
	for last := a.Config.Site.Content; ctx.Err() == nil; sleep(ctx, repairInterval, nil) {
		read := a.Config.ReadSiteFile()
		if read == last && read != a.Config.Site.Content {
			return true
		}
		last = read
	}
	return false
}

// proveURL finds out which of the site's fleet URLs accepts the device, and saves that.
// It reports true if that is not the one in use.
func (a *Agent) proveURL(ctx context.Context, version string) bool {
	site, isAccepted := a.Config.Site, a.urlTrial(version)
	onTrial := site.URLProven && site.OtherURL != ""
	for pause := minURLTrialPause; a.Link != nil && ctx.Err() == nil; pause = min(2*pause, maxURLTrialPause) {
		sleep(ctx, pause, nil)
		switch link := a.Link(); {
		case link.Reached && !onTrial:
			a.saveProvenURL(a.Config.Fleet.URL)
			return false
		case link.At.Boot == "" || ctx.Err() != nil: // The first check-in may be making the credential.
			pause = minURLTrialPause / 2
		case a.otherURLIsDue(ctx) && isAccepted(ctx) && a.saveProvenURL(site.OtherURL):
			return true
		}
	}
	return false
}

// otherURLIsDue keeps a device of one site from enrolling with the image's fleet only because its network was late.
func (a *Agent) otherURLIsDue(ctx context.Context) bool {
	if site := a.Config.Site; site.OtherURL == "" || site.URLProven {
		return site.OtherURL != ""
	}
	now, err := a.Device.Clock.Now()
	if err != nil || now.AtLeastSince(a.Link().FailingSince) < firstURLGrace {
		return false
	}
	a.checkIn(ctx)
	return !a.Link().Reached
}

// urlTrial returns what checks in at the site's other URL, and reports whether that accepted the device.
func (a *Agent) urlTrial(version string) func(context.Context) bool {
	fleet, logged := a.Config.Fleet, false
	fleet.URL = a.Config.Site.OtherURL
	trial, err := uplink.New(uplink.Options{
		Config: fleet, StateDir: a.Config.StateDir, Device: a.Device, FS: durable.OS{}, Clock: a.Device.Clock, Random: a.Random, Agent: version,
	})
	return func(ctx context.Context) bool {
		if err != nil {
			return false // There is no other URL.
		}
		if failure := trial.CheckInNow(ctx).Failure; failure != nil && !logged {
			why := reason.BadSite.Because("the fleet URL %s is not taken up: %s", fleet.URL, failure.Text)
			logged = a.Device.Store.LogNews(ctx, why.Entry(reason.Noted)) == nil
		}
		return trial.Link().Up()
	}
}

func (a *Agent) saveProvenURL(url string) bool {
	err := a.Config.KeepProvenURL(url)
	if err != nil {
		logline.Warn("the fleet URL that works cannot be saved", "error", err)
	}
	return err == nil
}
