// Package console_test uses the console of a real server in Chromium. The devices are SIMULATED.
package console_test

import (
	"net/netip"
	"testing"

	"pawl/internal/fleet"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

// visit is an operator at the console of a new fleet.
type visit struct {
	*testing.T
	browser.Tab
	fleet *fleettest.Fleet
}

// One Chromium serves them all, since it is slow to start.
func TestConsole(t *testing.T) {
	chromium := browser.Start(t)
	for name, play := range map[string]func(visit){
		"a campaign from upload to recall":    campaignFromUploadToRecall,
		"a halt and its way out":              haltAndResume,
		"a start names its preview":           startByPreview,
		"a stale resume and advance":          staleSteering,
		"a bundle's recall":                   bundleRecall,
		"a release from the queue":            releaseFromTheQueue,
		"agents that cannot be held":          unheldAgents,
		"data budgets":                        dataBudgets,
		"a second person":                     secondPerson,
		"a verdict":                           verdict,
		"an assumption and a redo":            assumptionAndRedo,
		"a restore review":                    restoreReview,
		"search and paging":                   searchAndPaging,
		"labels edited by two":                labelsEditedByTwo,
		"a campaign started again":            campaignStartedAgain,
		"the keyboard":                        keyboard,
		"no scripts":                          withoutScripts,
		"roles and sessions":                  rolesAndSessions,
		"forged forms":                        forgedForms,
		"a device's text stays text":          textStaysText,
		"a preview and the back button":       previewAndBack,
		"a closed campaign's latecomers":      closedCampaignsLatecomers,
		"a double click on resume":            doubleClickOnResume,
		"a device that is offline":            offlineDevice,
		"a stale tab":                         staleTab,
		"two answers to one question":         twoAnswers,
		"a recall that is stuck":              stuckRecall,
		"a new root key":                      newRootKey,
		"a failed device's retry":             failedDevicesRetry,
		"the last admin token and a reload":   lastAdminAndReload,
		"the focus in live lists and dialogs": focus,
		"needs lead to their pages":           needsLeadToTheirPages,
		"the history and a device's log":      historyAndLog,
		"webhooks":                            webhooks,
		"a selection is changed":              changeASelection,
		"a device is retired":                 retireADevice,
		"a filter becomes a campaign":         filterBecomesACampaign,
		"bundles and their notes":             bundlesAndNotes,
		"an import by its preview":            importByPreview,
		"a long import":                       importLongList,
		"devices are adopted from hawkBit":    withHawkbit(hawkbitAdoption),
		"a campaign that counts written":      withHawkbit(hawkbitCountsWritten),
		"a verdict on a hawkBit device":       withHawkbit(hawkbitVerdict),
		"every page is legible":               everyPageIsLegible,
	} {
		t.Run(name, func(t *testing.T) {
			v := visit{t, chromium.NewTab(t), fleettest.Start(t, "")}
			v.startSession()
			play(v)
		})
	}
}

// startSession signs in as the admin and loads no page, which takes a browser long.
func (v visit) startSession() {
	v.Helper()
	v.SetCookie(v.fleet.URL, "pawl_session", fleettest.Get(v.fleet.Sessions.SignIn(v.Context(), v.fleet.AdminToken, netip.Addr{}))(v).Secret)
}

func (v visit) signIn(token string) int {
	v.Helper()
	v.open("/sign-in")
	v.Fill("Operator token", token)
	return v.Follow("Sign in")
}

func (v visit) open(path string) int {
	v.Helper()
	return v.Open(v.fleet.URL + path)
}

func (v visit) campaigns() int {
	v.Helper()
	return len(fleettest.Get(v.fleet.Campaigns.List(v.Context(), fleettest.Admin, fleet.CampaignQuery{}))(v).Items)
}

func same[Value comparable](v visit, what string, got, want Value) {
	v.Helper()
	if got != want {
		v.Errorf("%s: got %v, want %v", what, got, want)
	}
}
