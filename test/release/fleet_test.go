package release_test

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// The parts of the recorded fleet. Its keys and tokens guard nothing else.
const (
	fleetDir          = "testdata/fleet"
	liveDir           = fleetDir + "/live"
	dumpFile          = fleetDir + "/live.sql"
	backupDir         = fleetDir + "/backup"
	rootKeyFile       = fleetDir + "/root.pem"
	clientsFile       = fleetDir + "/clients.json"
	liveAnswers       = fleetDir + "/answers/live.txtar"
	frozenAnswers     = fleetDir + "/answers/frozen.txtar"
	handedOverAnswers = fleetDir + "/answers/handed-over.txtar"
)

// clients are the recorded fleet's tokens and SIMULATED devices, by name.
type clients struct {
	// Campaigns and DeviceIDs are what an operator asks about.
	Campaigns []string `json:"campaigns"`
	DeviceIDs []string `json:"device_ids"`

	Tokens  map[string]string         `json:"tokens"`
	Devices map[string]deviceRequests `json:"devices"`
}

// deviceRequests stay encoded, so that they remain the release's when the protocol grows.
type deviceRequests struct {
	Authorization string         `json:"authorization"`
	Enrolment     jsontext.Value `json:"enrolment"`
	Idle          jsontext.Value `json:"idle_check_in"`
	Full          jsontext.Value `json:"full_check_in"`
}

func readClients(t testing.TB) clients { return decode[clients](t, readFile(t, clientsFile)) }

func TestRecordedFleet(t *testing.T) {
	if *record {
		recordFleet(t)
	}
	t.Parallel()
	t.Run("live", func(t *testing.T) {
		fleettest.OnBoth(t, func(t *testing.T, database string) {
			askLive(t, today(t), database).mustDifferAsExplained(t, "live", readAnswers(t, liveAnswers))
		})
	})
	t.Run("restored", func(t *testing.T) {
		fleettest.OnBoth(t, func(t *testing.T, database string) {
			frozen, handedOver := askRestored(t, today(t), database)
			frozen.mustDifferAsExplained(t, "frozen", readAnswers(t, liveAnswers, frozenAnswers))
			handedOver.mustDifferAsExplained(t, "handed over", readAnswers(t, handedOverAnswers))
		})
	})
}

// askLive serves a copy of the live database, as after an upgrade.
func askLive(t *testing.T, build programs, database string) answers {
	s, began := onLive(t, build, database), time.Now()
	s.start()
	return interview(s, readClients(t), began)
}

// onLive is a server on a copy of the live database. It has not started.
func onLive(t *testing.T, build programs, database string) *server {
	s := &server{t: t, programs: build, data: t.TempDir(), database: database, token: readClients(t).Tokens["admin"]}
	if database == "" {
		s.data = copyOf(t, liveDir)
	} else {
		loadDump(t, database)
	}
	return s
}

func loadDump(t *testing.T, database string) {
	conn, err := pgx.Connect(t.Context(), database)
	rigtest.Must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), string(readFile(t, dumpFile)))
	rigtest.Must(t, err)
}

func askRestored(t *testing.T, build programs, database string) (frozen, handedOver answers) {
	all, began := readClients(t), time.Now()
	s := &server{t: t, programs: build, data: t.TempDir(), database: database, token: all.Tokens["admin"]}
	s.operate("restore", copyOf(t, backupDir), "--data", s.data)
	s.start()
	frozen = interview(s, all, began)
	s.handOver(rootKeyFile)
	for _, campaign := range s.campaigns() {
		if campaign.State == "paused" {
			s.operate("campaign", "resume", campaign.Name)
		}
	}
	return frozen, listenAfterHandover(s, all)
}
