package rollout_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

var hawkbitSeeds = flag.Uint64("hawkbit-seeds", 200, "how many random stories of hawkBit clients to play")

// A failure prints its story, which can be pasted into testdata/hawkbit.txt.
func TestHawkbitClientsInAnyOrder(t *testing.T) {
	t.Parallel()
	for seed := range *hawkbitSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &randomStory{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), records: map[string]*clientRecord{}}
			defer func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(s.lines, "\n"))
				}
			}()
			s.play()
		})
	}
}

// randomStory judges the fleet by what its operator and its clients have done.
type randomStory struct {
	*world
	random    *rand.Rand
	lines     []string
	campaigns []string
	records   map[string]*clientRecord
	// recalled are the bundles that no device may get.
	recalled      []string
	countsWritten bool
}

// clientRecord is what one client has done, and what has been done for it.
type clientRecord struct {
	// fetched has the bundle of each action whose last byte the client has had.
	fetched map[int64]string
	// installs counts those by cause and bundle, and excuses what allows one more.
	installs map[installOf]int
	excuses  int
	// written is the bundle that it last reported a success of.
	written digest.SHA256
	ran     []string
	ruled   bool
}

type installOf struct {
	cause  rollout.ID
	bundle digest.SHA256
}

func (s *randomStory) pick(among ...string) string { return among[s.random.IntN(len(among))] }

// do reports whether the fleet has accepted the step.
func (s *randomStory) do(words ...string) bool {
	line := strings.Join(words, " ")
	s.answers, s.lines = nil, append(s.lines, line)
	s.step(strings.Fields(line))
	for _, answer := range s.answers {
		s.lines = append(s.lines, answerMark+answer)
		if strings.Contains(answer, "changed too often") {
			s.t.Fatal("a request does not settle")
		}
	}
	return !slices.ContainsFunc(s.answers, func(answer string) bool { return strings.HasPrefix(answer, "refused") })
}

func (s *randomStory) device(id string) fleet.DeviceDetail {
	return fleettest.Get(s.Devices.Get(s.t.Context(), admin, statement.DeviceID(id)))(s.t)
}

func (s *randomStory) play() {
	ids := []string{"a", "b"}
	s.do("bundles 1 2 3 4")
	s.do("hawkbit a", s.pick("", "", "version="))
	s.do("hawkbit b", s.pick("token", "token", "token=1 mute"))
	for _, id := range ids {
		s.records[id] = &clientRecord{fetched: map[int64]string{}, installs: map[installOf]int{}, ran: []string{"1"}}
	}
	s.start()
	for range 60 {
		if id := s.pick(ids...); s.random.IntN(4) == 0 {
			s.operatorActs(id)
		} else {
			s.clientActs(id)
		}
		for _, id := range ids {
			s.noteOverwrite(id)
			s.checkSuccesses(id)
		}
	}
	s.do("needs")
	for _, id := range ids {
		s.do(id+">", "polls polls polls polls")
	}
	for _, id := range ids {
		s.do(id+">", "polls polls polls polls-idly")
	}
}

func (s *randomStory) start() {
	name := fmt.Sprint("c", len(s.campaigns))
	terms := s.pick("", "", "approval", "max-in-flight=1", "waves=50,100 soak=30s", "from=2 via=2:1", "count-written", "expires=100s", "from=1")
	if s.do("start", name, "bundle="+s.pick("2", "3", "4"), "silence=60s", s.pick("", "max-failures=100"), terms) || len(s.campaigns) == 0 && s.do("start", name, "bundle=2") {
		s.campaigns, s.countsWritten = append(s.campaigns, name), s.countsWritten || terms == "count-written"
	}
}

func (s *randomStory) operatorActs(id string) {
	campaign, record := s.pick(s.campaigns...), s.records[id]
	switch verb := s.pick("start", "pause", "resume", "resume", "cancel", "approve", "retry", "recall", "recall-bundle", "settle", "retire", "wait", "wait", "hand-over"); verb {
	case "start":
		s.start()
	case "retry":
		if s.do(verb, campaign, "device="+id) {
			record.excuses++
		}
	case "recall-bundle":
		if bundle := s.pick("2", "3", "4"); s.do(verb, bundle, "fallback=1") {
			s.recalled = append(s.recalled, bundle)
		}
	case "settle":
		if len(s.device(id).Queue) > 0 {
			record.ruled = s.do(verb, id, "verdict="+s.pick("done", "not-done")) || record.ruled
		}
	case "retire":
		s.do(verb, id)
		s.clientActs(id)
		s.do("unretire", id)
	case "wait":
		s.do(verb, s.pick("20s", "80s"))
	case "hand-over":
		s.do("backup")
		s.do("restore")
		s.clientActs(id)
		s.do(verb)
		s.do("keep gateway")
		s.do("resume", campaign)
	default:
		s.do(verb, campaign)
	}
}

func (s *randomStory) clientActs(id string) {
	c, record := s.clients[id], s.records[id]
	switch what := s.pick("polls", "polls", "polls", "polls-only", "downloads", "downloads", "downloads", "has-downloaded", "installs", "succeeds", "succeeds",
		"fails", "fails-to-download", "accepts-the-cancel", "rejects-the-cancel", "boots", "boots"); what {
	case "downloads":
		s.download(id)
	case "boots":
		if version := record.fetched[c.action]; c.attributes["version"] != "" && version != "" {
			record.ran = append(record.ran, version)
			s.do(id+">", "boots="+version)
		}
	case "succeeds":
		if s.do(id+">", what) && s.device(id).Active != nil {
			record.written = s.device(id).Active.Bundle
		}
	case "fails-to-download", "accepts-the-cancel":
		if s.do(id+">", what) {
			record.excuses++
		}
	default:
		s.do(id+">", what)
	}
}

func (s *randomStory) download(id string) {
	c, record, before := s.clients[id], s.records[id], s.device(id)
	if !s.do(id+">", "downloads") || record.fetched[c.action] != "" {
		return
	}
	bundle := s.device(id).Active.Bundle
	record.fetched[c.action] = s.bundles[bundle]
	wanted := before.Desired
	if before.Goal != rollout.ActionInstall || wanted.Bundle == nil || wanted.Bundle.SHA256 != bundle || slices.Contains(s.recalled, s.bundles[bundle]) {
		s.t.Fatalf("%s has got bundle %s, though: %s", id, s.bundles[bundle], before.Why.Text)
	}
	install := installOf{wanted.Campaign, bundle}
	// A recall takes a device back each time that it turns up.
	if record.installs[install]++; record.installs[install] > 1+record.excuses && wanted.Kind != rollout.KindRecall {
		s.t.Fatalf("%s has got bundle %s again for campaign %s", id, s.bundles[bundle], wanted.Name)
	}
}

// noteOverwrite allows a bundle again whose slot may have been written since.
func (s *randomStory) noteOverwrite(id string) {
	record, attempts := s.records[id], s.device(id).Status.Attempts
	if record.written != "" && attempts[len(attempts)-1].Bundle != record.written {
		record.written = ""
		record.excuses++
	}
}

func (s *randomStory) checkSuccesses(id string) {
	record := s.records[id]
	for _, attempt := range s.device(id).Status.Attempts {
		isCounted := attempt.Code == reason.CountedWritten && s.countsWritten
		isRuled := attempt.Code == reason.AttemptResolved && record.ruled
		if succeeded := attempt.State == protocol.Confirmed || attempt.State == protocol.Satisfied; succeeded && !isCounted && !isRuled && !slices.Contains(record.ran, attempt.Version) {
			s.t.Fatalf("%s has succeeded with no evidence: %+v", id, attempt)
		}
	}
}
