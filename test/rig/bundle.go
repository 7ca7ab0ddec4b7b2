package rig

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// Bundle describes a bundle to build. Version alone gives a usual one.
type Bundle struct {
	Compatible, Version, Build string
	// Images defaults to a rootfs and an appfs, each with a post-install hook.
	Images []Image
	// Hook is the content of the hook, a script or a program. Without one the
	// bundle gets the rig's, which does nothing but honour holds.
	Hook []byte
	// Gated runs Hook as a child of the rig's hook, so that an install can be
	// held or failed just after Hook has done its work.
	Gated        bool
	InstallCheck bool
	// Files lie beside the manifest, all executable.
	Files map[string]string
	// Manifest is added to the end of manifest.raucm.
	Manifest string
	// Verity makes a verity bundle, which installs only where the kernel has dm-verity.
	Verity bool
}

// Image is one image of a Bundle.
type Image struct {
	Class   slot.Class
	Variant string
	// Content defaults to the class and the bundle's version: "rootfs 2.0".
	Content string
	// Files, if not nil, makes this an ext4 image that holds them.
	Files map[string]string
	// Hooks are some of "pre-install", "install" and "post-install".
	Hooks []string
	// Absent leaves the image's file out, for an install hook to stand in.
	Absent bool
}

// BundleFile is a built and signed bundle that every board of this process trusts.
type BundleFile struct {
	Path   string
	SHA256 digest.SHA256
	Size   int64
	// Manifest is what went in, worked out without RAUC.
	Manifest slot.Manifest
}

// Write builds the bundle at path, which must not exist.
func (b Bundle) Write(path string) (BundleFile, error) {
	content, err := os.MkdirTemp("", "pawl-bundle")
	if err != nil {
		return BundleFile{}, err
	}
	defer os.RemoveAll(content)
	manifest, err := b.stage(content)
	if err == nil {
		err = Pack(content, path)
	}
	if err != nil {
		return BundleFile{}, err
	}
	built, err := os.ReadFile(path)
	return BundleFile{Path: path, SHA256: digest.Of(built), Size: int64(len(built)), Manifest: manifest}, err
}

// Pack makes a bundle that boards trust from a directory with a manifest.
func Pack(content, path string) error {
	signer, err := signingIdentity()
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "pawl-signer")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	certificate, key := filepath.Join(work, "cert.pem"), filepath.Join(work, "key.pem")
	if err := errors.Join(os.WriteFile(certificate, signer.certificate, 0o600), os.WriteFile(key, signer.key, 0o600)); err != nil {
		return err
	}
	return run(exec.Command(Program(), "bundle", "--cert="+certificate, "--key="+key,
		"--mksquashfs-args=-noI -noD -noF -noX -no-duplicates -processors 1 -mem 64M", content, path))
}

// stage lays out the bundle's content in dir.
func (b Bundle) stage(dir string) (slot.Manifest, error) {
	manifest := slot.Manifest{Compatible: cmp.Or(b.Compatible, Compatible), Version: b.Version, Build: b.Build}
	// RAUC refuses a filesystem of a single block.
	files := map[string]string{"padding": strings.Repeat("padding\n", blockBytes/4), "hook": string(b.Hook)}
	if b.Hook == nil || b.Gated {
		files["hook"] = string(script("hook"))
	}
	if b.Hook != nil && b.Gated {
		files["own-hook"] = string(b.Hook)
	}
	if err := errors.Join(writeTree(dir, files), writeTree(dir, b.Files)); err != nil {
		return manifest, err
	}
	if b.Images == nil {
		b.Images = []Image{{Class: "rootfs", Hooks: []string{"post-install"}}, {Class: "appfs", Hooks: []string{"post-install"}}}
	}
	sections := []string{b.header()}
	manifest.ImagesOnly = !b.InstallCheck && !strings.Contains(b.Manifest, "[handler]")
	for _, image := range b.Images {
		manifest.ImagesOnly = manifest.ImagesOnly && len(image.Hooks) == 0
		section, sum, err := image.stage(dir, b.Version)
		if err != nil {
			return manifest, err
		}
		sections = append(sections, section)
		manifest.Images = append(manifest.Images, slot.Image{Class: image.Class, Variant: image.Variant, Digest: sum})
	}
	return manifest, os.WriteFile(filepath.Join(dir, "manifest.raucm"), []byte(strings.Join(sections, "")+b.Manifest+"\n"), 0o644)
}

func (b Bundle) header() string {
	text := "[update]\ncompatible=" + cmp.Or(b.Compatible, Compatible) + "\n"
	if b.Version != "" {
		text += "version=" + b.Version + "\n"
	}
	if b.Build != "" {
		text += "build=" + b.Build + "\n"
	}
	if b.Verity {
		text += "[bundle]\nformat=verity\n"
	} else {
		text += "[bundle]\nformat=plain\n"
	}
	text += "[hooks]\nfilename=hook\n"
	if b.InstallCheck {
		text += "hooks=install-check\n"
	}
	return text
}

func (i Image) stage(dir, version string) (section string, sum digest.SHA256, err error) {
	name := strings.TrimSuffix(string(i.Class)+"."+i.Variant, ".")
	section = "[image." + name + "]\n"
	if len(i.Hooks) > 0 {
		section += "hooks=" + strings.Join(i.Hooks, ";") + "\n"
	}
	switch {
	case i.Absent:
		return section, "", nil
	case i.Files != nil:
		name += ".ext4"
		err = MakeExt4(filepath.Join(dir, name), i.Files)
	default:
		name += ".img"
		err = os.WriteFile(filepath.Join(dir, name), padded([]byte(cmp.Or(i.Content, string(i.Class)+" "+version))), 0o644)
	}
	if err != nil {
		return "", "", err
	}
	content, err := os.ReadFile(filepath.Join(dir, name))
	return section + "filename=" + name + "\n", digest.Of(content), err
}

// padded fills the last block, so that an image covers a shorter one before it.
func padded(content []byte) []byte {
	return append(content, make([]byte, -len(content)&(blockBytes-1))...)
}

// MakeExt4 makes a small ext4 image that holds these files, all executable.
func MakeExt4(path string, files map[string]string) error {
	root, err := os.MkdirTemp("", "pawl-ext4")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	if err := writeTree(root, files); err != nil {
		return err
	}
	size := ext4Bytes
	for _, content := range files {
		size += len(content) * 5 / 4
	}
	return run(exec.Command("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, path, fmt.Sprint(size/1024, "k")))
}

func writeTree(root string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
			return err
		}
	}
	return nil
}

// Keyring is the certificate, in PEM, that verifies every bundle of this process.
func Keyring() ([]byte, error) {
	signer, err := signingIdentity()
	return signer.certificate, err
}

// identity is a self-signed certificate and its key, in PEM.
type identity struct{ certificate, key []byte }

var signingIdentity = sync.OnceValues(func() (identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return identity{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Pawl test rig"},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return identity{}, err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	return identity{
		certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}),
	}, err
})
