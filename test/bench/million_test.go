//go:build bench

package bench_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

var stored = flag.Int("devices", 1_000_000, "how many devices TestLargeFleet stores")

// importedAtOnce is the most rows of one list.
const importedAtOnce = 100_000

// TestLargeFleet runs the long jobs on SIMULATED devices, of which 10,000 have reported and the rest are
// listed. Meanwhile an operator pauses and resumes another campaign, and a device reports.
func TestLargeFleet(t *testing.T) {
	onBoth(t, func(t *testing.T, name string, newDatabase func() string) {
		f := fleettest.Start(t, newDatabase())
		reporter := f.Puppets(crowdSize)[0]
		other := f.Launch("1.5", fleet.Spec{Selector: "id=" + string(reporter.Device)})
		during := func(what string, job func()) {
			var pauses, reports []time.Duration
			var probing sync.WaitGroup
			done, start := make(chan struct{}), time.Now()
			probing.Go(func() { pauses, reports = probe(t, f, other.Name, reporter, done) })
			job()
			took := time.Since(start)
			close(done)
			probing.Wait()
			longest := max(slices.Max(pauses), slices.Max(reports))
			record(t, result{
				fmt.Sprintf("%s: longest wait during %s", name, what),
				fmt.Sprintf("a pause %d ms, a report %d ms", slices.Max(pauses).Milliseconds(), slices.Max(reports).Milliseconds()),
				fmt.Sprintf("%.1f s for the job", took.Seconds()), "under a tenth of it", longest < took/10,
			})
		}
		during(fmt.Sprint("the import of ", *stored-crowdSize), func() {
			for from := crowdSize; from < *stored; from += importedAtOnce {
				fleettest.Get(f.Devices.Import(t.Context(), fleettest.Admin, deviceList(from, min(from+importedAtOnce, *stored))))(t)
			}
		})
		during(fmt.Sprint("a start for ", *stored-1), func() {
			f.Launch("2.0", fleet.Spec{Waves: []int{5, 25, 100}, Selector: "id!=" + string(reporter.Device)})
		})
		during("the count of a bundle's recall", func() {
			fleettest.Get(f.Bundles.Recall(t.Context(), fleettest.Admin, "2.0", fleet.BundleRecallRequest{Reason: "it crashes"}))(t)
			for f.Show("recall-2.0").Why.Code == reason.CampaignRunning {
				time.Sleep(time.Second)
			}
		})
		if database, err := os.Stat(filepath.Join(f.Options.Data, datadir.DatabaseFile)); err == nil {
			record(t, result{name + ": the database", fmt.Sprintf("%d MiB", database.Size()/mebibyte), "", "", true})
		}
	})
}

// probe pauses, resumes and reports until done, and returns how long each pause and report took.
func probe(t *testing.T, f *fleettest.Fleet, campaign string, p *fleettest.Puppet, done <-chan struct{}) (pauses, reports []time.Duration) {
	timed := func(do func() error) time.Duration {
		start := time.Now()
		if err := do(); err != nil {
			t.Error(err)
		}
		return time.Since(start)
	}
	for {
		pauses = append(pauses, timed(func() error {
			_, err := f.Campaigns.Pause(t.Context(), fleettest.Admin, campaign, fleet.Seen{})
			return err
		}))
		p.Note(reason.Noted, reason.FleetActed.Because("the simulated device has news"))
		p.Log.Entries, p.Log.After = p.Log.Entries[len(p.Log.Entries)-1:], p.Log.Head-1
		reports = append(reports, timed(func() error {
			_, err := p.Send(t.Context(), protocol.CheckIn{State: p.State(), Report: new(p.Report)})
			return err
		}))
		timed(func() error {
			_, err := f.Campaigns.Resume(t.Context(), fleettest.Admin, campaign, fleet.ResumeRequest{})
			return err
		})
		select {
		case <-done:
			return pauses, reports
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func deviceList(from, to int) *strings.Reader {
	var list strings.Builder
	list.WriteString("id,site\n")
	for i := from; i < to; i++ {
		fmt.Fprintf(&list, "sim-%06d,site-%d\n", i, i%100)
	}
	return strings.NewReader(list.String())
}
