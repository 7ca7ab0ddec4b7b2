//go:build bench

package bench_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	fleetserver "pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// order is one thing that an operator or a canary does to a waiting crowd.
type order struct {
	what   string
	target float64
	// prepare brings the fleet to just before it, and give does it.
	prepare func(*stage)
	give    func(*stage, server, *client.Client)
	// expected is what each device must be told.
	expected string
}

// stage is a fleet with a canary and a crowd, all SIMULATED.
type stage struct {
	*fleettest.Fleet
	t        *testing.T
	campaign string
	canary   *fleettest.Puppet
	crowd    []*fleettest.Puppet
}

func (s *stage) sync() { rigtest.Must(s.t, fleettest.Together(s.crowd, (*fleettest.Puppet).TrySync)) }

// orders follow each other on one fleet.
func orders(round int) []order {
	bad, worse := fmt.Sprintf("%d.0", round+2), fmt.Sprintf("%d.1", round+2)
	return []order{
		{"a wave opens for", 5, func(s *stage) {
			s.campaign = s.Launch(bad, fleet.Spec{Canaries: 1}).Name
			all := append(slices.Clone(s.crowd), s.canary)
			first := fleettest.Get(s.Campaigns.Members(s.t.Context(), fleettest.Admin, s.campaign, fleet.MemberQuery{Wave: 1}))(s.t).Items[0].Device.ID
			i := slices.IndexFunc(all, func(p *fleettest.Puppet) bool { return p.Device == first })
			s.canary = all[i].Sync()
			s.crowd = slices.Delete(all, i, i+1)
		}, func(s *stage, _ server, operator *client.Client) {
			fleettest.Get(operator.Advance(s.t.Context(), s.campaign, fleet.AdvanceRequest{Wave: 2}))(s.t)
		}, "install"},
		{"a halt reaches", 3, (*stage).sync, func(s *stage, pawl server, _ *client.Client) {
			s.canary.Reach(protocol.RolledBack, bad)
			body := fleettest.Get(json.Marshal(protocol.CheckIn{State: s.canary.State(), Report: &s.canary.Report}))(s.t)
			request := fleettest.Get(http.NewRequestWithContext(s.t.Context(), http.MethodPost, pawl.url+protocol.CheckInPath, bytes.NewReader(body)))(s.t)
			request.Header.Set("Authorization", s.canary.Authorization())
			fetch(s.t, request)
		}, "hold"},
		{"a cancel reaches", 3, func(s *stage) {
			fleettest.Get(s.Campaigns.Resume(s.t.Context(), fleettest.Admin, s.campaign, fleet.ResumeRequest{}))(s.t)
		}, func(s *stage, _ server, operator *client.Client) {
			fleettest.Get(operator.Cancel(s.t.Context(), s.campaign, fleet.Subset{}))(s.t)
		}, "none"},
		{"a bundle's recall reaches", 3, func(s *stage) {
			s.Launch(worse, fleet.Spec{})
			s.sync()
			for _, p := range s.crowd[:len(s.crowd)/2] {
				p.Reach(protocol.Confirmed, worse)
			}
			s.sync()
		}, func(s *stage, _ server, operator *client.Client) {
			fleettest.Get(operator.RecallBundle(s.t.Context(), worse, fleet.BundleRecallRequest{Reason: "it crashes"}))(s.t)
		}, "none"},
	}
}

// figures are those of one order, a round each.
type figures struct {
	ours, theirs     []time.Duration
	ourKiB, theirKiB []float64
}

func TestFleetWaitingDevices(t *testing.T) {
	const targetKiB = 50
	onBoth(t, func(t *testing.T, name string, newDatabase func() string) {
		all := make([]figures, len(orders(0)))
		for round := range rounds {
			s := newStage(t, newDatabase())
			for i, o := range orders(round) {
				// Memory does not shrink, so each order has new servers.
				if !t.Run(fmt.Sprint(round, "/", o.what), func(t *testing.T) { s.measure(t, o, &all[i]) }) {
					return
				}
			}
		}
		var ourKiB, theirKiB float64
		for i, o := range orders(0) {
			ours, theirs := median(all[i].ours), median(all[i].theirs)
			record(t, result{
				fmt.Sprintf("%s: %s 10,000", name, o.what), fmt.Sprintf("%d ms, %.2f×", ours.Milliseconds(), ours.Seconds()/theirs.Seconds()),
				fmt.Sprintf("%d ms bare", theirs.Milliseconds()), fmt.Sprintf("at most %v×", o.target), ours.Seconds() <= o.target*theirs.Seconds(),
			})
			ourKiB, theirKiB = max(ourKiB, median(all[i].ourKiB)), max(theirKiB, median(all[i].theirKiB))
		}
		record(t, result{
			name + ": a device at its peak in these", fmt.Sprintf("%.1f KiB", ourKiB), fmt.Sprintf("%.1f KiB bare", theirKiB),
			fmt.Sprintf("at most %d KiB", targetKiB), ourKiB <= targetKiB,
		})
	})
}

func newStage(t *testing.T, database string) *stage {
	f := fleettest.Start(t, database)
	f.Upload("1.0")
	puppets := f.Puppets(crowdSize + 1)
	for _, p := range puppets {
		p.Holdable = true
	}
	s := &stage{Fleet: f, canary: puppets[0].Sync(), crowd: puppets[1:], t: t}
	s.sync()
	f.Stop()
	return s
}

func (s *stage) measure(t *testing.T, o order, into *figures) {
	secrets := s.Secrets
	s.t, s.Fleet = t, fleettest.StartWith(t, fleetserver.Options{Options: s.Options.Options})
	s.Secrets = secrets
	for _, p := range append(s.crowd, s.canary) {
		p.Fleet = s.Fleet
	}
	o.prepare(s)
	s.Settle()
	s.Stop()
	finishUpkeep(t, s.Options.Database)

	pawl, devices := startFleet(t, s.Options.Data, s.Options.Database, s.AdminToken), newCrowd(t, s.crowd, protocol.MaxWait)
	operator := fleettest.Get(client.New(client.Options{URL: pawl.url, Token: pawl.token}))(t)
	took, kib, replies := broadcast(t, pawl, devices, func() { o.give(s, pawl, operator) })
	pawl.kill(t)
	for _, reply := range replies {
		if got := gist(t, reply); got != o.expected {
			t.Fatalf("a device was told %s, and not %s", reply, o.expected)
		}
	}
	into.ours, into.ourKiB = append(into.ours, took), append(into.ourKiB, kib)

	bare := startBare(t)
	bare.ask(t, http.MethodPost, "/hold", nil)
	took, kib, _ = broadcast(t, bare, devices, func() { bare.ask(t, http.MethodPost, "/broadcast", replies[0]) })
	into.theirs, into.theirKiB = append(into.theirs, took), append(into.theirKiB, kib)
}

// finishUpkeep has PostgreSQL tidy up after the preparation now. It would otherwise do so during Pawl's turn, and not the baseline's.
func finishUpkeep(t *testing.T, database string) {
	if database == "" {
		return
	}
	conn := fleettest.Get(pgx.Connect(t.Context(), database))(t)
	defer conn.Close(t.Context())
	fleettest.Get(conn.Exec(t.Context(), "VACUUM ANALYZE"))(t)
	fleettest.Get(conn.Exec(t.Context(), "CHECKPOINT"))(t)
}

// broadcast lets the crowd wait, and times an order until the last device has its reply.
func broadcast(t *testing.T, s server, devices crowd, give func()) (took time.Duration, peakKiBEach float64, replies [][]byte) {
	empty := memory(t, s.pid, "VmRSS")
	await := devices.wait(t, s.address())
	s.awaitWaiting(t, len(devices))
	start := time.Now()
	give()
	last, replies := await()
	return last.Sub(start), (memory(t, s.pid, "VmHWM") - empty) * 1024 / float64(len(devices)), replies
}

// gist is "hold", or the action of a reply's only intent.
func gist(t *testing.T, body []byte) string {
	var reply protocol.Reply
	rigtest.Must(t, json.Unmarshal(body, &reply))
	if len(reply.Deliveries) == 0 && reply.Hold != nil {
		return "hold"
	}
	if len(reply.Deliveries) != 1 {
		return ""
	}
	intent, _ := fleettest.Get(fleettest.Get(statement.Parse([]byte(reply.Deliveries[0].Statement)))(t).Decode())(t).(statement.Intent)
	return string(intent.Action)
}
