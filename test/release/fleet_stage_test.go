package release_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// claimantSuffix names the second credential of a device's id.
const claimantSuffix = " (claimant)"

// story is a new fleet on the release's server, with its puppets by name.
type story struct {
	*server
	rootKey    string
	tokens     map[string]string
	puppets    map[string]*puppet
	enrolments map[string]jsontext.Value
}

func newStory(t testing.TB, database, rootKey string) *story {
	s := &story{
		server: &server{t: t, programs: released(t), data: t.TempDir(), database: database}, rootKey: rootKey,
		puppets: map[string]*puppet{}, enrolments: map[string]jsontext.Value{},
	}
	s.start("--name", "acme")
	s.tokens = map[string]string{"admin": s.token}
	writeFile(t, rootKey, readFile(t, filepath.Join(s.data, "root.pem")))
	rigtest.Must(t, os.Remove(filepath.Join(s.data, "root.pem")))
	return s
}

// do is operate, with the first arguments in one string.
func (s *story) do(words string, more ...string) []byte {
	s.t.Helper()
	return s.operate(append(strings.Fields(words), more...)...)
}

func (s *story) createToken(name, flags string) {
	s.t.Helper()
	s.tokens[name] = decode[struct {
		Secret string `json:"secret"`
	}](s.t, s.do("token create "+name+" "+flags)).Secret
}

func (s *story) upload(version string) {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "gateway-"+version+".raucb")
	writeFile(s.t, path, []byte("SIMULATED bundle "+version+"\n"))
	s.operate("bundle", "upload", path, "--version", version, "--compatible", "gateway")
}

// roll starts a campaign of one wave for these devices.
func (s *story) roll(name, version, flags string, devices ...*puppet) {
	s.t.Helper()
	var ids []string
	for _, p := range devices {
		ids = append(ids, string(p.Status.Device))
	}
	s.do("campaign create "+name+" --waves 100 "+flags, "--bundle", version, "--selector", "id="+strings.Join(ids, "|"))
}

const firstReport = `{
	"agent": "SIMULATED", "interval": 60, "labels": {"ring": "stable"}, "log": {"id": "log"},
	"fields": ["artifact.manifest_hash", "transition", "policy.attempts", "policy.not_before", "policy.not_after", "policy.approval", "policy.from_versions"],
	"status": {
		"device": %q, "authority": "acme", "epoch": %q,
		"campaign_record": {"id": "record", "sequence": 2}, "ledger": {"id": "ledger", "sequence": 1},
		"observed": {"compatible": "gateway", "booted": "rootfs.0", "primary": "rootfs.0", "version": %q, "health": "confirmed"}
	}
}`

// newPuppet makes a device of the present epoch that the fleet does not know yet.
func (s *story) newPuppet(name, version, token string) *puppet {
	s.t.Helper()
	id := statement.DeviceID(strings.TrimSuffix(name, claimantSuffix))
	domain := decode[statement.Domain](s.t, s.get("/api/v1/overview").body)
	s.enrolments[name] = encode(s.t, protocol.Enrolment{Token: s.tokens[token]})
	s.puppets[name] = &puppet{
		server: s.server, Report: decode[protocol.Report](s.t, fmt.Appendf(nil, firstReport, id, domain.Epoch, version)),
		authorization: protocol.Credential{Device: id, Secret: string(digest.Of([]byte(name)))}.Authorization(),
	}
	return s.puppets[name]
}

func (s *story) enrol(id, version string) *puppet {
	s.t.Helper()
	p := s.enrolSilently(id, version)
	p.report()
	return p
}

// enrolSilently leaves the first report to the caller.
func (s *story) enrolSilently(id, version string) *puppet {
	s.t.Helper()
	p := s.newPuppet(id, version, "factory")
	if answer := p.post(protocol.EnrolPath, s.enrolments[id]); answer.status >= http.StatusMultipleChoices {
		s.t.Fatalf("the enrolment of %s gets %d: %s", id, answer.status, answer.body)
	}
	return p
}

// clients returns what each token and each device would send next.
func (s *story) clients() clients {
	all := clients{Tokens: s.tokens, Devices: map[string]deviceRequests{}}
	for _, campaign := range s.campaigns() {
		all.Campaigns = append(all.Campaigns, campaign.Name)
	}
	for _, device := range list[struct {
		ID string `json:"id"`
	}](s.server, "devices") {
		all.DeviceIDs = append(all.DeviceIDs, device.ID)
	}
	for name, p := range s.puppets {
		all.Devices[name] = deviceRequests{
			Authorization: p.authorization, Enrolment: s.enrolments[name],
			Idle: encode(s.t, protocol.CheckIn{State: p.state()}), Full: p.fullCheckIn(),
		}
	}
	return all
}
