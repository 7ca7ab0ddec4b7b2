// Package bundles_test follows the content of bundles through a fleet's storage: its files, a real
// PostgreSQL and a real MinIO. Its bundles and devices are SIMULATED.
package bundles_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/minio/minio-go/v7"

	"pawl/internal/fleet"
	"pawl/internal/fleet/bucket"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

var admin = fleettest.Admin

// site is one replica, with its log.
type site struct {
	*fleettest.Fleet
	t   *testing.T
	log *sharedLog
}

type sharedLog struct {
	sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

func (l *sharedLog) has(words string) bool {
	l.Lock()
	defer l.Unlock()
	return strings.Contains(l.text.String(), words)
}

func serve(t *testing.T, options datadir.Options) site {
	t.Helper()
	s := site{t: t, log: new(sharedLog)}
	options.Service.Logger = slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s.Fleet = fleettest.StartWith(t, server.Options{Options: options, HawkbitTenant: "acme"})
	return s
}

// onEach runs a test with bundles in files, in PostgreSQL, and in a bucket beside either database.
func onEach(t *testing.T, test func(t *testing.T, options datadir.Options, b *fleettest.Bucket)) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		t.Run("own", func(t *testing.T) { test(t, datadir.Options{Data: t.TempDir(), Database: database}, nil) })
		t.Run("bucket", func(t *testing.T) {
			b := fleettest.NewBucket(t)
			options := datadir.Options{Data: t.TempDir(), Bucket: b.Options}
			if database != "" {
				options.Database = fleettest.Postgres(t)
			}
			test(t, options, b)
		})
	})
}

func (s site) options() datadir.Options { return s.Options.Options }

func (s site) withBucket(named bucket.Options) datadir.Options {
	options := s.options()
	options.Bucket = named
	return options
}

func contentOf(version string) []byte { return fleettest.BundleFile(fleettest.Compatible, version) }

func sumOf(version string) digest.SHA256 { return digest.Of(contentOf(version)) }

func fileIn(data string, sum digest.SHA256) string {
	return filepath.Join(data, "bundles", string(sum)+".raucb")
}

func keyOf(sum digest.SHA256) string { return "fleet/" + string(sum) + ".raucb" }

func flipped(content []byte) []byte {
	content = bytes.Clone(content)
	content[len(content)/2] ^= 1
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	rigtest.Must(t, os.WriteFile(path, content, 0o600))
}

func putObject(t *testing.T, b *fleettest.Bucket, sum digest.SHA256, content []byte) {
	t.Helper()
	fleettest.Get(b.Client.Client.PutObject(t.Context(), b.Name, keyOf(sum), bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{}))(t)
}

func (s site) upload(content []byte) digest.SHA256 {
	s.t.Helper()
	return fleettest.Get(s.Bundles.Upload(s.t.Context(), admin, fleet.BundleInfo{}, bytes.NewReader(content)))(s.t).SHA256
}

func (s site) bundle(name string) fleet.Bundle {
	s.t.Helper()
	return fleettest.Get(s.Bundles.Get(s.t.Context(), admin, name))(s.t)
}

func (s site) files() []string {
	return fleettest.Get(filepath.Glob(filepath.Join(s.Options.Data, "bundles", "*")))(s.t)
}

// sql returns the one number that a statement gives. On SQLite it is zero.
func (s site) sql(statement string, args ...any) (number int) {
	s.t.Helper()
	if s.Options.Database == "" {
		return 0
	}
	conn := fleettest.Get(pgx.Connect(s.t.Context(), s.Options.Database))(s.t)
	defer conn.Close(s.t.Context())
	rigtest.Must(s.t, conn.QueryRow(s.t.Context(), statement, args...).Scan(&number))
	return number
}

func (s site) chunks() int { return s.sql("SELECT count(*) FROM bundle_chunks") }

// reply is an answer whose redirect has not been followed. Its body may have broken off.
type reply struct {
	status int
	link   string
	body   []byte
}

func get(t *testing.T, url string, headers ...string) reply {
	t.Helper()
	request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	rigtest.Must(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header.Get("Location"), body}
}

func (s site) ask(p *fleettest.Puppet, sum digest.SHA256, headers ...string) reply {
	s.t.Helper()
	return get(s.t, s.URL+protocol.BundlePath+string(sum), append(headers, "Authorization: "+p.Authorization())...)
}

// serves reports whether a device gets exactly this content, by a link or not.
func (s site) serves(p *fleettest.Puppet, content []byte) bool {
	s.t.Helper()
	answer := s.ask(p, digest.Of(content))
	if answer.link != "" {
		answer = get(s.t, answer.link)
	}
	return answer.status == http.StatusOK && bytes.Equal(answer.body, content)
}

func same[Value comparable](t *testing.T, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func refuses(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}
