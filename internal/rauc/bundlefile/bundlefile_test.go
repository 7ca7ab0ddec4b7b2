package bundlefile_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pawl/internal/rauc/bundlefile"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// workshop makes bundles with the real RAUC and OpenSSL.
type workshop struct {
	*testing.T
	dir string
}

func newWorkshop(t *testing.T) workshop {
	rigtest.Require(t)
	t.Parallel()
	w := workshop{t, t.TempDir()}
	w.certify("ec", "ec -pkeyopt ec_paramgen_curve:P-256")
	return w
}

func (w workshop) run(program string, args ...string) string {
	w.Helper()
	command := exec.Command(program, args...)
	command.Dir, command.Env = w.dir, append(os.Environ(), "LC_ALL=C.UTF-8")
	output, err := command.CombinedOutput()
	if err != nil {
		w.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func (w workshop) read(name string) []byte {
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	rigtest.Must(w, err)
	return content
}

func (w workshop) write(name string, content []byte) {
	path := filepath.Join(w.dir, name)
	rigtest.Must(w, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)))
}

func (w workshop) certify(name, key string) {
	w.run("openssl", strings.Fields(fmt.Sprintf("req -x509 -nodes -utf8 -subj /O=Bäcker/CN=%[1]s -keyout %[1]s.key -out %[1]s.pem -newkey %s", name, key))...)
}

func (w workshop) signer(name string) string {
	certificate, _ := pem.Decode(w.read(name + ".pem"))
	return fmt.Sprintf("CN=%s,O=Bäcker (SHA-256 %s)", name, digest.Of(certificate.Bytes))
}

// recipe describes a bundle. Its zero value is a plain one.
type recipe struct {
	format, squashfs, manifest string
	imageBytes                 int
	files                      map[string][]byte
	flags                      []string
}

// build leaves the bundle in update.raucb too.
func (w workshop) build(r recipe) []byte {
	w.Helper()
	rigtest.Must(w, errors.Join(os.RemoveAll(filepath.Join(w.dir, "content")), os.RemoveAll(filepath.Join(w.dir, "update.raucb"))))
	image := make([]byte, cmp.Or(r.imageBytes, 8192))
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	w.write("content/rootfs.img", image)
	for name, content := range r.files {
		w.write("content/"+name, content)
	}
	w.write("content/manifest.raucm", fmt.Appendf(nil, "[update]\ncompatible=gateway rev.2\nversion=2.0-β\n%s\n[bundle]\nformat=%s\n[image.rootfs]\nfilename=rootfs.img\n",
		r.manifest, cmp.Or(r.format, "plain")))
	if r.flags == nil {
		r.flags = []string{"--cert=ec.pem", "--key=ec.key"}
	}
	w.run(rig.Program(), slices.Concat([]string{"bundle", "--mksquashfs-args=-processors 1 -mem 64M " + r.squashfs}, r.flags, []string{"content", "update.raucb"})...)
	return w.read("update.raucb")
}

func read(content []byte) (bundlefile.Info, error) {
	return bundlefile.Read(bytes.NewReader(content), int64(len(content)))
}

// compare checks that a bundle is read as rauc info reads it.
func (w workshop) compare(what string, content []byte, format bundlefile.Format, signer string) {
	w.Helper()
	w.write("compared.raucb", content)
	shown := w.run(rig.Program(), "info", "--no-verify", "--output-format=shell", "compared.raucb")
	field := func(name string) string {
		if match := regexp.MustCompile(`(?m)^RAUC_MF_` + name + `='(.*)'$`).FindStringSubmatch(shown); match != nil {
			return match[1]
		}
		return ""
	}
	got, err := read(content)
	want := bundlefile.Info{Format: format, Version: field("VERSION"), Compatible: field("COMPATIBLE"), ManifestHash: digest.SHA256(field("HASH")), Signer: signer}
	if !rig.AtLeast(1, 9) {
		want.ManifestHash = got.ManifestHash // It shows none.
	}
	if err != nil || got != want {
		w.Errorf("%s: %v\n got %+v\nwant %+v", what, err, got, want)
	}
}

func cut(content []byte) (payload, signature []byte) {
	end := len(content) - 8
	start := end - int(binary.BigEndian.Uint64(content[end:]))
	return content[:start:start], content[start:end]
}

func join(payload, signature []byte) []byte {
	return binary.BigEndian.AppendUint64(slices.Concat(payload, signature), uint64(len(signature)))
}

func TestEachFormatIsReadAsRAUCReadsIt(t *testing.T) {
	w := newWorkshop(t)
	for _, format := range []bundlefile.Format{bundlefile.Plain, bundlefile.Verity, bundlefile.Crypt} {
		// The larger has a hash tree of two levels.
		for _, size := range []int{8192, 600 << 10} {
			w.compare(string(format), w.build(recipe{format: string(format), imageBytes: size}), format, w.signer("ec"))
		}
	}
	w.run(rig.Program(), "encrypt", "--keyring=ec.pem", "--to=ec.pem", "update.raucb", "encrypted.raucb")
	encrypted := w.read("encrypted.raucb")
	if got, err := read(encrypted); err != nil || got != (bundlefile.Info{Format: bundlefile.Crypt, Encrypted: true}) {
		t.Errorf("an encrypted bundle: %+v, %v", got, err)
	}
	refused(t, "an encrypted bundle without its start", encrypted[1:])
}

func TestAnySquashfsIsRead(t *testing.T) {
	w := newWorkshop(t)
	// Calls to one address, which xz packs smaller with its filter for x86. They share a block with the manifest.
	var program []byte
	for i := range int32(4000) {
		program = binary.LittleEndian.AppendUint32(append(program, 0xe8), uint32(-5*i))
	}
	crowd := map[string][]byte{}
	for i := range 600 {
		crowd[fmt.Sprintf("file-%040d", i)] = bytes.Repeat(fmt.Appendf(nil, "%04d", i), 600)
	}
	long := "description=" + strings.Repeat("and more ", 1000)
	for _, r := range []recipe{
		{squashfs: "-comp gzip"}, {squashfs: "-comp lzo"}, {squashfs: "-comp lz4 -Xhc"}, {squashfs: "-comp lzma"}, {squashfs: "-comp xz"},
		{squashfs: "-comp xz -Xbcj x86", files: map[string][]byte{"hook": program}},
		{squashfs: "-comp zstd -Xcompression-level 22 -b 1M"}, {squashfs: "-noI -noD -noF"}, {squashfs: "-no-fragments"},
		{squashfs: "-b 4096", manifest: long}, {squashfs: "-b 4096 -always-use-fragments -comp lz4", manifest: long},
		{squashfs: "-b 4096", files: crowd},
	} {
		w.compare(r.squashfs, w.build(r), bundlefile.Plain, w.signer("ec"))
	}
}

func TestAnySignerIsNamed(t *testing.T) {
	w := newWorkshop(t)
	w.certify("rsa", "rsa:1024")
	w.certify("brainpool", "ec -pkeyopt ec_paramgen_curve:brainpoolP256r1")
	w.certify("leaf", "ec -pkeyopt ec_paramgen_curve:P-384 -CA rsa.pem -CAkey rsa.key")
	w.compare("an intermediate", w.build(recipe{flags: []string{"--cert=leaf.pem", "--key=leaf.key", "--intermediate=rsa.pem"}}), bundlefile.Plain, w.signer("leaf"))

	// A signing service's signature takes the place of RAUC's.
	payload, signature := cut(w.build(recipe{format: "verity"}))
	w.write("signature", signature)
	w.run("openssl", strings.Fields("cms -verify -noverify -binary -inform DER -in signature -out manifest")...)
	sign := func(flags string) []byte {
		w.run("openssl", strings.Fields("cms -sign -binary -nodetach -outform DER -in manifest -out signature "+flags)...)
		return join(payload, w.read("signature"))
	}
	for flags, signer := range map[string]string{
		"-signer rsa.pem -inkey rsa.key -md sha512":                   w.signer("rsa"),
		"-signer rsa.pem -inkey rsa.key -keyopt rsa_padding_mode:pss": w.signer("rsa"),
		"-signer brainpool.pem -inkey brainpool.key":                  w.signer("brainpool"),
		"-signer leaf.pem -inkey leaf.key -certfile rsa.pem -keyid":   w.signer("leaf"),
		"-signer ec.pem -inkey ec.key -stream":                        w.signer("ec"),
		"-signer ec.pem -inkey ec.key -noattr":                        w.signer("ec"),
		"-signer rsa.pem -inkey rsa.key -signer ec.pem -inkey ec.key": w.signer("ec") + "; " + w.signer("rsa"),
	} {
		w.compare(flags, sign(flags), bundlefile.Verity, signer)
	}
	if got, err := read(sign("-signer leaf.pem -inkey leaf.key -nocerts")); err != nil || !strings.HasSuffix(got.Signer, " of CN=rsa,O=Bäcker") {
		t.Errorf("with no certificate: %+v, %v", got, err)
	}
	w.write("manifest", []byte("Dear customer\n"))
	refused(t, "a signed letter", sign("-signer ec.pem -inkey ec.key"))
}

func TestACasyncImageIsNoticed(t *testing.T) {
	got, err := read(simulated.PlainFile([]byte("[update]\ncompatible=gateway\n[image.rootfs]\nfilename=rootfs.img.caibx\n"), nil))
	if err != nil || !got.Casync {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASimulatedBundleIsOneToRAUC(t *testing.T) {
	w := newWorkshop(t)
	content, err := simulated.Bundle{Version: "2.0"}.File()
	rigtest.Must(t, err)
	info, err := read(content)
	rigtest.Must(t, err)
	w.compare("simulated", content, bundlefile.Plain, info.Signer)
}

func refused(t *testing.T, what string, content []byte) {
	t.Helper()
	if got, err := read(content); !reason.Is(err, reason.BadRequest) || !strings.Contains(err.Error(), "not a RAUC bundle") {
		t.Fatalf("%s: got %+v, %v", what, got, err)
	}
}

func TestDamageIsRefused(t *testing.T) {
	w := newWorkshop(t)
	for _, format := range []string{"plain", "verity", "crypt"} {
		content := w.build(recipe{format: format})
		payload, _ := cut(content)
		for offset := 0; offset < len(content); offset += 97 {
			refused(t, fmt.Sprint(format, " up to ", offset), content[:offset])
			refused(t, fmt.Sprint(format, " from ", offset), content[offset+1:])
			changed := bytes.Clone(content)
			if changed[offset] ^= 1; offset < len(payload) {
				refused(t, fmt.Sprint(format, " changed at ", offset), changed)
			}
		}
		refused(t, format+" with a line break after it", append(content, '\n'))
	}
	relabelled := bytes.Replace(w.build(recipe{format: "verity"}), []byte("version=2.0"), []byte("version=3.0"), 1)
	refused(t, "an edited manifest", relabelled)
}

func TestOtherFilesAreRefused(t *testing.T) {
	for what, content := range map[string][]byte{
		"text":                     []byte("These are the release notes.\n"),
		"zeros":                    make([]byte, 4096),
		"endless nesting":          join(nil, bytes.Repeat([]byte{0x30, 0x80}, 1<<20)),
		"a very long signature":    join(nil, make([]byte, 5<<20)),
		"no compatible":            simulated.PlainFile([]byte("[update]\nversion=1\n"), nil),
		"verity's manifest inside": simulated.PlainFile([]byte("[update]\ncompatible=a\n[bundle]\nformat=verity\n"), nil),
	} {
		refused(t, what, content)
	}
}

func TestAFailingDiskIsNotTheFilesFault(t *testing.T) {
	directory, err := os.Open(t.TempDir())
	rigtest.Must(t, err)
	defer directory.Close()
	if _, err := bundlefile.Read(directory, 4096); err == nil || reason.Is(err, reason.BadRequest) {
		t.Errorf("got %v", err)
	}
}
