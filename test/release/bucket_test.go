package release_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// TestBothAgentsRenewALink has these commands besides those of playScenarios.
//
//	serve-bucket   start today's server on a real MinIO, whose links expire after two seconds
//	renewed        check that the last download was cut, met an expired link, and went on with a new one
func TestBothAgentsRenewALink(t *testing.T) {
	t.Parallel()
	var link badLink
	playScenarios(t, "testdata/bucket/*.txtar", map[string]programs{"release": released(t), "today": today(t)}, map[string]step{
		"serve-bucket": {0, func(b *bench, _ []string) {
			bucket, secret := fleettest.NewBucket(b.t), b.ts.MkAbs("secret")
			b.ts.Check(os.WriteFile(secret, []byte(bucket.Options.SecretKey+"\n"), 0o600))
			b.serve("today", "", "--authority", b.ts.MkAbs("acme"), "--s3-url", bucket.Options.URL, "--s3-access-key", bucket.Options.AccessKey,
				"--s3-secret-file", secret, "--s3-public-url", bucket.Front(link.pass), "--s3-link-lifetime", "2s")
		}},
		"renewed": {0, func(b *bench, _ []string) {
			link.Lock()
			defer link.Unlock()
			restarted := slices.ContainsFunc(link.resumed, func(asked string) bool { return asked != "bytes=1000-" })
			script.Assert(b.ts, false, link.expired && len(link.resumed) > 1 && !restarted, "after the cut the agent asked for %q", link.resumed)
			link.cut, link.expired, link.resumed = false, false, nil
		}},
	})
}

// badLink cuts a download, and delays the next request until MinIO refuses its link.
type badLink struct {
	sync.Mutex
	cut, expired bool
	resumed      []string
}

func (l *badLink) pass(w http.ResponseWriter, r *http.Request, minio http.Handler) {
	l.Lock()
	defer l.Unlock()
	try := func() *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		minio.ServeHTTP(answer, r)
		return answer
	}
	if l.cut {
		l.resumed = append(l.resumed, r.Header.Get("Range"))
		l.expired = l.expired || rigtest.Await(func() bool { return strings.Contains(try().Body.String(), "Request has expired") })
		minio.ServeHTTP(w, r)
		return
	}
	whole := try()
	if l.cut = whole.Code == http.StatusOK; !l.cut {
		w.WriteHeader(whole.Code)
		return
	}
	w.Header().Set("Content-Length", whole.Header().Get("Content-Length"))
	_, _ = w.Write(whole.Body.Bytes()[:1000]) // The agent may have gone.
}
