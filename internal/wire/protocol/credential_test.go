package protocol_test

import (
	"strings"
	"testing"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// A credential and a timed pass read as they were written, and no other text passes for them.
func FuzzCredential(f *testing.F) {
	secret := strings.Repeat("5a", protocol.SecretBytes)
	f.Add(protocol.Credential{Device: "gw.1", Secret: secret}.Authorization(), uint32(1_800_000_000))
	f.Add("Zürich 7", uint32(0))
	hash, bundle := digest.Of([]byte(secret)), digest.Of([]byte("bundle"))
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		if got, ok := protocol.ParseAuthorization(text); ok {
			if again, ok := protocol.ParseAuthorization(got.Authorization()); !ok || again != got || !strings.HasSuffix(text, "."+got.Secret) {
				t.Fatalf("it reads as %q, and that as %q", got, again)
			}
		}
		written := protocol.Credential{Device: statement.DeviceID(text), Secret: secret}
		if got, ok := protocol.ParseAuthorization(written.Authorization()); ok != (written.Device.Check() == nil) || (ok && got != written) {
			t.Fatalf("as an id it reads back as %q, %t", got.Device, ok)
		}
		end := time.Unix(int64(seconds), 0)
		pass := protocol.TimedPass(hash, bundle, end)
		if got, ok := protocol.CheckTimedPass(pass, hash, bundle); !ok || !got.Equal(end) {
			t.Fatalf("a pass until %s reads as one until %s, %t", end, got, ok)
		}
		for _, changed := range []string{text, pass + text, text + pass[min(len(text), len(pass)):]} {
			if _, ok := protocol.CheckTimedPass(changed, hash, bundle); ok && changed != pass {
				t.Fatalf("%q passes for %q", changed, pass)
			}
		}
	})
}
