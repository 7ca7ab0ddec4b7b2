package streams_test

import (
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig"
)

func TestAStreamWaitsForTheProductAsADownloadDoes(t *testing.T) {
	requireStreaming(t)
	d := newDevice(t, rig.Options{})
	bundle, hash := verityBundle(t)
	cdn := serveHTTP(t, serving(bundle))
	d.start(`download_ready_command = ["test", "-e", "` + d.path("at-home") + `"]` + "\nready_interval = \"50ms\"")
	d.order(bundle, cdn.URL+"/2.0.raucb", "--manifest-hash", hash, "--approval")
	d.awaitHold(reason.DownloadDeferred)
	if asked := len(cdn.seen(anyRequest)); asked > 0 {
		t.Errorf("%d requests came before the product's yes", asked)
	}

	// The yes under which the bundle was inspected is not good for an install that comes later.
	d.write("at-home", "")
	d.awaitHold(reason.AwaitingApproval)
	d.run("rm", d.path("at-home"))
	d.pawl("approve")
	if status := d.awaitHold(reason.DownloadDeferred); len(status.Attempts) > 0 {
		t.Errorf("it has made %d attempts", len(status.Attempts))
	}
	d.write("at-home", "")
	d.await("an attempt", func(s protocol.Status) bool { return len(s.Attempts) > 0 })
}
