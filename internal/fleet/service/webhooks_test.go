package service_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"pawl/internal/fleet"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

const webhookSecret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

// receiver is a webhook's other end. It checks each signature with the standard's own library.
type receiver struct {
	*httptest.Server
	// refuses is asked about each body.
	refuses atomic.Pointer[func(body string) bool]

	mu    sync.Mutex
	tries []received
}

type received struct {
	id, body string
	accepted bool
	Type     string     `json:"type"`
	Data     fleet.Need `json:"data"`
}

func newReceiver(t *testing.T) *receiver {
	r, key := new(receiver), get(standard.NewWebhook(webhookSecret))(t)
	r.refuse(func(string) bool { return false })
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		try := received{id: request.Header.Get("webhook-id"), body: string(body), accepted: !(*r.refuses.Load())(string(body))}
		if err := key.VerifyIgnoringTimestamp(body, request.Header); err != nil {
			t.Errorf("%s: %v", body, err)
		}
		if strings.HasPrefix(try.body, `{"type":"need.`) {
			_ = json.Unmarshal(body, &try) // What it lacks shows in the test.
		} else {
			try.Type, _, _ = strings.Cut(strings.TrimPrefix(try.body, `{"type":"`), `"`)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.tries = append(r.tries, try); !try.accepted {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) refuse(refuses func(string) bool) { r.refuses.Store(&refuses) }

func (r *receiver) all() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tries)
}

// accepted lists the types of the events that got through, each with its need's kind.
func (r *receiver) accepted() (events []string) {
	for _, try := range r.all() {
		if try.accepted {
			events = append(events, strings.TrimSpace(try.Type+" "+string(try.Data.Kind)))
		}
	}
	return events
}

func addWebhook(t *testing.T, f *fleettest.Fleet, name, address string) {
	get(f.Webhooks.Add(t.Context(), admin, fleet.WebhookRequest{Name: name, URL: address, Secret: webhookSecret}))(t)
}

// hurry waits for a condition, and lets each back-off pass meanwhile.
func hurry(t *testing.T, f *fleettest.Fleet, what string, holds func() bool) {
	t.Helper()
	rigtest.Eventually(t, what, func() bool {
		f.Skip(time.Second)
		return holds()
	})
}

func waiting(t *testing.T, f *fleettest.Fleet) (events int) {
	for _, webhook := range get(f.Webhooks.List(t.Context(), admin))(t).Items {
		events += webhook.Waiting
	}
	return events
}

// patient is a device whose fleet does not count as quiet while a test skips time.
func patient(f *fleettest.Fleet, id statement.DeviceID) *fleettest.Puppet {
	p := f.Puppet(id, nil)
	p.Interval = int(protocol.MaxInterval.Seconds())
	return p.Sync()
}

func TestEventsOutlastARestartAndKeepTheirIDs(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, r := fleettest.Start(t, database), newReceiver(t)
		r.refuse(func(string) bool { return true })
		addWebhook(t, f, "pager", r.URL+"/secret-path")
		p := patient(f, "gw-1")
		f.Launch("2.0", fleet.Spec{})
		p.Sync().Reach(protocol.RolledBack, "2.0").Sync()
		rigtest.Eventually(t, "a refused try", func() bool { return len(r.all()) > 0 })
		f.Stop()

		r.refuse(func(string) bool { return false })
		f = fleettest.StartWith(t, f.Options)
		get(f.Campaigns.Cancel(t.Context(), admin, "release-2.0", fleet.Subset{}))(t)
		hurry(t, f, "all to be sent", func() bool { return waiting(t, f) == 0 })
		same(t, "the events", r.accepted(), []string{"campaign.running", "campaign.halted", "need.opened halted", "campaign.cancelled", "need.closed halted"})
		tries := r.all()
		again := tries[slices.IndexFunc(tries, func(try received) bool { return try.accepted })]
		same(t, "the first event's id and body", [2]string{again.id, again.body}, [2]string{tries[0].id, tries[0].body})
		same(t, "the subject", tries[len(tries)-1].Data.Subject, "release-2.0")
	})
}

func TestReplicasSendEachEventOnce(t *testing.T) {
	t.Parallel()
	database := fleettest.Postgres(t)
	one, r := fleettest.Start(t, database), newReceiver(t)
	other := fleettest.Start(t, database)
	addWebhook(t, one, "pager", r.URL)
	patient(one, "gw-1")
	one.Launch("2.0", fleet.Spec{})
	want := []string{"campaign.running"}
	for range 5 {
		get(other.Campaigns.Pause(t.Context(), admin, "release-2.0", fleet.Seen{}))(t)
		get(one.Campaigns.Resume(t.Context(), admin, "release-2.0", fleet.ResumeRequest{}))(t)
		want = append(want, "campaign.paused", "campaign.running")
	}
	rigtest.Eventually(t, "all to be sent", func() bool { return waiting(t, one) == 0 })
	same(t, "the events", r.accepted(), want)
}

func TestAnEventThatIsNeverAcceptedHoldsUpNoOtherAndIsANeed(t *testing.T) {
	t.Parallel()
	f, r := fleettest.Start(t, ""), newReceiver(t)
	r.refuse(func(body string) bool { return strings.Contains(body, "fuse") })
	patient(f, "gw-1").Doubt("fuse").Sync()
	addWebhook(t, f, "pager", r.URL+"/secret-path")
	patient(f, "gw-2").Doubt("valve").Sync()
	hurry(t, f, "the others", func() bool { return len(r.accepted()) == 2 })
	same(t, "the events", r.accepted(), []string{"need.opened effect", "need.opened webhook-failing"})
	if needs := encode(t, get(f.Overview(t.Context(), admin))(t).Needs); !strings.Contains(needs, "answers 503") || strings.Contains(needs, "secret-path") {
		t.Errorf("the needs are %s", needs)
	}

	r.refuse(func(string) bool { return false })
	get(f.Webhooks.Test(t.Context(), admin, "pager"))(t)
	hurry(t, f, "the rest", func() bool { return waiting(t, f) == 0 })
	same(t, "the rest", slices.Sorted(slices.Values(r.accepted()[2:])), []string{"need.closed webhook-failing", "need.opened effect", "webhook.test"})
}

func TestATestFailsUnlessTheReceiverItselfAccepts(t *testing.T) {
	t.Parallel()
	f, r := fleettest.Start(t, ""), newReceiver(t)
	moved, gone := httptest.NewServer(http.RedirectHandler(r.URL, http.StatusFound)), httptest.NewServer(nil)
	defer moved.Close()
	gone.Close()
	for name, address := range map[string]string{"moved": moved.URL, "gone": gone.URL} {
		addWebhook(t, f, name, address+"/secret-path?secret-query")
		if _, err := f.Webhooks.Test(t.Context(), admin, name); !reason.Is(err, reason.WebhookFailed) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", name, err)
		}
	}
	same(t, "requests that followed the redirect", len(r.all()), 0)
}

func TestSlackGetsADevicesTextAsText(t *testing.T) {
	t.Parallel()
	f, r := fleettest.Start(t, ""), newReceiver(t)
	get(f.Webhooks.Add(t.Context(), admin, fleet.WebhookRequest{Name: "chat", URL: r.URL, Secret: webhookSecret, Format: fleet.SlackFormat}))(t)
	patient(f, "<!channel>").Doubt("fuse").Sync()
	rigtest.Eventually(t, "the message", func() bool { return len(r.all()) > 0 })
	if body := r.all()[0].body; !strings.Contains(body, `"text":"[acme] Needs you: effect fuse may or may not have happened on device &lt;!channel&gt;`) {
		t.Errorf("the message is %s", body)
	}
}

func TestAWebhookIsCheckedAndSafeToAddAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.Synchronous(t, new(memstore.Store), 1)
	const address = "http://127.0.0.1:1/hook"
	addWebhook(t, f, "pager", address)
	for request, want := range map[fleet.WebhookRequest]reason.Code{
		{Name: "pager", URL: address, Secret: webhookSecret + "\r\n"}: fleettest.Accepted,
		{Name: "pager", URL: address + "2", Secret: webhookSecret}:    reason.NameTaken,
		{Name: "new", URL: address, Secret: "hunter2"}:                reason.BadRequest,
		{Name: "new", URL: address, Secret: "whsec_c2hvcnQ="}:         reason.BadRequest,
		{Name: "new", URL: "file:///etc/passwd"}:                      reason.BadRequest,
		{Name: "new", URL: address, Format: "teams"}:                  reason.BadRequest,
	} {
		same(t, fmt.Sprint(request), fleettest.Refusal(f.Webhooks.Add(t.Context(), admin, request)), want)
	}
	made := get(f.Webhooks.Add(t.Context(), admin, fleet.WebhookRequest{Name: "new", URL: address}))(t)
	if listed := encode(t, get(f.Webhooks.List(t.Context(), admin))(t)); !strings.HasPrefix(made.Secret, "whsec_") || strings.Contains(listed, "whsec_") || strings.Contains(listed, "/hook") {
		t.Errorf("made with the secret %q, and listed as %s", made.Secret, listed)
	}
}
