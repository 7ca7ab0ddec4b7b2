package streams_test

import (
	"crypto/tls"
	"net/http"
	"os"
	"strings"
	"testing"

	"pawl/internal/rauc"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

const noRoom = "[download]\nkeep_free = \"1 PB\"\n"

var someHash = strings.Repeat("ab", 32)

func TestABundleThatCannotBeStreamedIsDownloadedWithNoAttemptSpent(t *testing.T) {
	requireStreaming(t)
	bundle := rigtest.Build(t, rig.Bundle{Version: "2.0"}).Path
	for name, c := range map[string]struct {
		noNBD, noRanges bool
		cause           string
	}{
		"a kernel without NBD":    {noNBD: true, cause: "no NBD"},
		"a server without ranges": {noRanges: true, cause: "range"},
		"a plain bundle":          {cause: "verity"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, rig.Options{})
			if c.noNBD {
				d.write("drivers", "")
				d.run("sh", "-c", `modules=/lib/modules/$(uname -r)/modules.dep; ! test -e $modules || mount --bind /dev/null $modules`)
			}
			cdn := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
				if c.noRanges {
					r.Header.Del("Range")
				}
				http.ServeFile(w, r, bundle)
			})
			d.start("")
			d.order(bundle, cdn.URL+"/2.0.raucb", "--manifest-hash", someHash)
			d.awaitWritten("rootfs 2.0")
			if log := string(d.pawl("log")); !strings.Contains(log, c.cause) {
				t.Errorf("the log does not say %q:\n%s", c.cause, log)
			}
		})
	}
}

func TestADeviceWithARateLimitDownloadsWhatFits(t *testing.T) {
	requireStreaming(t)
	bundle, d := rigtest.Build(t, rig.Bundle{Version: "2.0"}).Path, newDevice(t, rig.Options{})
	cdn := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, bundle) })
	d.start("[download]\nrate_limit = \"10 MB\"")
	d.order(bundle, cdn.URL+"/2.0.raucb", "--manifest-hash", someHash)
	d.awaitWritten("rootfs 2.0")
	// A stream of this plain bundle would have failed.
	if log := string(d.pawl("log")); strings.Contains(log, "cannot be streamed") {
		t.Errorf("a stream was tried:\n%s", log)
	}
}

func TestAStreamThatRAUCCannotOpenIsGivenBackAndKeepsItsSecrets(t *testing.T) {
	requireStreaming(t)
	bundle, hash := verityBundle(t)
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		env     []string
	}{
		"the server refuses RAUC": {handler: refusingRAUC(serving(bundle))},
		"NBD does not work":       {handler: serving(bundle)},
		"RAUC aborts":             {handler: serving(bundle), env: []string{"RAUC_TEST_NBD_SERVER=/bin/false"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, rig.Options{Env: c.env})
			cdn := serveHTTP(t, c.handler)
			d.start("")
			d.order(bundle, strings.Replace(cdn.URL, "://", "://user:hunter2@", 1)+"/2.0.raucb?signature=hunter2", "--manifest-hash", hash)
			if c.env != nil {
				d.awaitHold(reason.InstallerUnreachable)
				rigtest.Must(t, d.board.RestartService())
			}
			status := d.await("the end of the stream", func(s protocol.Status) bool {
				return len(s.Attempts) > 0 && s.Attempts[0].State != protocol.Dispatched
			})
			if status.Attempts[0].State == protocol.Written {
				t.Skip("this kernel can stream")
			}
			rigtest.Eventually(t, "an install from the cache", func() bool { return strings.Contains(d.board.Log(), ".raucb' to") && d.board.InstallsStarted() == 2 })
			if downloads := len(cdn.seen(isDownload)); downloads != 1 {
				t.Errorf("it was downloaded %d times", downloads)
			}
			d.expectUntold("hunter2")
		})
	}
}

func TestAStreamIsOpenedOnlyAfterTheVerdictAndNeverBlocksRAUC(t *testing.T) {
	requireStreaming(t)
	d := newDevice(t, rig.Options{})
	bundle, hash := verityBundle(t)
	silent := serveHTTP(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	d.start(`health_command = ["test", "-e", "` + d.path("healthy") + `"]`)
	d.order(bundle, silent.URL+"/2.0.raucb", "--manifest-hash", hash)
	d.await("a failed health check", func(s protocol.Status) bool { return s.Hold != nil })
	if asked := len(silent.seen(anyRequest)); asked > 0 {
		t.Errorf("%d requests came before the slot had its verdict", asked)
	}

	d.write("healthy", "")
	rigtest.Eventually(t, "a request", func() bool { return len(silent.seen(anyRequest)) > 0 })
	client := d.board.Client(nil)
	defer client.Close()
	rigtest.Must(t, client.Mark(t.Context(), rauc.MarkGood, rig.RootfsA))
	if len(silent.seen(fromRAUC)) > 0 {
		t.Error("RAUC itself waits for the server")
	}
}

func TestAStreamNeverLeavesHTTPS(t *testing.T) {
	requireStreaming(t)
	d := newDevice(t, rig.Options{})
	bundle, hash := verityBundle(t)
	plain := serveHTTP(t, serving(bundle))
	secure := serveHTTPS(t, tls.NoClientCert, redirecting(plain.URL+"/2.0.raucb"))
	d.write("ca.pem", secure.certificate())
	d.start("[download]\nca_file = \"ca.pem\"")
	d.order(bundle, secure.URL+"/2.0.raucb", "--manifest-hash", hash)
	if status := d.awaitHold(reason.UnsafeRedirect); len(status.Attempts) > 0 || len(plain.seen(anyRequest)) > 0 {
		t.Errorf("there were %d attempts, and %d requests over HTTP", len(status.Attempts), len(plain.seen(anyRequest)))
	}
}

func TestAWrongManifestHashIsFoundBeforeAnAttempt(t *testing.T) {
	requireStreaming(t)
	d := newDevice(t, rig.Options{})
	bundle, _ := verityBundle(t)
	d.start(noRoom)
	d.order(bundle, serveHTTP(t, serving(bundle)).URL+"/2.0.raucb", "--manifest-hash", someHash)
	status := d.awaitHold(reason.StreamFailed)
	if hold := *status.Hold; !strings.Contains(hold, "manifest hash") || !strings.Contains(hold, "no room") || d.board.InstallsStarted() > 0 {
		t.Errorf("after %d installs the hold is: %s", d.board.InstallsStarted(), hold)
	}
	if left, _ := os.ReadDir(d.path("state/cache")); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestLimitsOnDataHoldAStreamBeforeRAUCIsAsked(t *testing.T) {
	requireStreaming(t)
	bundle := rigtest.Build(t, rig.Bundle{Version: "2.0", Verity: true, Manifest: "adaptive=block-hash-index"}).Path
	for cause, c := range map[string]struct {
		setting string
		hold    reason.Code
	}{
		"never fit":      {`budget = "1 kB/30d"`, reason.OverDataBudget},
		"data-directory": {"stream_only = true", reason.NotStreamable},
	} {
		t.Run(cause, func(t *testing.T) {
			d := newDevice(t, rig.Options{})
			cdn := serveHTTP(t, serving(bundle))
			// RAUC has read its config already.
			d.write("system.conf", strings.Replace(d.read("system.conf"), "data-directory=", "statusfile=", 1))
			d.start("[download]\n" + c.setting)
			d.order(bundle, cdn.URL+"/2.0.raucb", "--manifest-hash", manifestHashOf(t, bundle))
			if hold := *d.awaitHold(c.hold).Hold; !strings.Contains(hold, cause) || len(cdn.seen(fromRAUC))+len(cdn.seen(isDownload)) > 0 {
				t.Errorf("after %d requests the hold is: %s", len(cdn.seen(anyRequest)), hold)
			}
			d.pawl("waive-budget")
			awaitRAUC(t, cdn)
		})
	}
}
