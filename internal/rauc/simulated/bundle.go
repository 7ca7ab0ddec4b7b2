package simulated

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// HookFile is the name under which Bundle.Files holds the hook.
const HookFile = "hook"

// magic starts a simulated bundle's file. JSON follows.
const magic = "SIMULATED BUNDLE, not for RAUC\n"

// Bundle is a simulated bundle. Version alone gives a usual one.
type Bundle struct {
	Compatible string `json:"compatible,omitempty"`
	Version    string `json:"version,omitempty"`
	Build      string `json:"build,omitempty"`
	// Images defaults to a rootfs and an appfs, each with a post-install hook.
	Images       []Image `json:"images,omitempty"`
	InstallCheck bool    `json:"install_check,omitzero"`
	// Verity lets the bundle be pinned by its manifest hash.
	Verity bool `json:"verity,omitzero"`
	// Files lie beside the manifest, all executable.
	Files map[string][]byte `json:"files,omitempty"`
}

// Image is one image of a Bundle.
type Image struct {
	Class   slot.Class `json:"class"`
	Variant string     `json:"variant,omitempty"`
	// Content defaults to the class and the bundle's version: "rootfs 2.0".
	Content string `json:"content,omitempty"`
	// Hooks are some of "pre-install", "install" and "post-install".
	Hooks []string `json:"hooks,omitempty"`
	// Absent leaves the image's file out, for an install hook to stand in.
	Absent bool `json:"absent,omitzero"`
}

func (i Image) name() string { return strings.TrimSuffix(string(i.Class)+"."+i.Variant, ".") }

func (i Image) filename() string {
	if i.Absent {
		return ""
	}
	return i.name() + ".img"
}

func (i Image) size() int {
	if i.Absent {
		return -1
	}
	return len(i.Content)
}

func (i Image) digest() digest.SHA256 {
	if i.Absent {
		return ""
	}
	return digest.Of([]byte(i.Content))
}

func (i Image) described() slot.Image {
	return slot.Image{Class: i.Class, Variant: i.Variant, Digest: i.digest()}
}

// images fills in the defaults.
func (b Bundle) images() []Image {
	images := slices.Clone(b.Images)
	if len(images) == 0 {
		images = []Image{{Class: "rootfs", Hooks: []string{"post-install"}}, {Class: "appfs", Hooks: []string{"post-install"}}}
	}
	for i, image := range images {
		images[i].Content = cmp.Or(image.Content, string(image.Class)+" "+b.Version)
	}
	return images
}

func (b Bundle) imagesFor(variant string) []Image {
	chosen := b.Manifest().For(variant).Images
	return slices.DeleteFunc(b.images(), func(image Image) bool { return !slices.Contains(chosen, image.described()) })
}

// Manifest is what Inspect reports.
func (b Bundle) Manifest() slot.Manifest {
	manifest := slot.Manifest{Compatible: cmp.Or(b.Compatible, Compatible), Version: b.Version, Build: b.Build, ImagesOnly: !b.InstallCheck}
	for _, image := range b.images() {
		manifest.ImagesOnly = manifest.ImagesOnly && len(image.Hooks) == 0
		manifest.Images = append(manifest.Images, image.described())
	}
	return manifest
}

// ManifestFile is the manifest.raucm that a hook finds in the mounted bundle.
func (b Bundle) ManifestFile() []byte {
	var text bytes.Buffer
	set := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%s=%s\n", key, value)
		}
	}
	text.WriteString("[update]\n")
	set("compatible", cmp.Or(b.Compatible, Compatible))
	set("version", b.Version)
	set("build", b.Build)
	text.WriteString("\n[hooks]\n")
	set("filename", HookFile)
	if b.InstallCheck {
		set("hooks", "install-check;")
	}
	for _, image := range b.images() {
		fmt.Fprintf(&text, "\n[image.%s]\n", image.name())
		if !image.Absent {
			fmt.Fprintf(&text, "sha256=%s\nsize=%d\nfilename=%s\n", image.digest(), image.size(), image.filename())
		}
		set("hooks", strings.Join(image.Hooks, ";"))
	}
	return text.Bytes()
}

// ManifestHash is what pins the bundle.
func (b Bundle) ManifestHash() digest.SHA256 { return digest.Of(b.ManifestFile()) }

// Unpack replaces dir with the bundle's manifest and files. It suits Config.Mount.
func (b Bundle) Unpack(dir string) error {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// A child forked meanwhile would hold the hook open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for name, content := range b.Files {
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, content, 0o755)); err != nil {
			return err
		}
	}
	return root.WriteFile("manifest.raucm", b.ManifestFile(), 0o644)
}

// Encode gives the content of the bundle's file, the same every time.
func (b Bundle) Encode() ([]byte, error) {
	encoded, err := json.Marshal(b, json.Deterministic(true))
	return append([]byte(magic), encoded...), err
}

// DecodeBundle reads what Encode or File wrote.
func DecodeBundle(content []byte) (bundle Bundle, err error) {
	_, encoded, found := bytes.Cut(content, []byte(magic))
	if !found {
		return Bundle{}, errors.New("this is not a simulated bundle")
	}
	err = json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewBuffer(encoded)), &bundle)
	return bundle, err
}

// ReadBundle reads a file that holds what Encode or File wrote.
func ReadBundle(path string) (Bundle, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Bundle{}, err
	}
	return DecodeBundle(content)
}
