package server_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

var bundleFile = fleettest.BundleFile(fleettest.Compatible, "2.0")

var harms = map[string]func(path string) error{
	"missing":   os.Remove,
	"100 bytes": func(path string) error { return os.Truncate(path, 100) },
	"changed": func(path string) error {
		return os.WriteFile(path, bytes.Replace(bundleFile, []byte("2.0"), []byte("2.1"), 1), 0o600)
	},
}

func copyOf(f *fleettest.Fleet) string {
	return filepath.Join(f.Options.Data, "bundles", string(digest.Of(bundleFile))+".raucb")
}

// fetchesWhole has a device ask a server for bundleFile.
func fetchesWhole(t *testing.T, f *fleettest.Fleet, p *fleettest.Puppet) bool {
	content, err := f.Links.Bundle(t.Context(), p.Credential, digest.Of(bundleFile))
	if err != nil {
		return false
	}
	defer content.Close()
	return bytes.Equal(fleettest.Get(io.ReadAll(content))(t), bundleFile)
}

func damageOf(t *testing.T, f *fleettest.Fleet) string {
	return fleettest.Get(f.Bundles.Get(t.Context(), fleettest.Admin, "2.0"))(t).Damage
}

func awaitDamage(t *testing.T, f *fleettest.Fleet, words string) {
	t.Helper()
	rigtest.Eventually(t, "the damage "+words, func() bool { return strings.Contains(damageOf(t, f), words) })
}

func audited(t *testing.T, f *fleettest.Fleet, action string) int {
	return len(fleettest.Get(f.Audit(t.Context(), fleettest.Admin, fleet.AuditQuery{Search: action}))(t).Items)
}

func TestAFetchShowsDamageAndAnUploadRepairsIt(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.Upload("2.0")
	for words, harm := range harms {
		rigtest.Must(t, harm(copyOf(f)))
		if fetchesWhole(t, f, p) {
			t.Fatalf("%s: no harm was done", words)
		}
		awaitDamage(t, f, words)
		if got := fleettest.Refusal(f.Links.Bundle(t.Context(), p.Credential, digest.Of(bundleFile))); got != reason.NotFound {
			t.Errorf("%s: a device gets %s", words, got)
		}
		if f.Upload("2.0"); damageOf(t, f) != "" || !fetchesWhole(t, f, p) {
			t.Errorf("%s: the upload did not repair it", words)
		}
	}
	if got := audited(t, f, "bundle.damage"); got != len(harms) {
		t.Errorf("the audit log has %d entries", got)
	}
}

func TestACampaignsBundleIsWatchedWithNoFetch(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	f.Puppet("gw-1", nil)
	f.Launch("2.0", fleet.Spec{})
	f.Stop()
	rigtest.Must(t, harms["changed"](copyOf(f)))
	f = fleettest.StartWith(t, f.Options)
	awaitDamage(t, f, "changed")

	// The file is put back by hand, and then lost.
	rigtest.Must(t, os.WriteFile(copyOf(f), bundleFile, 0o600))
	rigtest.Eventually(t, "the damage to end", func() bool { return damageOf(t, f) == "" })
	rigtest.Must(t, os.Remove(copyOf(f)))
	awaitDamage(t, f, "missing")
}

func TestOnPostgreSQLAnyWholeCopyRepairsTheOthers(t *testing.T) {
	t.Parallel()
	database := fleettest.Postgres(t)
	f := fleettest.Start(t, database)
	p := f.Puppet("gw-1", nil)
	f.Upload("2.0")
	for words, harm := range harms {
		rigtest.Must(t, harm(copyOf(f)))
		if copied := fleettest.Get(datadir.Backup(t.Context(), f.Options.Options, t.TempDir()))(t); len(copied.MissingBundles) > 0 {
			t.Errorf("%s: a backup lacks the bundle", words)
		}
		rigtest.Eventually(t, "a new copy for the one that is "+words, func() bool { return fetchesWhole(t, f, p) })
	}
	if audited(t, f, "bundle.damage") > 0 {
		t.Error("a bad cache was called damage")
	}

	conn := fleettest.Get(pgx.Connect(t.Context(), database))(t)
	defer conn.Close(t.Context())
	harmDatabase := func() {
		fleettest.Get(conn.Exec(t.Context(), "UPDATE bundle_chunks SET content = set_byte(content, 9, 255)"))(t)
	}
	harmDatabase()
	second := fleettest.Start(t, database)
	rigtest.Eventually(t, "the first replica to repair the database", func() bool { return fetchesWhole(t, second, p) })
	second.Stop()

	harmDatabase()
	rigtest.Must(t, os.Remove(copyOf(f)))
	rigtest.Eventually(t, "the damage", func() bool { return !fetchesWhole(t, f, p) && strings.Contains(damageOf(t, f), "database") })
	f.Upload("2.0")
	f.Stop()
	if !fetchesWhole(t, fleettest.Start(t, database), p) {
		t.Error("the upload did not repair the database")
	}
}

func TestARefusedUploadLeavesNothing(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		for what, content := range map[string][]byte{"notes": []byte("Fixes a leak.\n"), "a cut bundle": bundleFile[:len(bundleFile)-1], "another version": bundleFile} {
			info := fleet.BundleInfo{Version: "3.0", Compatible: fleettest.Compatible}
			if got := fleettest.Refusal(f.Bundles.Upload(t.Context(), fleettest.Admin, info, bytes.NewReader(content))); got != reason.BadRequest {
				t.Errorf("%s: %s", what, got)
			}
		}
		files, listed := fleettest.Get(os.ReadDir(filepath.Dir(copyOf(f))))(t), fleettest.Get(f.Bundles.List(t.Context(), fleettest.Admin, fleet.Paging{}))(t)
		chunks := 0
		if database != "" {
			conn := fleettest.Get(pgx.Connect(t.Context(), database))(t)
			defer conn.Close(t.Context())
			rigtest.Must(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM bundle_chunks").Scan(&chunks))
		}
		if len(files)+len(listed.Items)+chunks > 0 {
			t.Errorf("they left the files %v, the bundles %v and %d chunks", files, listed.Items, chunks)
		}
	})
}

func TestWhatACampaignOrRecallUsesIsNotRelabelled(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t, ""), t.Context()
	register := func(name, version string) reason.Code {
		info := fleet.BundleInfo{Name: name, SHA256: digest.Of([]byte(name)), Version: version}
		return fleettest.Refusal(f.Bundles.Register(ctx, fleettest.Admin, fleet.RemoteBundle{BundleInfo: info, URL: "https://cdn.example/" + name, Size: 1}))
	}
	relabelling := func(name string, want reason.Code) {
		t.Helper()
		if got := register(name, "other-"+name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	p := f.Puppet("gw-1", nil)
	for name, version := range map[string]string{"factory": p.Status.Observed.Version, "stone": "1.5", "own": "2.0", "fallback": "0.9", "idle": "4.0"} {
		register(name, version)
	}
	stones := []fleet.Stone{{Bundle: "stone", FromVersions: []string{"1.1"}}}
	fleettest.Get(f.Campaigns.Create(ctx, fleettest.Admin, fleet.Spec{Name: "spring", Bundle: "own", Selector: "all", Waves: []int{100}, Via: stones, FromVersions: []string{"1.0"}}))(t)
	relabelling("own", reason.WrongState)
	relabelling("stone", reason.WrongState)

	p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	fleettest.Get(f.Campaigns.Recall(ctx, fleettest.Admin, "spring", fleet.RecallRequest{Fallback: "fallback"}))(t)
	for _, name := range []string{"own", "fallback", "factory"} {
		relabelling(name, reason.WrongState)
	}
	relabelling("stone", fleettest.Accepted)
	relabelling("idle", fleettest.Accepted)
}
