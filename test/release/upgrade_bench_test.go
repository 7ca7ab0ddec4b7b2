package release_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pawl/internal/wire/digest"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// BenchmarkUpgrade times today's first start on a fleet of the release's. Each device has
// been through two campaigns, and was sent a third's intent. Run it with -benchtime 1x.
func BenchmarkUpgrade(b *testing.B) {
	for _, kind := range []string{"sqlite", "postgres"} {
		for _, devices := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", kind, devices), func(b *testing.B) {
				for range b.N {
					b.StopTimer()
					database := ""
					if kind == "postgres" {
						database = fleettest.Postgres(b)
					}
					s := largeFleet(b, database, devices)
					s.programs = today(b)
					before := childrensCPU(b)
					b.StartTimer()
					s.start()
					b.StopTimer()
					same(b, "assignments", s.query("SELECT count(*) FROM assignments"), []string{fmt.Sprint(3 * devices)})
					s.stop()
					b.ReportMetric((childrensCPU(b) - before).Seconds(), "server-cpu-s")
				}
			})
		}
	}
}

// childrensCPU is what the processes that have ended used.
func childrensCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	rigtest.Must(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// largeFleet lets the release make one device, and copies its rows.
func largeFleet(b *testing.B, database string, devices int) *story {
	const model = "model-device"
	s := newStory(b, database, filepath.Join(b.TempDir(), "root.pem"))
	s.setUp()
	p := s.enrol(model, "1.0")
	var payloads []string
	for _, version := range []string{"2.0", "2.1"} {
		s.do("campaign create to-"+version+" --selector all --bundle", version)
		payloads = append(payloads, string(p.hear()[0].Payload))
		p.attempt("confirmed", version)
	}
	s.do("campaign create to-3.0 --selector all --bundle 3.0")
	s.stop()

	dossier := s.query("SELECT doc FROM dossiers")[0]
	tx, err := s.open().Begin()
	rigtest.Must(b, err)
	addDossier, err := tx.Prepare("INSERT INTO dossiers VALUES ($1, 0, $2)")
	rigtest.Must(b, err)
	defer addDossier.Close()
	for i := range devices - 1 {
		id := fmt.Sprintf("gw-%07d", i)
		changes := []string{model, id}
		for _, payload := range payloads {
			changes = append(changes, string(digest.Of([]byte(payload))), string(digest.Of([]byte(strings.Replace(payload, model, id, 1)))))
		}
		_, err := addDossier.Exec(id, strings.NewReplacer(changes...).Replace(dossier))
		rigtest.Must(b, err)
	}
	copyRows(b, tx, model)
	rigtest.Must(b, tx.Commit())
	return s
}

func copyRows(b *testing.B, tx *sql.Tx, model string) {
	for _, statement := range []string{
		"INSERT INTO devices SELECT o.device, o.device, campaign, floor, seen_at, version, compatible, condition, attention, ahead FROM devices, dossiers o",
		"INSERT INTO targets SELECT campaign, o.device, wave, progress, released, cancelled, bundle, patience FROM targets, dossiers o",
		"INSERT INTO labels SELECT o.device, key, value FROM labels, dossiers o",
	} {
		_, err := tx.Exec(statement+" WHERE o.device <> $1", model)
		rigtest.Must(b, err)
	}
}
