package release_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pawl/test/fleettest"
)

// convertedFields are those of schema 1 that live on in another form.
var convertedFields = map[string][]string{
	"dossiers":  {"vetted", "orders.retry_in"},
	"campaigns": {"stages", "artifacts", "borrowed", "recalls", "fallback"},
}

func TestAnUpgradeDropsNoRowAndNoField(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		s := onLive(t, today(t), database)
		before := s.tables()
		const results = "SELECT campaign, device, wave, progress, cancelled FROM %s WHERE cancelled = 1 OR progress IN ('succeeded', 'failed', 'silent', 'in-doubt')"
		before["results"] = s.query(fmt.Sprintf(results, "targets"))
		const audit = "SELECT number, doc FROM audit" // Its other columns are for searching.
		before["audit"] = s.query(audit)
		s.start()
		s.stop()
		after := s.tables()
		after["audit"] = s.query(audit)
		after["results"] = s.query(fmt.Sprintf(results, "members"))

		for _, table := range []string{"audit", "events", "labels", "bundles", "tokens", "issued", "questions", "results"} {
			same(t, "rows that are gone from "+table, slices.DeleteFunc(before[table], func(row string) bool { return slices.Contains(after[table], row) }), []string{})
		}
		for _, table := range []string{"authority", "campaigns", "dossiers"} {
			now, changed := documents(t, after[table]), map[string]bool{}
			for key, was := range documents(t, before[table]) {
				noteChangedFields(t, "", was, now[key], changed)
			}
			same(t, "fields that changed in "+table, slices.Sorted(maps.Keys(changed)), slices.Sorted(slices.Values(convertedFields[table])))
		}
	})
}

// documents decodes the last value of each row, by its first.
func documents(t *testing.T, rows []string) map[string]map[string]any {
	decoded := map[string]map[string]any{}
	for _, row := range rows {
		values := strings.Split(row, "\t")
		decoded[values[0]] = decode[map[string]any](t, []byte(values[len(values)-1]))
	}
	return decoded
}

func noteChangedFields(t *testing.T, prefix string, was, now map[string]any, changed map[string]bool) {
	for field, value := range was {
		inner, isObject := value.(map[string]any)
		if innerNow, stays := now[field].(map[string]any); isObject && stays {
			noteChangedFields(t, prefix+field+".", inner, innerNow, changed)
		} else if !slices.Equal(encode(t, value), encode(t, now[field])) {
			changed[prefix+field] = true
		}
	}
}

func TestABackupOfAnUpgradedFleetHasEveryTable(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		s := onLive(t, today(t), database)
		s.start()
		s.operate("campaign", "preview", "next", "--bundle", "3.0", "--selector", "all", "--closed")
		s.stop()
		// These two have rows only while work is under way.
		s.execute(`INSERT INTO sweeps VALUES (1, '{"campaign":1,"kind":"members"}'); DELETE FROM listening; INSERT INTO listening VALUES (1, 1)`)
		backup, restored := &server{t: t, data: t.TempDir()}, &server{t: t, programs: s.programs, data: t.TempDir()}
		if database == "" {
			restored.database = fleettest.Postgres(t)
		}
		s.operate("backup", backup.data, "--data", s.data)
		restored.operate("restore", backup.data, "--data", restored.data)

		// Bundles are copied as files, and a backup is marked in its authority.
		except := []string{"migrations", "sessions", "commits", "bundle_chunks", "authority"}
		same(t, "the backup", backup.tables(except...), s.tables(except...))
		// A restore pauses the campaigns and suspends the tokens, and says so.
		except = append(except, "campaigns", "tokens", "audit", "needs")
		same(t, "its restore into the other database", restored.tables(except...), s.tables(except...))
	})
}
