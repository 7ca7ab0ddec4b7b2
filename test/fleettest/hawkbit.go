package fleettest

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// Tenant is for server.Options.HawkbitTenant.
const Tenant = "DEFAULT"

// Controller is a SIMULATED hawkBit client. Its methods end the test if a request cannot be made.
type Controller struct {
	ID statement.DeviceID
	// Base is the URL that it polls.
	Base          string
	Authorization string
	Client        *http.Client

	t testing.TB
}

// Reply is what a controller was answered. Broken means that the body ended early.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Broken bool
}

// Links are those of a poll's reply.
type Links struct{ Deployment, Cancel, ConfigData string }

type href struct {
	Href string `json:"href"`
}

// NewController has made no request yet, and follows no redirect.
func (f *Fleet) NewController(id statement.DeviceID, authorization string) *Controller {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Controller{ID: id, Base: f.URL + "/" + Tenant + "/controller/v1/" + url.PathEscape(string(id)), Authorization: authorization, Client: client, t: f.t}
}

// Controller adopts a device with a target token, which then polls and sends its attributes. version may be empty.
func (f *Fleet) Controller(id statement.DeviceID, version string) *Controller {
	f.t.Helper()
	token := fmt.Sprintf("token-%x", id)
	Get(f.Devices.Adopt(f.t.Context(), Admin, id, fleet.Adoption{Token: token}))(f.t)
	c := f.NewController(id, "TargetToken "+token)
	c.Poll()
	return c.Tell(version)
}

// Send makes a request to a whole URL, or to a path below Base. headers are names and values in turn.
func (c *Controller) Send(method, target, body string, headers ...string) Reply {
	c.t.Helper()
	if !strings.HasPrefix(target, "http") {
		target = c.Base + target
	}
	request := Get(http.NewRequestWithContext(c.t.Context(), method, target, strings.NewReader(body)))(c.t)
	request.Header.Set("Authorization", c.Authorization)
	request.Header.Set("Content-Type", "application/json;charset=UTF-8")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := c.Client.Do(request)
	rigtest.Must(c.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(content), err != nil}
}

// Must is Send for a request that has to succeed, and returns the body.
func (c *Controller) Must(method, target, body string) string {
	c.t.Helper()
	reply := c.Send(method, target, body)
	if reply.Status != http.StatusOK || reply.Broken {
		c.t.Fatalf("%s %s of %s: %d %.300s", method, target, c.ID, reply.Status, reply.Body)
	}
	return reply.Body
}

// Poll polls once.
func (c *Controller) Poll() Links {
	c.t.Helper()
	var reply struct {
		Links map[string]href `json:"_links"`
	}
	rigtest.Must(c.t, json.Unmarshal([]byte(c.Must(http.MethodGet, "", "")), &reply))
	return Links{reply.Links["deploymentBase"].Href, reply.Links["cancelAction"].Href, reply.Links["configData"].Href}
}

// Tell sends its attributes.
func (c *Controller) Tell(version string) *Controller {
	c.t.Helper()
	c.Must(http.MethodPut, "/configData", fmt.Sprintf(`{"mode":"replace","data":{"compatible":%q,"version":%q}}`, Compatible, version))
	return c
}

// Offer polls for an action, and returns its URL and its bundle's.
func (c *Controller) Offer() (action, download string) {
	c.t.Helper()
	if action = c.Poll().Deployment; action == "" {
		c.t.Fatalf("%s is offered nothing", c.ID)
	}
	var reply struct {
		Deployment struct {
			Chunks []struct {
				Artifacts []struct {
					Links map[string]href `json:"_links"`
				} `json:"artifacts"`
			} `json:"chunks"`
		} `json:"deployment"`
	}
	rigtest.Must(c.t, json.Unmarshal([]byte(c.Must(http.MethodGet, action, "")), &reply))
	links := reply.Deployment.Chunks[0].Artifacts[0].Links
	return action, links["download"].Href + links["download-http"].Href
}

// Install downloads the bundle that is offered, and reports success.
func (c *Controller) Install() *Controller {
	c.t.Helper()
	action, download := c.Offer()
	c.Must(http.MethodGet, download, "")
	c.Must(http.MethodPost, action+"/feedback", Feedback("closed", "success"))
	return c
}

// Feedback is the body of one, with the two fields that rauc-hawkbit-updater adds.
func Feedback(execution, finished string) string {
	return fmt.Sprintf(`{"id":"1","time":"20270104T120000","status":{"execution":%q,"result":{"finished":%q},"details":["so it says"]}}`, execution, finished)
}

// For is the same fleet for a subtest or a fuzz target, which its methods then end.
func (f *Fleet) For(t testing.TB) *Fleet {
	same := *f
	same.t = t
	return &same
}
