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
	"pawl/internal/rauc/bundlefile"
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

// offered is a bundle that the rig's keyring takes, and its registration as from the file.
func offered(t *testing.T, version string) ([]byte, fleet.RemoteBundle) {
	t.Helper()
	built := rigtest.Build(t, rig.Bundle{Compatible: fleettest.Compatible, Version: version})
	content := fleettest.Get(os.ReadFile(built.Path))(t)
	manifest := fleet.ManifestOf(fleettest.Get(bundlefile.Read(bytes.NewReader(content), int64(len(content))))(t))
	remote := fleet.RemoteBundle{URL: "https://127.0.0.1/" + version + ".raucb", Size: int64(len(content)), Manifest: &manifest}
	remote.SHA256 = digest.Of(content)
	return content, remote
}

func TestARegistrationIsNoWayRoundTheKeyring(t *testing.T) {
	rigtest.Require(t)
	t.Parallel()
	before, ctx := fleettest.Start(t, ""), t.Context()
	_, builder := before.Operator(fleettest.Admin, "builder", fleet.Upload, "")
	old := fleet.RemoteBundle{URL: "https://127.0.0.1/0.9.raucb", Size: int64(len(fleettest.BundleFile(fleettest.Compatible, "0.9")))}
	old.SHA256 = before.Upload("0.9")
	fleettest.Get(before.Bundles.Delete(ctx, fleettest.Admin, "0.9"))(t)
	before.Stop()
	options := server.Options{Options: before.Options.Options, Keyring: filepath.Join(t.TempDir(), "keyring.pem")}
	rigtest.Must(t, os.WriteFile(options.Keyring, fleettest.Get(rig.Keyring())(t), 0o600))
	f := fleettest.StartWith(t, options)
	if got := fleettest.Refusal(f.Bundles.Register(ctx, fleettest.Admin, old)); got != reason.BundleUnchecked {
		t.Errorf("a deleted bundle that was never verified: %s", got)
	}

	content, remote := offered(t, "2.0")
	uploaded := fleettest.Get(f.Bundles.Upload(ctx, builder, fleet.BundleInfo{}, bytes.NewReader(content)))(t)
	fleettest.Get(f.Bundles.Delete(ctx, fleettest.Admin, "2.0"))(t)
	claimed := remote
	claimed.Manifest = &fleet.BundleManifest{Format: "verity", Version: "6.6", Compatible: "other", Hash: digest.Of([]byte("another bundle"))}
	for range 2 {
		got := fleettest.Get(f.Bundles.Register(ctx, builder, claimed))(t)
		if !got.SignerVerified || got.Artifact != uploaded.Artifact || got.Version != "2.0" || got.Compatible != uploaded.Compatible {
			t.Errorf("with another manifest, the verified bundle is %+v", got)
		}
	}
}

func TestAPipelineThatUploadsAndRegistersCanRunAgain(t *testing.T) {
	rigtest.Require(t)
	t.Parallel()
	f, ctx := fleettest.Start(t, ""), t.Context()
	_, builder := f.Operator(fleettest.Admin, "builder", fleet.Upload, "")
	_, other := f.Operator(fleettest.Admin, "other", fleet.Upload, "")
	content, remote := offered(t, "2.0")
	upload := func(by fleet.Operator) (fleet.Bundle, error) {
		return f.Bundles.Upload(ctx, by, fleet.BundleInfo{}, bytes.NewReader(content))
	}
	fleettest.Get(upload(builder))(t)
	fleettest.Get(f.Bundles.Register(ctx, builder, remote))(t)
	fleettest.Get(f.Campaigns.Create(ctx, fleettest.Admin, fleet.Spec{Name: "two", Bundle: "2.0", Selector: "all"}))(t)
	if again := fleettest.Get(upload(builder))(t); again.URL != remote.URL {
		t.Errorf("the upload has moved it to %q", again.URL)
	}
	fleettest.Get(f.Bundles.Register(ctx, builder, remote))(t)
	if got := fleettest.Refusal(upload(other)); got != reason.Forbidden {
		t.Errorf("another's upload: %s", got)
	}

	remote.URL += "?key=secret"
	fleettest.Get(f.Bundles.Register(ctx, fleettest.Admin, remote))(t)
	if again := fleettest.Get(upload(builder))(t); strings.Contains(again.URL, "secret") {
		t.Errorf("the upload is told %q", again.URL)
	}
}
