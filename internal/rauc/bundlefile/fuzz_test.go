package bundlefile

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

func FuzzBundle(f *testing.F) {
	f.Add(simulated.PlainFile([]byte("[update]\ncompatible=gateway\nversion=2.0\n"), nil))
	keyring := &Keyring{formats: []Format{Plain, Verity, Crypt}, maxSignatureBytes: maxSignatureBytes}
	f.Fuzz(func(t *testing.T, content []byte) {
		info, err := Read(bytes.NewReader(content), int64(len(content)))
		if err != nil && !reason.Is(err, reason.BadRequest) {
			t.Errorf("the refusal is %v", err)
		}
		if !utf8.ValidString(info.Signer) || strings.ContainsFunc(info.Signer, unicode.IsControl) {
			t.Errorf("the signer is %q", info.Signer)
		}
		if err == nil && keyring.Verify(bytes.NewReader(content), int64(len(content)), info, time.Now()) == nil {
			t.Error("a keyring with no certificate takes it")
		}
	})
}

// The signature's digest keeps FuzzBundle out of the filesystem.
func FuzzSquashfs(f *testing.F) {
	rigtest.Require(f)
	const name, limit = "manifest.raucm", 8192
	content := f.TempDir()
	rigtest.Must(f, os.WriteFile(filepath.Join(content, name), bytes.Repeat([]byte("key=value\n"), 500), 0o644))
	for _, flags := range []string{"gzip -noI -noD -noF", "gzip", "lzo", "lz4", "xz", "lzma", "zstd"} {
		image := filepath.Join(f.TempDir(), "image")
		args := strings.Fields("-b 4096 -always-use-fragments -nopad -processors 1 -mem 64M -comp " + flags)
		rigtest.Must(f, exec.Command("mksquashfs", append([]string{content, image}, args...)...).Run())
		seed, err := os.ReadFile(image)
		rigtest.Must(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		if found, _ := readFromSquashfs(io.NewSectionReader(bytes.NewReader(image), 0, int64(len(image))), name, limit); len(found) > limit {
			t.Errorf("it read %d bytes", len(found))
		}
	})
}
