package bundles_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/fleet/datadir"
	"pawl/internal/wire/digest"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// command is the shipped program on a fleet's storage.
func command(t *testing.T, options datadir.Options, args ...string) *exec.Cmd {
	made := exec.CommandContext(t.Context(), rigtest.Program(t, "pawl/cmd/pawl-fleet"), append(args, "--data", options.Data)...)
	made.Env = []string{
		"PAWL_FLEET_DATABASE=" + options.Database,
		"PAWL_FLEET_S3_URL=" + options.Bucket.URL, "PAWL_FLEET_S3_ACCESS_KEY=" + options.Bucket.AccessKey, "PAWL_FLEET_S3_SECRET=" + options.Bucket.SecretKey,
	}
	return made
}

// uploadUntilKilled kills a server in the middle of an upload, once it has come so far.
func uploadUntilKilled(t *testing.T, options datadir.Options, token string, content io.Reader, hasCome func() bool) {
	server := command(t, options, "serve", "--json", "--listen", "127.0.0.1:0")
	operator := fleettest.Get(client.New(client.Options{URL: fleettest.Get(fleettest.Serve(server))(t).URL, Token: token}))(t)
	go func() { _, _ = operator.UploadBundle(t.Context(), fleet.BundleInfo{}, content) }() // It fails.
	rigtest.Eventually(t, "the upload", hasCome)
	rigtest.Must(t, server.Process.Kill())
	_ = server.Wait() // It was killed.
}

func TestAKilledUploadLeavesNoFileAndALiveOneIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := serve(t, datadir.Options{})
	slow, send := io.Pipe()
	var live sync.WaitGroup
	live.Go(func() {
		if _, err := s.Bundles.Upload(t.Context(), admin, fleet.BundleInfo{}, slow); err != nil {
			t.Error(err)
		}
	})
	fleettest.Get(send.Write(contentOf("2.0")))(t)

	endless, stop := io.Pipe()
	defer stop.Close()
	uploadUntilKilled(t, s.options(), s.AdminToken, io.MultiReader(bytes.NewReader(make([]byte, 1<<16)), endless), func() bool { return len(s.files()) == 2 })
	serve(t, s.options())
	same(t, "the partial files", len(s.files()), 1)
	rigtest.Must(t, send.Close())
	live.Wait()
}

func TestAKilledUploadLeavesNothingInPostgreSQLOrABucket(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBucket(t)
	for _, inBucket := range []bool{false, true} {
		s := serve(t, datadir.Options{Database: fleettest.Postgres(t)})
		s.Stop()
		options := s.options()
		if inBucket {
			options.Bucket = b.Options
		}
		// The content arrives, and its record cannot be written.
		conn := fleettest.Get(pgx.Connect(t.Context(), options.Database))(t)
		fleettest.Get(conn.Exec(t.Context(), "BEGIN; LOCK TABLE bundles IN EXCLUSIVE MODE"))(t)
		stored := func() int { return s.chunks() + len(b.Keys()) }
		uploadUntilKilled(t, options, s.AdminToken, bytes.NewReader(contentOf("2.0")), func() bool { return stored() > 0 })
		rigtest.Must(t, conn.Close(t.Context()))
		serve(t, options)
		rigtest.Eventually(t, "the remains to go", func() bool { return stored()+len(s.files()) == 0 })
	}
}

func TestAKilledUploadLeavesNoPartsInABucket(t *testing.T) {
	t.Parallel()
	b, s := fleettest.NewBucket(t), serve(t, datadir.Options{})
	s.Stop()
	content := fleettest.PaddedBundleFile(fleettest.Compatible, "2.0", 17<<20)
	unfinished := func() int {
		return len(fleettest.Get(b.Client.ListMultipartUploads(t.Context(), b.Name, keyOf(digest.Of(content)), "", "", "", 10))(t).Uploads)
	}
	stuck := b.Behind(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
		if r.Method == http.MethodPut {
			_, _ = io.Copy(io.Discard, r.Body) // Only then is the server's death noticed.
			<-r.Context().Done()
			return
		}
		minio.ServeHTTP(w, r)
	})
	uploadUntilKilled(t, s.withBucket(stuck), s.AdminToken, bytes.NewReader(content), func() bool { return unfinished() > 0 })
	serve(t, s.withBucket(b.Options))
	rigtest.Eventually(t, "the parts to go", func() bool { return unfinished()+len(s.files()) == 0 })
}

func TestAKilledBackupIsClearedAndALackingOneFails(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBucket(t)
	s, backup := serve(t, datadir.Options{Bucket: b.Options}), t.TempDir()
	sum := s.Upload("2.0")
	s.Stop()
	stuck := b.Behind(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
			return
		}
		minio.ServeHTTP(w, r)
	})
	killed := command(t, s.withBucket(stuck), "backup", backup)
	rigtest.Must(t, killed.Start())
	rigtest.Eventually(t, "a partial bundle", func() bool { return len(fleettest.Get(filepath.Glob(backup+"/bundles/partial-*"))(t)) > 0 })
	_, err := datadir.Backup(t.Context(), s.options(), backup)
	refuses(t, err, "another backup")
	rigtest.Must(t, killed.Process.Kill())
	_ = killed.Wait() // It was killed.

	rigtest.Must(t, command(t, s.options(), "backup", backup).Run())
	same(t, "the backup's files", strings.Join(append(namesIn(t, backup), namesIn(t, backup+"/bundles")...), " "), "bundles fleet.db fleet.db.sha256 "+string(sum)+".raucb")

	rigtest.Must(t, os.Remove(fileIn(backup, sum)))
	s.spoil(b, "2.0", flipped(contentOf("2.0")))
	for _, failing := range []*exec.Cmd{
		command(t, s.options(), "backup", backup), command(t, s.options(), "storage", "check"), command(t, datadir.Options{Data: t.TempDir()}, "restore", backup),
	} {
		output, err := failing.CombinedOutput()
		if ended, _ := errors.AsType[*exec.ExitError](err); ended == nil || ended.ExitCode() != 1 || !strings.Contains(string(output), "bundle 2.0 ("+string(sum)) {
			t.Errorf("%s ended with %v: %s", failing, err, output)
		}
	}
}
