package server_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestAKeyringIsAskedAtEachUpload(t *testing.T) {
	rigtest.Require(t)
	t.Parallel()
	options := server.Options{Keyring: filepath.Join(t.TempDir(), "keyring.pem")}
	rigtest.Must(t, os.WriteFile(options.Keyring, pemOf(issue(t, "release", nil, time.Hour)), 0o600))
	f := fleettest.StartWith(t, options)
	built := rigtest.Build(t, rig.Bundle{Compatible: fleettest.Compatible, Version: "2.0"})
	content := fleettest.Get(os.ReadFile(built.Path))(t)
	upload := func() (fleet.Bundle, error) {
		return operatorClient(t, f.URL, f.AdminToken).UploadBundle(t.Context(), fleet.BundleInfo{}, bytes.NewReader(content))
	}
	remote := fleet.RemoteBundle{URL: "https://127.0.0.1/2.0.raucb", Size: int64(len(content)), Manifest: &fleet.BundleManifest{Format: "plain", Signer: "CN=claimed"}}
	remote.SHA256 = digest.Of(content)
	if _, err := upload(); !reason.Is(err, reason.BundleRefused) || !strings.Contains(err.Error(), "not in the keyring") {
		t.Errorf("with another keyring: %v", err)
	}
	if got := fleettest.Refusal(f.Bundles.Register(t.Context(), fleettest.Admin, remote)); got != reason.BundleUnchecked {
		t.Errorf("registering it instead: %s", got)
	}

	rigtest.Must(t, os.WriteFile(options.Keyring, fleettest.Get(rig.Keyring())(t), 0o600))
	uploaded, device := fleettest.Get(upload())(t), f.Puppet("gw-1", nil)
	fleettest.Get(f.Campaigns.Create(t.Context(), fleettest.Admin, fleet.Spec{Name: "two", Bundle: "2.0", Selector: "all"}))(t)
	if moved := fleettest.Get(f.Bundles.Register(t.Context(), fleettest.Admin, remote))(t); !moved.SignerVerified || moved.Signer != uploaded.Signer || moved.Unchecked != "" {
		t.Errorf("after moving to a CDN it is %+v", moved)
	}
	f.Settle()
	device.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	rows := fleettest.Get(f.History.List(t.Context(), fleettest.Admin, fleet.HistoryQuery{}))(t).Items
	if len(rows) != 1 || !rows[0].SignerVerified || rows[0].Signer != uploaded.Signer {
		t.Errorf("the history is %+v", rows)
	}

	options.Service.Keyring.AllowUnchecked = true
	lenient := fleettest.StartWith(t, options)
	marked := fleettest.Get(lenient.Bundles.Register(t.Context(), fleettest.Admin, remote))(t)
	audit := fmt.Sprint(fleettest.Get(lenient.Audit(t.Context(), fleettest.Admin, fleet.AuditQuery{}))(t).Items)
	if marked.SignerVerified || marked.Signer != "" || marked.Unchecked == "" || !strings.Contains(audit, "not checked against the keyring") {
		t.Errorf("an unchecked bundle is %+v, and the audit log has %s", marked, audit)
	}
	simulated := bytes.NewReader(fleettest.BundleFile(fleettest.Compatible, "3.0"))
	if got := fleettest.Refusal(lenient.Bundles.Upload(t.Context(), fleettest.Admin, fleet.BundleInfo{}, simulated)); got != reason.BundleRefused {
		t.Errorf("a stranger's bundle, where unchecked ones are allowed: %s", got)
	}
}
