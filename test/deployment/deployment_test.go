// Package deployment_test sets a fleet up as the manual says, and steers a rollout through it. Chromium,
// nginx, TLS, two replicas, PostgreSQL, the agents and RAUC are real. The boards' slots are files, and
// their bootloader is SIMULATED.
package deployment_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pawl/internal/demo/board"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/browser"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

func TestRolloutThroughTheConsoleOverTwoReplicas(t *testing.T) {
	s := newSite(t)
	devices := []*device{s.newDevice("gw-1"), s.newDevice("gw-2"), s.newDevice("gw-3")}
	hosted, uploaded := s.build("2.0", 0), s.build("3.0", 2<<20) // That is more than nginx takes by default.

	tab := browser.Start(t, s.nginx.fleet.certificate).NewTab(t)
	tab.Open(s.nginx.fleet.url + "/sign-in")
	tab.Fill("Operator token", s.adminToken)
	tab.Follow("Sign in")
	tab.Follow("Bundles")
	register(tab, "2.0", hosted, s.nginx.bundles.url+s.bundleHost.publish(hosted))
	upload(t, tab, "3.0", uploaded)

	t.Log("The canary takes 2.0 from the other host.")
	s.startCampaign(tab, "spring", "2.0", "1")
	tab.See("#wave-1", "1 of 1 succeeded") // The page is not loaded again, so this came through nginx's event stream.
	slices.SortFunc(devices, func(a, b *device) int { return b.InstallsStarted() - a.InstallsStarted() })
	canary, rest := devices[0], devices[1:]
	canary.expect("2.0", "2.0")
	for _, d := range rest {
		d.expect(board.FactoryVersion)
		d.setReady(false)
	}

	t.Log("A pause holds the second wave, which has its intent.")
	tab.Click("Open wave 2…")
	tab.Follow("Open wave 2")
	for _, d := range rest {
		d.awaitHold(reason.NotReady)
	}
	tab.Follow("Pause")
	for _, d := range rest {
		d.awaitHold(reason.CampaignPaused)
		d.setReady(true)
	}
	for _, each := range s.replicas {
		if s.nginx.served(each.address, protocol.CheckInPath) == 0 {
			t.Errorf("the replica at %s has answered no check-in", each.address)
		}
	}

	t.Log("The replica that took the upload dies.")
	survivor := s.killReplica(s.nginx.uploadedTo(uploaded.Artifact.Size))
	for _, d := range rest {
		d.checkIn()
		d.awaitHold(reason.CampaignPaused)
		d.expect(board.FactoryVersion)
	}
	tab.Follow("Resume")
	tab.See("#wave-2", "2 of 2 succeeded")
	for _, d := range devices {
		d.expect("2.0", "2.0")
	}

	t.Log("The other replica serves that upload.")
	s.startCampaign(tab, "summer", "3.0", "")
	tab.See("#wave-1", "3 of 3 succeeded")
	for _, d := range devices {
		d.expect("3.0", "2.0", "3.0")
	}
	if served := s.nginx.served(survivor.address, protocol.BundlePath); served != len(devices) {
		t.Errorf("the fleet has served %d downloads to %d devices", served, len(devices))
	}
	s.expectNoSecretAtTheBundleHost(devices)
}

func register(tab browser.Tab, version string, bundle board.Bundle, url string) {
	tab.Click("Register a URL…")
	tab.Fill("URL", url)
	tab.Fill("SHA-256", string(bundle.Artifact.SHA256))
	tab.Fill("Size in bytes", fmt.Sprint(bundle.Artifact.Size))
	tab.Fill("Version", version)
	tab.Fill("Compatible", board.Compatible)
	tab.Follow("Register")
	tab.See("#bundles", bundleHostName)
}

func upload(t *testing.T, tab browser.Tab, version string, bundle board.Bundle) {
	tab.Click("Upload…")
	tab.Fill("Version", version)
	tab.Fill("Compatible", board.Compatible)
	tab.Attach("Bundle", "uploaded.raucb", fleettest.Get(os.ReadFile(bundle.Path))(t))
	tab.Click("Upload")
	tab.See("#bundles", "uploaded.raucb")
}

// startCampaign sends a release to all devices, after so many canaries. The operator opens each wave.
func (s *site) startCampaign(tab browser.Tab, name, version, canaries string) {
	tab.Open(s.nginx.fleet.url + "/campaigns/new")
	tab.Fill("Name", name)
	tab.Fill("Bundle", version)
	tab.Fill("Devices", "all")
	tab.Fill("Canaries", canaries)
	tab.Fill("Waves", "100")
	tab.Click("An operator opens each wave")
	tab.Follow("Preview")
	tab.See("#preview", "3 devices", version)
	tab.Follow("Start the campaign")
}

func (s *site) expectNoSecretAtTheBundleHost(devices []*device) {
	requests := s.bundleHost.requests()
	if len(requests) != len(devices) {
		s.Errorf("the bundle's host has had %d requests from %d devices", len(requests), len(devices))
	}
	secrets := []string{s.adminToken, s.enrolmentToken()}
	for _, d := range devices {
		secret := d.secret()
		secrets = append(secrets, secret)
		if !slices.ContainsFunc(s.nginx.requests(), func(r request) bool { return strings.Contains(r.Authorization, secret) }) {
			s.Errorf("%s has never shown the fleet what this test takes for its secret", d.id)
		}
	}
	for _, r := range requests {
		// A pass for one bundle is made from a secret, and does not contain it.
		hasSecret := strings.Contains(r, "\nAuthorization:") || strings.Contains(r, "\nCookie:")
		if hasSecret || slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(r, secret) }) {
			s.Errorf("a secret has reached the bundle's host:\n%s", r)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rigtest.Must(t, err)
	return string(content)
}
