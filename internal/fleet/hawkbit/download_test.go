package hawkbit_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestOnlyTheLastByteBeginsAnAttempt(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.Launch("2.0", fleet.Spec{})
	content := string(fleettest.BundleFile(fleettest.Compatible, "2.0"))
	size := len(content)
	c := f.Controller("gw-1", "1.0")
	action, download := c.Offer()

	head := c.Send(http.MethodHead, download, "")
	same(t, "HEAD", []any{head.Status, head.Header.Get("Content-Length"), head.Header.Get("Accept-Ranges")}, []any{200, fmt.Sprint(size), "bytes"})
	piece := c.Send(http.MethodGet, download, "", "Range", fmt.Sprint("bytes=2-", size-2))
	same(t, "a piece", []any{piece.Status, piece.Header.Get("Content-Range"), piece.Body}, []any{206, fmt.Sprintf("bytes 2-%d/%d", size-2, size), content[2 : size-1]})
	beyond := c.Send(http.MethodGet, download, "", "Range", fmt.Sprintf("bytes=%d-", size+1))
	same(t, "past the end", []any{beyond.Status, beyond.Header.Get("Content-Range")}, []any{416, fmt.Sprint("bytes */", size)})
	same(t, "another file's tag", c.Send(http.MethodGet, download, "", "If-Match", `"other"`).Status, 412)
	same(t, "the offer still stands", []any{c.Poll().Deployment, show(t, f, c.ID).Active == nil}, []any{action, true})

	for wanted, status := range map[string]int{"": 200, "bytes=-1": 206, "bytes=10-": 206, "bytes=0-1,-2": 206, fmt.Sprintf("bytes=%d-", size): 416} {
		c := f.Controller(deviceFor(wanted), "1.0")
		_, download := c.Offer()
		reply := c.Send(http.MethodGet, download, "", "Range", wanted)
		same(t, "after the range "+wanted, []any{reply.Status, reply.Broken, c.Poll().Deployment, show(t, f, c.ID).Active.State}, []any{status, false, "", protocol.Dispatched})
		same(t, "a stream goes on", c.Send(http.MethodGet, download, "", "Range", "bytes=0-3").Body, content[:4])
	}
}

func deviceFor(what string) statement.DeviceID { return statement.DeviceID("with-" + what) }

func TestACancelWithholdsTheLastByte(t *testing.T) {
	t.Parallel()
	const moreThanSocketsHold = 32 << 20
	f, content := start(t, ""), fleettest.PaddedBundleFile(fleettest.Compatible, "2.0", moreThanSocketsHold)
	bundle := fleettest.Get(f.Bundles.Upload(t.Context(), admin, fleet.BundleInfo{}, bytes.NewReader(content)))(t)
	fleettest.Get(f.Campaigns.Create(t.Context(), admin, fleet.Spec{Name: "large", Bundle: bundle.SHA256, Selector: "all", Waves: []int{100}}))(t)
	c := f.Controller("gw-1", "1.0")
	_, download := c.Offer()
	request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, download, nil))(t)
	request.Header.Set("Authorization", c.Authorization)
	response, err := c.Client.Do(request)
	rigtest.Must(t, err)
	defer response.Body.Close()

	cancel(t, f, "large")
	if got, err := io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK || err == nil || got >= bundle.Size {
		t.Errorf("%s: got %d of %d bytes (%v)", response.Status, got, bundle.Size, err)
	}
	refused(t, "the rest", c.Send(http.MethodGet, download, "", "Range", "bytes=-1"), 404, entityNotFound)
	same(t, "attempts", len(show(t, f, c.ID).Status.Attempts), 0)
}

func TestARegisteredBundleIsOfferedOnceItHasASHA1(t *testing.T) {
	t.Parallel()
	f, content := start(t, ""), fleettest.BundleFile(fleettest.Compatible, "2.0")
	remote := fleet.RemoteBundle{
		BundleInfo: fleet.BundleInfo{Version: "2.0", Compatible: fleettest.Compatible, SHA256: digest.Of(content)},
		URL:        "https://cdn.test/2.0.raucb?signature=hunter2", Size: int64(len(content)),
	}
	fleettest.Get(f.Bundles.Register(t.Context(), admin, remote))(t)
	fleettest.Get(f.Campaigns.Create(t.Context(), admin, fleet.Spec{Name: "cdn", Bundle: remote.SHA256, Selector: "all", Waves: []int{100}}))(t)
	c := f.Controller("gw-1", "1.0")
	same(t, "the offer with no SHA-1", c.Poll().Deployment, "")
	if why := show(t, f, c.ID).Why; !strings.Contains(why.Text, "SHA-1") || !strings.Contains(why.Next, "--sha1") {
		t.Errorf("the device's page says: %s; %s", why.Text, why.Next)
	}

	remote.SHA1 = fleettest.Get(fleet.HashForHawkbit(bytes.NewReader(content)))(t).SHA1
	fleettest.Get(f.Bundles.Register(t.Context(), admin, remote))(t)
	action, download := c.Offer()
	same(t, "the SHA-1", fetch[ddiDeploymentBase](t, c, action).Deployment.Chunks[0].Artifacts[0].Hashes.SHA1, remote.SHA1)
	reply := c.Send(http.MethodGet, download, "")
	same(t, "the redirect", []any{reply.Status, reply.Header.Get("Location"), show(t, f, c.ID).Active.State}, []any{302, remote.URL, protocol.Dispatched})
}

func TestABundleFromBeforeTheTenantGetsItsHashes(t *testing.T) {
	t.Parallel()
	before := fleettest.Start(t, "")
	before.Launch("2.0", fleet.Spec{})
	before.Stop()
	before.Options.HawkbitTenant = fleettest.Tenant
	c := fleettest.StartWith(t, before.Options).Controller("gw-1", "1.0")
	rigtest.Eventually(t, "the offer", func() bool { return c.Poll().Deployment != "" })
	action, download := c.Offer()
	got := fetch[ddiDeploymentBase](t, c, action).Deployment.Chunks[0].Artifacts[0].Hashes
	same(t, "the hashes", fleet.HawkbitHashes{SHA1: got.SHA1, MD5: got.MD5}, fleettest.Get(fleet.HashForHawkbit(strings.NewReader(c.Must(http.MethodGet, download, ""))))(t))
}

// disk is SIMULATED.
type disk struct{ full atomic.Bool }

func (d *disk) CheckRoom() error {
	if d.full.Load() {
		return syscall.ENOSPC
	}
	return nil
}

func (*disk) UseReserve() func() { return func() {} }

func TestAServerThatCannotWriteGivesOutNoInstall(t *testing.T) {
	t.Parallel()
	database, under := fleettest.Postgres(t), new(disk)
	f := fleettest.StartWith(t, server.Options{Options: datadir.Options{Database: database, Service: service.Options{Disk: under}}, HawkbitTenant: fleettest.Tenant})
	offered, waiting := f.Controller("gw-1", "1.0"), f.Controller("gw-2", "1.0")
	f.Launch("2.0", fleet.Spec{})
	action, download := offered.Offer()
	becomes := func(full bool) {
		under.full.Store(full)
		rigtest.Eventually(t, "the server to notice its disk", func() bool { return f.Load().CanWrite != full })
	}
	becomes(true)
	same(t, "the offers with a full disk", offered.Poll().Deployment+waiting.Poll().Deployment, "")
	becomes(false)

	conn := fleettest.Get(pgx.Connect(t.Context(), database))(t)
	defer conn.Close(t.Context())
	fleettest.Get(conn.Exec(t.Context(), "ALTER TABLE dossiers ADD CONSTRAINT refuses CHECK (false) NOT VALID"))(t)
	same(t, "the download breaks off", offered.Send(http.MethodGet, download, "").Broken, true)
	same(t, "a feedback", offered.Send(http.MethodPost, action+"/feedback", fleettest.Feedback("closed", "success")).Status, 503)
	fleettest.Get(conn.Exec(t.Context(), "ALTER TABLE dossiers DROP CONSTRAINT refuses"))(t)
	rigtest.Eventually(t, "the same offer", func() bool { return offered.Poll().Deployment == action })
	offered.Install()
}
