package rauc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// Inspect implements Installer. From 1.9 it fails with ErrBusy during an install.
//
// It takes only a file. RAUC would fetch a URL in its main loop, with no time limit and no way
// to cancel, and a server that went silent would keep every slot from being marked good.
func (c *Client) Inspect(ctx context.Context, source Source) (slot.Manifest, error) {
	if !source.isFile() {
		return slot.Manifest{}, errors.New("only a bundle in a file is inspected")
	}
	rauc, err := c.service(ctx)
	if err != nil {
		return slot.Manifest{}, err
	}
	var reported dictionary
	err = rauc.send(ctx, inspectTimeout, rauc.message(installerInterface, "InspectBundle", source.Location, dictionary{})).Store(&reported)
	if errorName(err) == standardError+"UnknownMethod" {
		manifest, err := inspectWithProgram(ctx, c.options.Program, source)
		if manifest.ImagesOnly || manifest.Chunked {
			named, known := namesHandler(ctx, source.Location)
			manifest.ImagesOnly = manifest.ImagesOnly && known && !named
			manifest.Chunked = manifest.Chunked && !named
		}
		return manifest, err
	} else if err != nil {
		return slot.Manifest{}, err
	}
	if hash := digest.SHA256(field[string](reported, "manifest-hash")); source.ManifestHash != "" && hash != source.ManifestHash {
		return slot.Manifest{}, fmt.Errorf("the bundle has manifest hash %s, not %s", hash, source.ManifestHash)
	}
	return manifestFrom(reported), nil
}

func (s Source) isFile() bool { return filepath.IsAbs(s.Location) }

func manifestFrom(reported dictionary) slot.Manifest {
	update := field[dictionary](reported, "update")
	manifest := slot.Manifest{
		Compatible: field[string](update, "compatible"),
		Version:    field[string](update, "version"),
		Build:      field[string](update, "build"),
	}
	hooks := field[[]string](field[dictionary](reported, "hooks"), "hooks")
	for _, image := range field[[]dictionary](reported, "images") {
		hooks = append(hooks, field[[]string](image, "hooks")...)
		if field[string](image, "artifact") != "" {
			manifest.Artifacts++
			continue
		}
		manifest.Adaptive = manifest.Adaptive || len(field[[]string](image, "adaptive")) > 0
		manifest.Chunked = manifest.Chunked || needsChunks(field[string](image, "filename"), field[[]string](image, "hooks"))
		manifest.Images = append(manifest.Images, slot.Image{
			Class:   slot.Class(field[string](image, "slot-class")),
			Variant: field[string](image, "variant"),
			Digest:  digest.SHA256(field[string](image, "checksum")),
		})
	}
	hasHandler := len(field[dictionary](reported, "handler")) > 0
	manifest.ImagesOnly, manifest.Chunked = len(hooks) == 0 && !hasHandler, manifest.Chunked && !hasHandler
	return manifest
}

// needsChunks reports whether RAUC hands an image to casync or desync. An install hook finds its own way.
func needsChunks(filename string, hooks []string) bool {
	isIndex := strings.HasSuffix(filename, ".caibx") || strings.HasSuffix(filename, ".caidx")
	return isIndex && !slices.Contains(hooks, "install")
}

// namesHandler reads the manifest itself, since rauc info of 1.8 does not show a
// handler. That RAUC needs unsquashfs too.
func namesHandler(ctx context.Context, path string) (named, known bool) {
	dir, err := os.MkdirTemp("", "pawl-manifest")
	if err != nil {
		return false, false
	}
	defer os.RemoveAll(dir)
	if _, err := run(ctx, inspectTimeout, "unsquashfs", "-force", "-dest", dir, path, bundle.ManifestName); err != nil {
		return false, false
	}
	manifest, err := bundle.ReadManifest(os.DirFS(dir))
	return err == nil && manifest.Handler != "", err == nil
}

// inspectWithProgram serves 1.8, whose bus interface shows no images. It leaves
// the signature to the install: the caller has checked the file's digest.
func inspectWithProgram(ctx context.Context, program string, source Source) (slot.Manifest, error) {
	if source.ManifestHash != "" {
		return slot.Manifest{}, errors.New("RAUC before 1.9 cannot inspect a bundle by manifest hash")
	}
	output, err := run(ctx, inspectTimeout, program, "info", "--no-verify", "--output-format=json", source.Location)
	if err != nil {
		return slot.Manifest{}, err
	}
	var info struct {
		Compatible string   `json:"compatible"`
		Version    string   `json:"version"`
		Build      string   `json:"build"`
		Hooks      []string `json:"hooks"`
		// Each image is an object whose one member is named for its class.
		Images []map[slot.Class]struct {
			Variant  string        `json:"variant"`
			Filename string        `json:"filename"`
			Checksum digest.SHA256 `json:"checksum"`
			Hooks    []string      `json:"hooks"`
		} `json:"images"`
	}
	if err := json.Unmarshal(output, &info); err != nil {
		return slot.Manifest{}, fmt.Errorf("the output of rauc info: %w", err)
	}
	manifest := slot.Manifest{Compatible: info.Compatible, Version: info.Version, Build: info.Build, ImagesOnly: len(info.Hooks) == 0}
	for _, entry := range info.Images {
		for class, image := range entry {
			manifest.ImagesOnly = manifest.ImagesOnly && len(image.Hooks) == 0
			manifest.Chunked = manifest.Chunked || needsChunks(image.Filename, image.Hooks)
			manifest.Images = append(manifest.Images, slot.Image{Class: class, Variant: image.Variant, Digest: image.Checksum})
		}
	}
	return manifest, nil
}
