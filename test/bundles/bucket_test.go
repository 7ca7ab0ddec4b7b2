package bundles_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/minio/minio-go/v7"

	"pawl/internal/fleet"
	"pawl/internal/fleet/bucket"
	"pawl/internal/fleet/client"
	"pawl/internal/fleet/datadir"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestABucketHoldsTheOnlyCopyAndItsLinksExpire(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBucket(t)
	options := datadir.Options{Database: fleettest.Postgres(t), Bucket: b.Options}
	first := serve(t, options)
	options.Bucket.LinkLifetime = time.Second
	second := serve(t, options)
	p := first.Puppet("gw-1", nil)
	content := fleettest.PaddedBundleFile(fleettest.Compatible, "2.0", 17<<20) // It takes two parts.
	sum := first.upload(content)

	same(t, "the bucket's keys", fmt.Sprint(b.Keys()), fmt.Sprint([]string{keyOf(sum)}))
	link := second.ask(p, sum, "Range: bytes=100-").link
	rigtest.Eventually(t, "the link to expire", func() bool { return get(t, link, "Range: bytes=0-1").status == http.StatusForbidden })
	rest := get(t, first.ask(p, sum, "Range: bytes=100-").link, "Range: bytes=100-")
	same(t, "a new link gives the rest", bytes.Equal(rest.body, content[100:]), true)
	same(t, "the status with no credential", get(t, first.URL+protocol.BundlePath+string(sum)).status, http.StatusUnauthorized)

	operator := fleettest.Get(client.New(client.Options{URL: second.URL, Token: first.AdminToken}))(t)
	exported := fleettest.Get(operator.OpenBundle(t.Context(), first.bundle("2.0")))(t)
	defer exported.Close()
	same(t, "an operator's download", digest.Of(fleettest.Get(io.ReadAll(exported))(t)), sum)
	same(t, "files and chunks", len(first.files())+len(second.files())+first.chunks(), 0)
	for _, secret := range []string{"X-Amz", b.Options.AccessKey, b.Options.SecretKey} {
		same(t, "the logs have "+secret, first.log.has(secret) || second.log.has(secret), false)
	}
}

func TestWhatCannotUseALinkIsRelayed(t *testing.T) {
	t.Parallel()
	b, content := fleettest.NewBucket(t), contentOf("2.0")
	var askedForPiece atomic.Bool
	s := serve(t, datadir.Options{Bucket: b.Behind(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
		askedForPiece.CompareAndSwap(false, r.Header.Get("Range") == "bytes=10-19")
		minio.ServeHTTP(w, r)
	})})
	p, sum := s.Puppet("gw-1", nil), s.upload(content)
	for header, want := range map[string][]byte{
		"Range: bytes=10-19": content[10:20], "Range: bytes=-8": content[len(content)-8:], "X-Forwarded-Proto: https": content, "Host: fleet.example.com": content,
	} {
		same(t, header, bytes.Equal(s.ask(p, sum, header).body, want), true)
	}
	same(t, "the bucket was asked for no more than the piece", askedForPiece.Load(), true)

	s.Stop()
	options := s.options()
	options.Bucket.Relay = true
	same(t, "with no links", bytes.Equal(serve(t, options).ask(p, sum).body, content), true)
}

func TestAHawkbitClientGetsNoLastByteFromABucketAfterACancel(t *testing.T) {
	t.Parallel()
	b, content := fleettest.NewBucket(t), contentOf("2.0")
	var onRead atomic.Pointer[func()]
	s := serve(t, datadir.Options{Bucket: b.Behind(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
		if act := onRead.Load(); act != nil && strings.HasPrefix(r.Header.Get("Range"), "bytes=7-") {
			(*act)()
		}
		minio.ServeHTTP(w, r)
	})})
	token := "Authorization: GatewayToken " + s.Token("gateway", fleet.Gateway)
	s.upload(content)
	artifactOf := func(id string) string {
		var poll struct {
			Links map[string]struct {
				Href string `json:"href"`
			} `json:"_links"`
		}
		base := s.URL + "/acme/controller/v1/" + id
		get(t, base, token)
		attributes := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodPut, base+"/configData", strings.NewReader(`{"data": {"version": "1.0", "compatible": "gateway"}}`)))(t)
		attributes.Header.Set("Authorization", strings.TrimPrefix(token, "Authorization: "))
		attributes.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(attributes)
		rigtest.Must(t, err)
		rigtest.Must(t, response.Body.Close())
		s.Launch("2.0", fleet.Spec{Name: id, Selector: "id=" + id})
		rigtest.Must(t, json.Unmarshal(get(t, base, token).body, &poll))
		deployment, _, _ := strings.Cut(poll.Links["deploymentBase"].Href, "?")
		return strings.Replace(deployment, "deploymentBase", "softwaremodules", 1) + "/artifacts/" + sumOf("2.0").Short() + ".raucb"
	}
	whole := get(t, artifactOf("whole"), token)
	same(t, "the server itself gives the bundle", whole.link == "" && bytes.Equal(whole.body, content), true)

	artifact := artifactOf("cancelled")
	onRead.Store(new(func() {
		if _, err := s.Campaigns.Cancel(t.Context(), admin, "cancelled", fleet.Subset{}); err != nil {
			t.Error(err)
		}
	}))
	if cut := get(t, artifact, token, "Range: bytes=7-"); cut.status != http.StatusPartialContent || len(cut.body) >= len(content)-7 {
		t.Errorf("after a cancel the client got %d, with %d of %d bytes", cut.status, len(cut.body), len(content)-7)
	}
}

func TestDamageInABucketIsNoticedAndRepaired(t *testing.T) {
	t.Parallel()
	b, content := fleettest.NewBucket(t), contentOf("2.0")
	s := serve(t, datadir.Options{Bucket: b.Options})
	p := s.Puppet("gw-1", nil)
	s.Launch("2.0", fleet.Spec{})
	sum := sumOf("2.0")
	for words, harm := range map[string]func(){
		"in the bucket is missing": func() {
			rigtest.Must(t, b.Client.RemoveObject(t.Context(), b.Name, keyOf(sum), minio.RemoveObjectOptions{}))
		},
		"in the bucket has 100 bytes": func() { putObject(t, b, sum, content[:100]) },
		"in the bucket has changed":   func() { putObject(t, b, sum, flipped(content)) },
	} {
		harm()
		rigtest.Eventually(t, words, func() bool { return strings.Contains(s.bundle("2.0").Damage, words) })
		same(t, "a device's status", s.ask(p, sum).status, http.StatusNotFound)
		s.upload(content)
		same(t, "served after an upload", s.serves(p, content), true)
	}
}

func TestABucketsOutageIsNoDamageAndStopsNoServer(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBucket(t)
	var down atomic.Bool
	s := serve(t, datadir.Options{Bucket: b.Behind(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
		if down.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		minio.ServeHTTP(w, r)
	})})
	p := s.Puppet("gw-1", nil)
	s.Launch("2.0", fleet.Spec{})
	s.Upload("1.5")
	s.Stop()

	down.Store(true)
	s = serve(t, s.options())
	same(t, "a device's status", s.ask(p, sumOf("2.0")).status, http.StatusServiceUnavailable)
	same(t, "an upload", fleettest.Refusal(s.Bundles.Upload(t.Context(), admin, fleet.BundleInfo{}, bytes.NewReader(contentOf("3.0")))), reason.BucketUnusable)
	same(t, "a deleted bundle is still there", fleettest.Get(s.Bundles.Delete(t.Context(), admin, "1.5"))(t).Items[0].InBucket, true)
	lacking := fleettest.Get(datadir.Backup(t.Context(), s.options(), t.TempDir()))(t).Missing
	same(t, "a backup names the cause", len(lacking) == 1 && strings.Contains(lacking[0].Cause, "403"), true)
	rigtest.Eventually(t, "the log", func() bool { return s.log.has("cannot check the copy") })
	same(t, "the damage", s.bundle("2.0").Damage, "")

	down.Store(false)
	same(t, "served again", s.serves(p, contentOf("2.0")), true)
	rigtest.Eventually(t, "the space to be freed", func() bool { return len(b.Keys()) == 1 && !s.bundle("1.5").InBucket && len(s.files()) == 0 })

	s.Stop()
	_, err := datadir.Open(t.Context(), s.withBucket(bucket.Options{}))
	refuses(t, err, "none is named")
}

func TestAMistakeInNamingABucketIsRefused(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBucket(t)
	for words, spoil := range map[string]func(*bucket.Options){
		"SignatureDoesNotMatch": func(o *bucket.Options) { o.SecretKey += "x" },
		"InvalidAccessKeyId":    func(o *bucket.Options) { o.AccessKey += "x" },
		"NoSuchBucket":          func(o *bucket.Options) { o.URL = strings.Replace(o.URL, b.Name, "other", 1) },
		"needs an access key":   func(o *bucket.Options) { o.AccessKey, o.SecretKey = "", "" },
		"one line":              func(o *bucket.Options) { o.SecretKey += "\nmore" },
		"no password":           func(o *bucket.Options) { o.URL = strings.Replace(o.URL, "//", "//key:"+o.SecretKey+"@", 1) },
		"must be like":          func(o *bucket.Options) { o.URL = "s3://" + b.Name },
		"no valid bucket":       func(o *bucket.Options) { o.URL, _, _ = strings.Cut(o.URL, b.Name) },
		"with no path":          func(o *bucket.Options) { o.PublicURL = o.URL },
		"7 days":                func(o *bucket.Options) { o.LinkLifetime = 8 * 24 * time.Hour },
	} {
		options := datadir.Options{Data: t.TempDir(), Bucket: b.Options}
		spoil(&options.Bucket)
		_, err := datadir.Open(t.Context(), options)
		refuses(t, err, words)
		same(t, "the refusal has the secret", strings.Contains(fmt.Sprint(err), b.Options.SecretKey), false)
	}
}

func TestAMoveGoesOnAfterABreakAndFreesTheOldSpace(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		b, versions := fleettest.NewBucket(t), []string{"2.0", "3.0", "4.0"}
		before := serve(t, datadir.Options{Database: database})
		p := before.Puppet("gw-1", nil)
		for _, version := range versions {
			before.Upload(version)
		}
		before.Stop()
		replicas := []site{serve(t, before.withBucket(b.Options))}
		if database != "" {
			replicas = append(replicas, serve(t, datadir.Options{Database: database, Bucket: b.Options}))
		}
		expectServed := func() {
			t.Helper()
			for _, s := range replicas {
				for _, version := range versions {
					same(t, "served", s.serves(p, contentOf(version)), true)
				}
			}
		}
		expectServed()
		s, ignore := replicas[0], func(string, int64) {}

		// The second bundle is acknowledged, and not kept.
		var puts atomic.Int64
		lossy := s.withBucket(b.Behind(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
			if r.Method != http.MethodPut || puts.Add(1) != 2 {
				minio.ServeHTTP(w, r)
			}
		}))
		moved, err := datadir.Move(t.Context(), lossy, true, ignore)
		refuses(t, err, "cannot be read back")
		same(t, "moved before the break", moved.Bundles, 1)
		expectServed()

		same(t, "moved after it", fleettest.Get(datadir.Move(t.Context(), lossy, true, ignore))(t).Bundles, 2)
		same(t, "the bundles that were sent", puts.Load(), 4)
		expectServed()
		for _, s := range replicas {
			rigtest.Eventually(t, "the old copies to go", func() bool { return len(s.files())+s.chunks() == 0 })
		}

		same(t, "moved back", fleettest.Get(datadir.Move(t.Context(), s.options(), false, ignore))(t).Bundles, 3)
		same(t, "the bucket's objects", len(b.Keys()), 0)
		for _, s := range replicas {
			same(t, "in the bucket", s.bundle("2.0").InBucket, false) // Until a replica has heard that, its links lead to a 404 and a new try.
		}
		expectServed()
		same(t, "damage was seen", s.log.has("bundle.damage"), false)
	})
}

func TestAMoveLeavesADamagedBundleWhereItIs(t *testing.T) {
	t.Parallel()
	b, s := fleettest.NewBucket(t), serve(t, datadir.Options{})
	s.Upload("2.0")
	write(t, fileIn(s.Options.Data, s.Upload("3.0")), flipped(contentOf("3.0")))
	s.Stop()
	moved := fleettest.Get(datadir.Move(t.Context(), s.withBucket(b.Options), true, func(string, int64) {}))(t)
	if moved.Bundles != 1 || len(moved.Damaged) != 1 || moved.Damaged[0].Title != "3.0" || len(b.Keys()) != 1 || len(s.files()) != 1 {
		t.Errorf("it moved %+v, and left %v and %v", moved, b.Keys(), s.files())
	}
}
