package inbox

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/device"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/state"
	"pawl/internal/device/watch"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

var domain = statement.Domain{Authority: "acme", Epoch: "first"}

// bench is a device with one inbox, and a RAUC that does not answer.
type bench struct {
	Inbox
	t   *testing.T
	key ed25519.PrivateKey
}

func newBench(t *testing.T) *bench {
	public, key, err := ed25519.GenerateKey(nil)
	rigtest.Must(t, err)
	store := state.Open(state.Options{Dir: t.TempDir(), FS: durable.OS{}, Clock: sysclock.Clock{}, Random: rand.Reader})
	d := &device.Device{Store: store, Clock: sysclock.Clock{}, Compatible: func(context.Context) string { return "" }}
	keys := []statement.Key{{Key: public}}
	rigtest.Must(t, d.Init(t.Context(), "gw-1", &statement.Trust{Domain: domain, RootKeys: keys, SigningKeys: keys}))
	return &bench{Inbox: Inbox{Device: d, Dirs: []string{t.TempDir()}}, t: t, key: key}
}

func (b *bench) put(name, content string) {
	b.t.Helper()
	rigtest.Must(b.t, os.WriteFile(filepath.Join(b.Dirs[0], name), []byte(content), 0o600))
}

func (b *bench) sign(name string, said statement.Statement) {
	b.t.Helper()
	signed, err := statement.Sign(said, b.key)
	rigtest.Must(b.t, err)
	b.put(name, signed.Compact)
}

func (b *bench) wantMark(want statement.Generation) {
	b.t.Helper()
	if now, err := b.readState(b.t.Context()); err != nil || now.mark != want {
		b.t.Errorf("the mark is %d (%v), want %d", now.mark, err, want)
	}
}

// wantLogged checks that the code was saved exactly once.
func (b *bench) wantLogged(code reason.Code) {
	b.t.Helper()
	log, err := b.Device.Store.ReadLog(b.t.Context())
	rigtest.Must(b.t, err)
	times := 0
	for _, entry := range log.Entries {
		if entry.Code == code {
			times += 1 + entry.Repeats
		}
	}
	if times != 1 {
		b.t.Errorf("%s is logged %d times in %+v", code, times, log.Entries)
	}
}

func tombstone(scope statement.Scope) statement.Intent {
	return statement.Intent{Domain: domain, Generation: 43, Scope: scope, Action: statement.None}
}

func TestVerdictForALostLedgerDoesNotHoldUpATombstone(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{"ledger.a", "ledger.b"} {
		rigtest.Must(t, os.Remove(filepath.Join(b.Device.Store.Dir(), name)))
	}
	b.sign("verdict.jws", statement.Resolution{
		Domain: domain, Device: "gw-1", Verdict: statement.Done, By: "support", Reason: "seen", Ledger: "old", Key: strings.Repeat("a", 64), Dispatch: new(1),
	})
	b.sign("stop.jws", tombstone(statement.Scope{All: true}))
	if err := b.Scan(t.Context()); err != nil {
		t.Error(err)
	}
	b.wantMark(43)
	b.wantLogged(reason.StateMissing)
}

func TestBundleWhoseNameIsNotUTF8IsFound(t *testing.T) {
	const bundle = "the bundle"
	b := newBench(t)
	b.put("Ger\xe4t #1.raucb", bundle) // As a FAT stick shows it with iocharset=iso8859-1.
	intent := tombstone(statement.Scope{All: true})
	intent.Action, intent.Artifact = statement.Install, statement.Artifact{SHA256: digest.Of([]byte(bundle)), Size: int64(len(bundle))}
	b.sign("install.jws", intent)
	rigtest.Must(t, b.Scan(t.Context()))

	request := download.Request{SHA256: intent.Artifact.SHA256, Size: intent.Artifact.Size}
	rigtest.Must(t, b.Device.Store.WithCampaign(t.Context(), func(o *state.CampaignTx) error {
		request.Location = o.Record.Desired.Location
		return nil
	}))
	changed := watch.NewSignal()
	cache := download.New(download.Options{Dir: t.TempDir(), OnChange: changed.Raise, Usage: b.Device.Store, Now: b.Device.Clock.Now})
	defer cache.Close()
	cache.Want(request)
	<-changed
	if cached := cache.Want(request); cached.Path == "" {
		t.Errorf("the bundle is not cached: %v", cached.Problem)
	}
}

func TestIntentForACompatibleIsReadAgainOnceRAUCHasAnswered(t *testing.T) {
	b := newBench(t)
	b.sign("stop.jws", tombstone(statement.Scope{Compatible: "board"}))
	rigtest.Must(t, b.Scan(t.Context()))
	rigtest.Must(t, b.Scan(t.Context()))
	b.wantLogged(reason.ScopeUnknown)
	rigtest.Must(t, b.Device.Store.WithCampaign(t.Context(), func(o *state.CampaignTx) error {
		o.Record.Observed.Compatible = "board"
		return o.Commit()
	}))
	rigtest.Must(t, b.Scan(t.Context()))
	b.wantMark(43)
}

func TestOtherFileOfTheSameSizeDoesNotDisplaceAKnownLocation(t *testing.T) {
	const address = "https://fleet.test/bundle"
	b := newBench(t)
	intent := tombstone(statement.Scope{All: true})
	intent.Action, intent.Artifact = statement.Install, statement.Artifact{SHA256: digest.Of([]byte("new")), Size: 3}
	signed, err := statement.Sign(intent, b.key)
	rigtest.Must(t, err)
	_, err = b.Device.Submit(t.Context(), []byte(signed.Compact), address)
	rigtest.Must(t, err)
	b.put("install.jws", signed.Compact)
	for _, c := range []struct{ bundle, want string }{{"old", address}, {"new", filepath.Join(b.Dirs[0], "new")}} {
		rigtest.Must(t, os.RemoveAll(filepath.Join(b.Dirs[0], "old")))
		b.put(c.bundle, c.bundle)
		rigtest.Must(t, b.Scan(t.Context()))
		rigtest.Must(t, b.Device.Store.WithCampaign(t.Context(), func(o *state.CampaignTx) error {
			if got := o.Record.Desired.Location; got != c.want {
				t.Errorf("beside the %s bundle the location is %s, want %s", c.bundle, got, c.want)
			}
			return nil
		}))
	}
}

func TestTheFleetsURLDoesNotDisplaceABundleOnTheStick(t *testing.T) {
	const bundle = "the bundle"
	b := newBench(t)
	b.put("2.0.raucb", bundle)
	intent := tombstone(statement.Scope{All: true})
	intent.Action, intent.Artifact = statement.Install, statement.Artifact{SHA256: digest.Of([]byte(bundle)), Size: int64(len(bundle))}
	b.sign("install.jws", intent)
	rigtest.Must(t, b.Scan(t.Context()))

	// The link repeats the intent after each start of the agent.
	content, err := os.ReadFile(filepath.Join(b.Dirs[0], "install.jws"))
	rigtest.Must(t, err)
	_, err = b.Device.Submit(t.Context(), content, "https://fleet.example/bundle")
	rigtest.Must(t, err)
	rigtest.Must(t, b.Scan(t.Context()))
	comesFrom := func(want string) {
		record, err := b.Device.Store.PeekCampaign()
		rigtest.Must(t, err)
		if got := record.Desired.Location; got != want {
			t.Errorf("the bundle is to come from %s, not from %s", got, want)
		}
	}
	comesFrom(filepath.Join(b.Dirs[0], "2.0.raucb"))

	rigtest.Must(t, os.RemoveAll(b.Dirs[0])) // The stick is pulled.
	rigtest.Must(t, b.Scan(t.Context()))
	comesFrom("https://fleet.example/bundle")
}
