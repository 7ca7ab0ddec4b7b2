package hawkbit_test

import (
	"crypto/md5"
	"crypto/sha1"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/server"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

// The servers of these tests are real, and their clients SIMULATED.

var admin = fleettest.Admin

func TestMain(m *testing.M) { fleettest.Main(m) }

func start(t testing.TB, database string) *fleettest.Fleet {
	t.Helper()
	return fleettest.StartWith(t, server.Options{Options: datadir.Options{Database: database}, HawkbitTenant: fleettest.Tenant})
}

// startStill starts a server whose timers never run.
func startStill(t testing.TB, database string) *fleettest.Fleet {
	t.Helper()
	return fleettest.StartWith(t, server.Options{Options: datadir.Options{Database: database, Service: service.Options{Tick: time.Hour}}, HawkbitTenant: fleettest.Tenant})
}

func same[Value any](t testing.TB, what string, got, want Value) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func show(t testing.TB, f *fleettest.Fleet, id statement.DeviceID) fleet.DeviceDetail {
	t.Helper()
	return fleettest.Get(f.Devices.Get(t.Context(), admin, id))(t)
}

func cancel(t testing.TB, f *fleettest.Fleet, campaign string) {
	t.Helper()
	fleettest.Get(f.Campaigns.Cancel(t.Context(), admin, campaign, fleet.Subset{}))(t)
}

func TestEachReplyIsAsHawkbitDescribesIt(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := start(t, database)
		c := f.NewController("gw-1", "GatewayToken "+f.Token("shared", fleet.Gateway))
		first := fetch[ddiControllerBase](t, c, "")
		same(t, "a new client's link", first.Links.ConfigData, &halLink{c.Base + "/configData"})
		idle := fetch[ddiControllerBase](t, c.Tell("1.0"), "")
		same(t, "the pauses", []string{first.Config.Polling.Sleep, idle.Config.Polling.Sleep}, []string{"00:00:10", "00:05:00"})
		same(t, "an idle client's links", idle.Links, ddiControllerBase{}.Links)
		for accept, want := range map[string]string{"": "application/hal+json", "*/*": "application/hal+json", "application/json;charset=UTF-8": "application/json"} {
			same(t, "the type for "+accept, c.Send(http.MethodGet, "", "", "Accept", accept).Header.Get("Content-Type"), want)
		}

		f.Launch("2.0", fleet.Spec{})
		content, action := fleettest.BundleFile(fleettest.Compatible, "2.0"), fetch[ddiControllerBase](t, c, "").Links.DeploymentBase.Href
		offer := fetch[ddiDeploymentBase](t, c, action+"?c=-2129030598&actionHistory=10")
		chunk := offer.Deployment.Chunks[0]
		file := chunk.Artifacts[0]
		same(t, "the offer", []any{offer.ID, chunk.Version, file.Size, file.Hashes.SHA1, file.Hashes.MD5},
			[]any{path.Base(action), "2.0", int64(len(content)), fmt.Sprintf("%x", sha1.Sum(content)), fmt.Sprintf("%x", md5.Sum(content))})
		same(t, "the module's artifacts", fetch[[]ddiArtifact](t, c, path.Dir(strings.TrimPrefix(file.Links.DownloadHTTP.Href, c.Base))), chunk.Artifacts)
		same(t, "the MD5 file", c.Must(http.MethodGet, file.Links.MD5SumHTTP.Href, ""), file.Hashes.MD5+"  "+file.Filename)
		same(t, "the bundle", c.Must(http.MethodGet, file.Links.DownloadHTTP.Href, ""), string(content))
		same(t, "the answer to a feedback", c.Must(http.MethodPost, action+"/feedback", fleettest.Feedback("closed", "success")), "")
		same(t, "the attempt", show(t, f, c.ID).Active.State, protocol.Written)
		c.Tell("2.0")
		same(t, "successes", f.Show("release-2.0").Total.Succeeded, 1)

		f.Launch("3.0", fleet.Spec{})
		action, _ = c.Offer()
		cancel(t, f, "release-3.0")
		links := fetch[ddiControllerBase](t, c, "").Links
		stop := fetch[ddiCancel](t, c, links.CancelAction.Href)
		same(t, "the cancel", []any{links.DeploymentBase == nil, stop.ID, stop.CancelAction.StopID}, []any{true, path.Base(action), path.Base(action)})
		c.Must(http.MethodPost, links.CancelAction.Href+"/feedback", fleettest.Feedback("closed", "success"))
		same(t, "the link after it", c.Poll().Cancel, "")
	})
}

func TestBadInputGetsHawkbitsCodesAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	c := f.Controller("gw-1", "1.0")
	f.Launch("2.0", fleet.Spec{})
	action, download := c.Offer()
	id, success, before := path.Base(action), fleettest.Feedback("closed", "success"), show(t, f, c.ID)
	var many []string
	for i := range rollout.MaxAttributes + 1 {
		many = append(many, fmt.Sprintf(`"a%d":"x"`, i))
	}
	feedback := "POST " + action + "/feedback"
	for _, bad := range []struct {
		route, body string
		status      int
		code        string
	}{
		{feedback, "", 400, notReadable},
		{feedback, success[:40], 400, notReadable},
		{feedback, "[]", 400, notReadable},
		{feedback, "{}", 400, notReadable},
		{feedback, `{"status":{"execution":"closed"}}`, 400, notReadable},
		{feedback, `{"status":{"execution":"closed","result":{"finished":"success"},"details":"text"}}`, 400, notReadable},
		{feedback, fleettest.Feedback("done", "success"), 400, notReadable},
		{feedback, fleettest.Feedback("closed", "perhaps"), 400, notReadable},
		{feedback, success + strings.Repeat(" ", protocol.MaxBodyBytes), 413, "pawl.too-large"},
		{"POST /deploymentBase/7/feedback", success, 404, entityNotFound},
		{"POST /deploymentBase/0/feedback", success, 404, entityNotFound},
		{"POST /deploymentBase/seven/feedback", success, 400, violation},
		{"GET /deploymentBase/99999999999999999999", "", 400, violation},
		{"GET /deploymentBase/7", "", 404, entityNotFound},
		{"GET /cancelAction/" + id, "", 404, entityNotFound},
		{"POST /cancelAction/" + id + "/feedback", success, 405, notCancelable},
		{"GET " + download + ".sig", "", 404, entityNotFound},
		{"GET /confirmationBase", "", 404, entityNotFound},
		{"DELETE " + action, "", 405, unfit},
		{"POST /configData", `{"data":{"version":"9"}}`, 405, unfit},
		{"PUT /configData", `{"mode":"replace"}`, 400, notReadable},
		{"PUT /configData", `{"mode":"replace","data":{}}`, 400, notReadable},
		{"PUT /configData", `{"mode":"set","data":{"version":"9"}}`, 400, notReadable},
		{"PUT /configData", `{"data":{"version":"9","a":{}}}`, 400, notReadable},
		{"PUT /configData", `{"data":{"version":"9","a":"` + strings.Repeat("x", rollout.MaxAttributeChars+1) + `"}}`, 400, invalidAttributes},
		{"PUT /configData", `{"mode":"replace","data":{` + strings.Join(many, ",") + `}}`, 429, tooManyEntries},
	} {
		method, target, _ := strings.Cut(bad.route, " ")
		refused(t, fmt.Sprintf("%s %.60s", bad.route, bad.body), c.Send(method, target, bad.body), bad.status, bad.code)
	}
	refused(t, "a form", c.Send(http.MethodPost, action+"/feedback", success, "Content-Type", "text/plain"), 415, unfit)
	refused(t, "XML", c.Send(http.MethodGet, "", "", "Accept", "application/xml"), 406, unfit)
	after := show(t, f, c.ID)
	after.SeenAt = before.SeenAt
	same(t, "the device", after, before)

	c.Install()
	refused(t, "a late feedback", c.Send(http.MethodPost, action+"/feedback", fleettest.Feedback("closed", "failure")), 410, "pawl.action-closed")
	refused(t, "a late cancel", c.Send(http.MethodPost, "/cancelAction/"+id+"/feedback", success), 405, notCancelable)
	refused(t, "a late download", c.Send(http.MethodGet, download, ""), 404, entityNotFound)
	same(t, "the attempt", show(t, f, c.ID).Active.State, protocol.Written)
}

func TestAttributesBecomeLabelsInEachMode(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	c := f.Controller("gw-1", "1.0")
	for _, step := range []struct{ body, want string }{
		{`{"data":{"HW Revision":2,"lte":true,"site":"Zürich"},"time":"now"}`, "1.0 map[hw-revision:2 lte:true pawl.client:hawkbit site:Zürich]"},
		{`{"mode":"remove","data":{"lte":""}}`, "1.0 map[hw-revision:2 pawl.client:hawkbit site:Zürich]"},
		{`{"mode":"merge","data":{"site":null,"pawl.client":"other"}}`, "1.0 map[hw-revision:2 pawl.client:hawkbit]"},
		{`{"mode":"replace","data":{"Version":"1.1"}}`, "1.1 map[pawl.client:hawkbit]"},
	} {
		c.Must(http.MethodPut, "/configData", step.body)
		device := show(t, f, c.ID)
		same(t, step.body, fmt.Sprint(device.Version, " ", device.Labels), step.want)
	}
}

func TestAnIDMayHaveOddCharacters(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.Launch("2.0", fleet.Spec{})
	for _, id := range []statement.DeviceID{"00:1a:2b:3c:4d:5e", "hall 3/gw#1?", "50%+x@y;z", "Zürich-网关", "configData", `"<b>'`} {
		f.Controller(id, "1.0").Install().Tell("2.0")
		same(t, "the progress of "+string(id), show(t, f, id).Desired.Progress, rollout.Succeeded)
	}
	gateway := "GatewayToken " + f.Token("shared", fleet.Gateway)
	for _, id := range []statement.DeviceID{" gw", "gw\n1", "gw\xff", statement.DeviceID(strings.Repeat("x", 300))} {
		refused(t, fmt.Sprintf("%.20q", id), f.NewController(id, gateway).Send(http.MethodGet, "", ""), 400, violation)
	}
}

func TestIdleClientsOpenNoTransaction(t *testing.T) {
	t.Parallel()
	f := startStill(t, "")
	own, shared := f.Controller("gw-1", "1.0"), f.NewController("gw-2", "GatewayToken "+f.Token("shared", fleet.Gateway))
	shared.Poll()
	shared.Tell("1.0")
	f.Launch("2.0", fleet.Spec{})
	for _, c := range []*fleettest.Controller{own, shared} {
		c.Install().Tell("2.0").Poll()
	}
	// On a busy machine, a replica with no timers may once have to ask whether its copy is current.
	var before, after service.Load
	for range 2 {
		before = f.Load()
		for range 20 {
			own.Tell("2.0").Poll()
			shared.Tell("2.0").Poll()
		}
		if after = f.Load(); after.Reads == before.Reads || after.Writes != before.Writes {
			break
		}
	}
	same(t, "the transactions", after, before)
}

func TestAnOldCampaignsListStillSaysThatItCountsWritten(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	c := f.Controller("gw-1", "")
	f.Launch("2.0", fleet.Spec{CountWritten: true})
	c.Install()
	f.Launch("3.0", fleet.Spec{})
	c.Install()
	operator := f.NewController("", "Bearer "+f.AdminToken)
	for path, words := range map[string]string{"campaigns/release-2.0/members.csv": fleet.CountsWritten, "history.csv?campaign=release-2.0": "nothing shows that it has booted"} {
		if got := operator.Must(http.MethodGet, f.URL+"/api/v1/"+path, ""); !strings.Contains(got, words) {
			t.Errorf("%s: %s", path, got)
		}
	}
}
