package uplink

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// A credential, in its file and in a header, and a timed pass read as they were written, and no other text passes for them.
func FuzzCredential(f *testing.F) {
	secret := strings.Repeat("5a", protocol.SecretBytes)
	f.Add(protocol.Credential{Device: "gw.1", Secret: secret}.Authorization(), uint32(1_800_000_000))
	f.Add("Zürich 7", uint32(0))
	f.Add(secret+" gw-1\n", uint32(1))
	hash, bundle := digest.Of([]byte(secret)), digest.Of([]byte("bundle"))
	file := credentialFile{durable.OS{}, filepath.Join(f.TempDir(), "credential")}
	readFile := func(t *testing.T, content string) *protocol.Credential {
		rigtest.Must(t, os.WriteFile(file.path, []byte(content), 0o600))
		credential, err := file.read()
		rigtest.Must(t, err)
		return credential
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		if got := readFile(t, text); got != nil && (got.Device.Check() != nil || !strings.HasPrefix(text, got.Secret+" "+string(got.Device))) {
			t.Fatalf("as a file it reads as %q", got)
		}
		if got, ok := protocol.ParseAuthorization(text); ok {
			if again, ok := protocol.ParseAuthorization(got.Authorization()); !ok || again != got || !strings.HasSuffix(text, "."+got.Secret) {
				t.Fatalf("it reads as %q, and that as %q", got, again)
			}
		}
		written := protocol.Credential{Device: statement.DeviceID(text), Secret: secret}
		if got, ok := protocol.ParseAuthorization(written.Authorization()); ok != (written.Device.Check() == nil) || (ok && got != written) {
			t.Fatalf("as an id it reads back as %q, %t", got.Device, ok)
		}
		if written.Device.Check() == nil {
			if got := readFile(t, secret+" "+text+"\r\n"); got == nil || *got != written {
				t.Fatalf("as the id in a file it reads back as %q", got)
			}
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
