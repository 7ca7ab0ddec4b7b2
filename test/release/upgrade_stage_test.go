package release_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// beforeUpgrade runs a test on both databases, each with a new fleet on the release's server.
func beforeUpgrade(t *testing.T, test func(*testing.T, *story)) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		s := newStory(t, database, filepath.Join(t.TempDir(), "root.pem"))
		s.setUp()
		test(t, s)
	})
}

// upgrade puts today's server in the place of the release's.
func (s *server) upgrade() {
	s.t.Helper()
	s.stop()
	s.programs = today(s.t)
	s.start()
}

func same[Value any](t testing.TB, what string, got, want Value) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// post asks the API for something that must succeed.
func (s *server) post(path string) {
	s.t.Helper()
	answer := s.request(http.MethodPost, "/api/v1/"+path, "Bearer "+s.token, nil)
	if answer.status != http.StatusOK {
		s.t.Fatalf("POST %s gets %d: %s", path, answer.status, answer.body)
	}
}

func (s *server) isFrozen() bool {
	s.t.Helper()
	return decode[map[string]any](s.t, s.operate("review"))["freeze"] != nil
}

func (s *server) stateOf(campaign string) string {
	s.t.Helper()
	return decode[listedCampaign](s.t, s.operate("campaign", "show", campaign)).State
}

// progress is a device's step in a campaign, or empty.
func (s *server) progress(campaign string, p *puppet) string {
	s.t.Helper()
	for _, member := range list[struct {
		Device struct {
			ID statement.DeviceID `json:"id"`
		} `json:"device"`
		Progress string `json:"progress"`
	}](s, "campaigns/"+campaign+"/members") {
		if member.Device.ID == p.Status.Device {
			return member.Progress
		}
	}
	return ""
}

// toRelease lists the devices that the queue wants released.
func (s *server) toRelease() (devices []string) {
	s.t.Helper()
	for _, item := range list[map[string]any](s, "queue") {
		if device, _ := item["device"].(string); item["question"] == "release" {
			devices = append(devices, device)
		}
	}
	return devices
}

func (s *server) export(id string) []protocol.Delivery {
	s.t.Helper()
	return withoutNotes(decode[protocol.Reply](s.t, s.get("/api/v1/devices/"+id+"/statements").body).Deliveries)
}

// shelve adds a device that has never checked in, and returns it for the day when it does.
func (s *story) shelve(id, version string) *puppet {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "devices.csv")
	writeFile(s.t, path, []byte("id\n"+id+"\n"))
	s.do("device import", path)
	return s.enrolSilently(id, version)
}

// take follows deliveries, and reports nothing yet.
func (p *puppet) take(deliveries []protocol.Delivery) {
	for _, delivery := range deliveries {
		p.follow(delivery)
	}
}

func intentsIn(t testing.TB, deliveries []protocol.Delivery) (intents []statement.Intent) {
	t.Helper()
	for _, delivery := range deliveries {
		signed, err := statement.Parse([]byte(delivery.Statement))
		rigtest.Must(t, err)
		said, err := signed.Decode()
		rigtest.Must(t, err)
		if intent, is := said.(statement.Intent); is {
			intents = append(intents, intent)
		}
	}
	return intents
}

// offered is the version that the device is told to install now, or empty.
func (p *puppet) offered() string {
	t := p.server.t
	t.Helper()
	intents := intentsIn(t, p.report())
	for _, bundle := range list[map[string]any](p.server, "bundles") {
		if slices.ContainsFunc(intents, func(intent statement.Intent) bool { return bundle["sha256"] == string(intent.Artifact.SHA256) }) {
			version, _ := bundle["version"].(string)
			return version
		}
	}
	return ""
}

func installsIn(t testing.TB, deliveries []protocol.Delivery) int {
	t.Helper()
	return len(slices.DeleteFunc(intentsIn(t, deliveries), func(intent statement.Intent) bool { return intent.Action != statement.Install }))
}
