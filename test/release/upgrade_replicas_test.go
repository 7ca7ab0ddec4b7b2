package release_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestAnOldReplicaFailsAfterAnUpgrade(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		waiting, moved := s.enrol("waiting", "1.0"), s.enrol("moved", "1.0")
		s.roll("old", "2.0", "", waiting)
		sent := waiting.report()

		old := s.server
		s.server, old.cutOff = &server{t: t, programs: today(t), data: old.data, database: old.database, token: old.token}, true
		s.start()
		moved.server = s.server
		s.roll("new", "3.0", "", moved)
		moved.hear()
		ask := func(p *puppet, body []byte) response {
			return old.request(http.MethodPost, protocol.CheckInPath, p.authorization, body)
		}
		for what, answer := range map[string]response{
			"a report with a new assignment": ask(moved, moved.fullCheckIn()),
			"a report with an intent due":    ask(waiting, waiting.fullCheckIn()),
			"an export":                      old.get("/api/v1/devices/waiting/statements"),
			"its health":                     old.get("/healthz"),
		} {
			same(t, what, answer.status, http.StatusServiceUnavailable)
		}
		// For ten seconds it may repeat from memory what it said before, which the new server knows.
		rigtest.Eventually(t, "the old replica to stop speaking", func() bool {
			answer := ask(waiting, encode(t, protocol.CheckIn{State: waiting.state()}))
			if answer.status == http.StatusOK {
				same(t, "what it repeats", decode[protocol.Reply](t, answer.body).Deliveries, sent)
			}
			return answer.status == http.StatusServiceUnavailable
		})
		same(t, "frozen", s.isFrozen(), false)

		old.stop()
		if err := old.tryToStart(); err == nil || !strings.Contains(err.Error(), "run a newer one") {
			t.Errorf("the old replica's next start: %v", err)
		}
	})
}

func TestReplicasThatStartTogetherUpgradeOnce(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		first, began := onLive(t, today(t), database), time.Now()
		var starting sync.WaitGroup
		for _, s := range []*server{first, new(*first), new(*first)} {
			starting.Go(func() {
				if err := s.tryToStart(); err != nil {
					t.Error(err)
				}
			})
		}
		if starting.Wait(); t.Failed() {
			return
		}
		same(t, "migrations to schema 2", first.query("SELECT version_id FROM migrations WHERE version_id = 2"), []string{"2"})
		interview(first, readClients(t), began).mustDifferAsExplained(t, "live", readAnswers(t, liveAnswers))
	})
}

func TestAnUpgradeThatIsKilledLeavesTheOldSchemaWhole(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		s := onLive(t, today(t), database)
		before, stall := s.tables(), stallPostgres
		if database == "" {
			stall = stallSQLite
		}
		stalled, lift := stall(s)
		upgrading := s.serveCommand()
		rigtest.Must(t, upgrading.Start())
		kill := sync.OnceFunc(func() { _, _ = upgrading.Process.Kill(), upgrading.Wait() }) // It ends by the signal.
		t.Cleanup(kill)
		rigtest.Eventually(t, "the upgrade to reach the campaigns", stalled)
		kill()
		lift()
		same(t, "the tables", s.tables(), before)

		s.programs = released(t)
		s.start()
		campaigns := s.campaigns()
		s.upgrade()
		same(t, "the campaigns after a second upgrade", s.campaigns(), campaigns)
	})
}

// stallPostgres stops an upgrade at its first write to a campaign, which follows all the devices.
func stallPostgres(s *server) (stalled func() bool, lift func()) {
	holder, err := s.open().BeginTx(s.t.Context(), nil)
	rigtest.Must(s.t, err)
	_, err = holder.Exec("LOCK TABLE campaigns IN SHARE MODE")
	rigtest.Must(s.t, err)
	stalled = func() bool {
		return len(s.query("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'")) > 0
	}
	return stalled, func() { rigtest.Must(s.t, holder.Rollback()) }
}

// stallSQLite does the same. Its trigger first overflows the cache, so that the unfinished work is on the disk.
func stallSQLite(s *server) (stalled func() bool, lift func()) {
	s.execute(`CREATE TABLE ballast (content BLOB);
		CREATE TRIGGER stall BEFORE UPDATE ON campaigns BEGIN
			INSERT INTO ballast VALUES (zeroblob(80000000));
			SELECT count(*) FROM (WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT n FROM endless);
		END`)
	stalled = func() bool {
		log, err := os.Stat(filepath.Join(s.data, "fleet.db-wal"))
		return err == nil && log.Size() > 1<<20
	}
	return stalled, func() { s.execute("DROP TRIGGER stall; DROP TABLE ballast") }
}
