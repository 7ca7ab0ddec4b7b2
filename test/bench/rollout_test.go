//go:build bench

package bench_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// TestFleetRollout has every SIMULATED device, on a connection of its own, install a release
// as fast as the server answers, and then its way back when that is recalled.
func TestFleetRollout(t *testing.T) {
	const targetKiB = 50
	onBoth(t, func(t *testing.T, name string, newDatabase func() string) {
		database := newDatabase()
		f := fleettest.Start(t, database)
		puppets, versions := f.Puppets(crowdSize), map[digest.SHA256]string{f.Upload("1.0"): "1.0", f.Upload("2.0"): "2.0"}
		f.Stop()
		pawl := startFleet(t, f.Options.Data, database, f.AdminToken)
		operator, empty := fleettest.Get(client.New(client.Options{URL: pawl.url, Token: pawl.token}))(t), memory(t, pawl.pid, "VmRSS")
		for _, p := range puppets {
			l := dial(t, pawl.address())
			t.Cleanup(func() { l.Close() })
			p.Via = l.carrier(p)
		}
		rollOut := func(what string, start func() (fleet.Campaign, error)) {
			errs := make([]error, len(puppets))
			var devices sync.WaitGroup
			for i, p := range puppets {
				devices.Go(func() { errs[i] = awaitAndInstall(t, p, versions) })
			}
			pawl.awaitWaiting(t, len(puppets))
			began := time.Now()
			c := fleettest.Get(start())(t)
			devices.Wait()
			took := time.Since(began)
			rigtest.Must(t, errors.Join(errs...))
			kib := (memory(t, pawl.pid, "VmHWM") - empty) * 1024 / crowdSize
			succeeded := fleettest.Get(operator.Campaign(t.Context(), c.Name))(t).Total.Succeeded
			record(t, result{
				fmt.Sprintf("%s: a device at its peak in %s", name, what), fmt.Sprintf("%.1f KiB", kib),
				fmt.Sprintf("%d succeeded in %.1f s", succeeded, took.Seconds()), fmt.Sprintf("at most %d KiB", targetKiB), kib <= targetKiB && succeeded == crowdSize,
			})
		}
		rollOut("a rollout", func() (fleet.Campaign, error) {
			return operator.CreateCampaign(t.Context(), fleet.Spec{Name: "next", Bundle: "2.0", Selector: "all", Waves: []int{100}})
		})
		rollOut("its recall", func() (fleet.Campaign, error) {
			return operator.RecallBundle(t.Context(), "2.0", fleet.BundleRecallRequest{Reason: "it crashes"})
		})
	})
}

func (l line) carrier(p *fleettest.Puppet) func(protocol.CheckIn) (*protocol.Reply, error) {
	return func(in protocol.CheckIn) (reply *protocol.Reply, err error) {
		body, err := json.Marshal(in)
		if err == nil {
			_, err = l.Write(requestOf(p, body))
		}
		if err == nil {
			body, err = l.reply(http.StatusOK)
		}
		if err != nil {
			return nil, err
		}
		err = json.Unmarshal(body, &reply)
		return reply, err
	}
}

func awaitAndInstall(t *testing.T, p *fleettest.Puppet, versions map[digest.SHA256]string) error {
	reply, err := p.Send(t.Context(), protocol.CheckIn{State: p.State(), Wait: int(protocol.MaxWait.Seconds())})
	if err != nil {
		return err
	}
	if err := errors.Join(p.Take(reply.Deliveries), p.TrySync()); err != nil {
		return err
	}
	for _, state := range []protocol.AttemptState{protocol.Dispatched, protocol.Written, protocol.Confirmed} {
		p.Log.Entries, p.Log.After = nil, p.Log.Head
		if err := p.Reach(state, versions[p.Status.Desired.Artifact.SHA256]).TrySync(); err != nil {
			return err
		}
	}
	return nil
}
