// Package console is the fleet's web interface: pages rendered on the server,
// with style sheets and scripts that are all embedded. Every page and form works
// without the scripts, which add live updates, shortcuts and upload progress.
//
// The console decides nothing. It acts through package service as the operator who
// signed in, so roles and the audit log are the same as for the API.
package console

import (
	"net/http"
	"net/url"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/reason"
)

// contentPolicy allows the console's own files and nothing inline, so that text
// from a device could not run even if it escaped a template.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

type console struct {
	fleet *service.Service
	// public is the server's origin as browsers see it.
	public    *url.URL
	templates templates
}

// view is what a page's template shows.
type view interface{ Title() string }

// page is one address. Its forms post back to it and name an action in their
// "do" field, so a refused form comes back on its own page with what was typed.
type page struct {
	pattern, template string
	// section is the entry of the navigation that the page belongs to.
	section string
	role    fleet.Access
	load    func(*visit) (view, error)
	actions map[string]action
}

// action carries out a form.
type action func(*visit) (outcome, error)

// outcome is what the operator is told after an action, and on which page.
type outcome struct {
	notice string
	// next is the page that follows. Without one, the form's page loads again.
	next string
	// once is shown in place of a redirect, for a form that changes nothing.
	once view
}

// The pages with these are open to an operator with a selector. It is the service that keeps them to it.
const (
	readInScope    = fleet.Scoped(fleet.Read)
	operateInScope = fleet.Scoped(fleet.Operate)
)

func pages() []page {
	return []page{
		{"/{$}", "overview", "overview", readInScope, loadOverview, nil},
		{"/needs", "needs", "overview", readInScope, loadNeeds, nil},
		{"/devices", "devices", "devices", readInScope, loadDevices, nil},
		{"/devices/change", "selection", "devices", operateInScope, loadSelection, selectionActions()},
		importPage(),
		adoptPage(),
		// An id can be any text, such as "..", so it cannot be part of a path.
		{"/devices/show", "device", "devices", readInScope, loadDevice, deviceActions()},
		{"/devices/effects", "effects", "devices", readInScope, loadEffects, map[string]action{"redo": redo}},
		{"/campaigns", "campaigns", "campaigns", readInScope, loadCampaigns, nil},
		{"/campaigns/new", "campaign_new", "campaigns", operateInScope, loadDraftCampaign, map[string]action{"create": createCampaign}},
		{"/campaigns/{campaign}", "campaign", "campaigns", readInScope, loadCampaign, campaignActions()},
		{"/queue", "queue", "queue", readInScope, loadQueue, map[string]action{"admit-uncontested": admitUncontested, "release-all": releaseAll}},
		{"/queue/question", "question", "queue", readInScope, loadQuestion, questionActions()},
		{"/queue/assumptions", "assumptions", "queue", fleet.Read, loadAssumptions, map[string]action{"assume": assume, "withdraw": withdrawAssumption}},
		{"/bundles", "bundles", "bundles", readInScope, loadBundles, bundleActions()},
		{"/bundles/recall", "bundle_recall", "bundles", fleet.Operate, loadBundleRecall, map[string]action{"recall": recallBundle}},
		{"/history", "history", "history", readInScope, loadHistory, nil},
		{"/history/ran", "periods", "history", readInScope, loadPeriods, nil},
		{"/review", "review", "review", fleet.Read, loadReview, map[string]action{"draft": draftHandover, "keep-root": keepRootKey, "complete": completeHandover}},
		{"/tokens", "tokens", "tokens", fleet.Admin, loadTokens, map[string]action{"create": createToken, "keep": keepToken, "revoke": revokeToken, "second-person": setSecondPerson}},
		{"/webhooks", "webhooks", "webhooks", fleet.Admin, loadWebhooks, webhookActions()},
		{"/audit", "audit", "audit", readInScope, loadAudit, nil},
		{"/", "error", "", readInScope, loadNothing, nil},
	}
}

// files are the addresses that answer an operator with something else than a page.
func files() map[string]func(*visit) error {
	return map[string]func(*visit) error{
		"/changes":                          streamChanges,
		"/devices.csv":                      downloadDevices,
		"/campaigns/{campaign}/devices.csv": downloadMembers,
		"/history.csv":                      downloadHistory,
		"/history/ran.csv":                  downloadPeriods,
		"/devices/statements.zip":           downloadStatements,
		"/review/trust.json":                downloadTrust,
		"/review/draft.json":                downloadDraft,
	}
}

// section is an entry of the navigation. Key follows "g" in its shortcut.
type section struct {
	Name, Path, Title, Key string
	Role                   fleet.Access
}

func sections() []section {
	return []section{
		{"overview", "/", "Overview", "o", readInScope},
		{"devices", "/devices", "Devices", "d", readInScope},
		{"campaigns", "/campaigns", "Campaigns", "c", readInScope},
		{"queue", "/queue", "Queue", "q", readInScope},
		{"bundles", "/bundles", "Bundles", "b", readInScope},
		{"history", "/history", "History", "h", readInScope},
		{"review", "/review", "Authority", "r", fleet.Read},
		{"tokens", "/tokens", "Tokens", "t", fleet.Admin},
		{"webhooks", "/webhooks", "Webhooks", "w", fleet.Admin},
		{"audit", "/audit", "Audit", "a", readInScope},
	}
}

// New returns the console of a fleet, to be mounted at the root. public is the
// URL at which browsers reach the server.
func New(service *service.Service, public *url.URL) http.Handler {
	c := &console{fleet: service, public: &url.URL{Scheme: public.Scheme, Host: public.Host}, templates: parseTemplates()}
	mux := http.NewServeMux()
	for _, p := range pages() {
		mux.Handle("GET "+p.pattern, c.signedIn(p.show))
		mux.Handle("POST "+p.pattern, c.signedIn(p.act))
	}
	mux.Handle("GET /assets/{file}", http.HandlerFunc(serveAsset))
	c.addProvider(mux)
	mux.Handle("GET /sign-in", c.anyone(showSignIn))
	mux.Handle("POST /sign-in", c.anyone(signIn))
	mux.Handle("POST /sign-out", c.anyone(signOut))
	for pattern, serve := range files() {
		mux.Handle("GET "+pattern, c.signedIn(serve))
	}
	return withHeaders(c.refuseOtherSites(withSmallSignIn(mux)))
}

// refuseOtherSites is the first defence against forged forms, and the only one
// for signing in. The second is the token that readForm checks.
func (c *console) refuseOtherSites(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	// A proxy may change the Host header. Without a public URL, that header alone counts.
	_ = protection.AddTrustedOrigin(c.public.String())
	protection.SetDenyHandler(c.anyone(func(*visit) error {
		return reason.Forbidden.Because("another site sent this form, so nothing was done").Then("open the console at %s", c.public)
	}))
	return protection.Handler(next)
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (p page) show(v *visit) error {
	v.section = p.section
	if err := p.role.Check(v.by); err != nil {
		return err
	}
	shown, err := p.load(v)
	if err != nil {
		return err
	}
	return v.render(p.template, shown)
}

func (p page) act(v *visit) error {
	v.section = p.section
	leave, err := v.admitForm(p)
	if err != nil {
		return err
	}
	defer leave()
	act, known := p.actions[v.form.Get("do")]
	if !known {
		return reason.NotFound.Because("this page has no action %q", v.form.Get("do"))
	}
	done, err := act(v)
	switch {
	case err != nil:
		v.refuse(forPage(err))
		return p.show(v)
	case done.once != nil:
		v.form, v.isOnce = nil, true
		return v.render(p.template, done.once)
	case done.next == "":
		done.next = v.r.URL.RequestURI()
	}
	if done.notice != "" {
		v.leaveNotice(done.notice)
	}
	v.redirect(done.next)
	return nil
}

// forPage words a conflict for the page that comes back with it, where a flag is no remedy.
func forPage(err error) error {
	why := reason.Of(err)
	if why.Code != reason.Stale && why.Code != reason.WrongState && why.Code != reason.NotFound {
		return err
	}
	if why.Code == reason.Stale && (why.Next == "" || strings.Contains(why.Next, " --")) {
		why.Next = "this page shows how things stand now; look at it before you act again"
	}
	return why.Code.Because("%s. Nothing was done", strings.TrimSuffix(why.Text, ", so nothing was changed")).Then("%s", why.Next)
}

// refusedIf turns an action that changed nothing into a refusal.
func refusedIf(unchanged string, err error) error {
	if err != nil || unchanged == "" {
		return err
	}
	return reason.Stale.Because("%s", unchanged)
}

func loadNothing(v *visit) (view, error) {
	return nil, reason.NotFound.Because("the console has no page at %s", v.r.URL.Path)
}
