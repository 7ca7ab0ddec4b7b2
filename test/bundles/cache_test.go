package bundles_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"pawl/internal/fleet/datadir"
	"pawl/internal/wire/digest"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

const cacheBytes = 4 << 20

func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"); err != nil {
		rigtest.Unavailable(t, "a small disk needs root: "+err.Error())
	}
	t.Cleanup(func() { rigtest.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func TestAReplicaServesMoreThanItsDiskHolds(t *testing.T) {
	t.Parallel()
	options := datadir.Options{Database: fleettest.Postgres(t)}
	roomy := serve(t, options)
	options.Data = smallDisk(t)
	small, p := serve(t, options), roomy.Puppet("gw-1", nil)
	padded := func(version string, size int) []byte {
		return fleettest.PaddedBundleFile(fleettest.Compatible, version, size)
	}
	first, second, huge := padded("2.0", cacheBytes/2), padded("3.0", cacheBytes/2), padded("4.0", cacheBytes+100)
	for _, content := range [][]byte{first, second, huge} {
		roomy.upload(content)
		same(t, "served", small.serves(p, content), true)
	}
	across := small.ask(p, digest.Of(huge), "Range: bytes=1048570-1048589").body
	same(t, "a range across two chunks", bytes.Equal(across, huge[1048570:1048590]), true)
	rigtest.Eventually(t, "the log", func() bool { return small.log.has("served from the database") })

	// The cache makes way for an upload, though it has the only good copy.
	small.sql("UPDATE bundle_chunks SET content = set_byte(content, 9, 255) WHERE sha256 = $1 AND start = 0 RETURNING 1", string(digest.Of(first)))
	small.Stop()
	roomy.Stop()
	small = serve(t, options)
	rigtest.Must(t, small.Bundles.CheckSize(cacheBytes/2))
	small.upload(padded("5.0", cacheBytes/2))
	same(t, "served after it was dropped", small.serves(p, first), true)

	for _, file := range small.files() {
		rigtest.Must(t, os.Remove(file))
	}
	_ = os.WriteFile(filepath.Join(options.Data, "filler"), make([]byte, cacheBytes), 0o600) // It does not fit.
	same(t, "served on a disk that others have filled", small.serves(p, second), true)
}

func TestDamageInTheDatabaseIsNoticedBehindAGoodCache(t *testing.T) {
	t.Parallel()
	s := serve(t, datadir.Options{Database: fleettest.Postgres(t)})
	p, sum := s.Puppet("gw-1", nil), s.Upload("2.0")
	s.Stop()
	s.sql("UPDATE bundle_chunks SET content = set_byte(content, 9, 255) RETURNING 1")
	same(t, "whole after a check", fleettest.Get(datadir.Check(t.Context(), s.options()))(t).Bundles, 1)
	rigtest.Must(t, os.Truncate(fileIn(s.Options.Data, sum), 100))
	same(t, "served at once, with a truncated cache", serve(t, s.options()).serves(p, contentOf("2.0")), true)
}
