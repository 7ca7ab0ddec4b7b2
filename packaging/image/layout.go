package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "crypto/sha256" // Package digest needs it linked.
	"encoding/json"
	"errors"
	"path"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

var schema = specs.Versioned{SchemaVersion: 2}

// entry is a file in a tar, or a directory if its name ends with a slash.
type entry struct {
	name    string
	mode    int64
	owner   int
	content []byte
}

func dir(name string) entry                  { return entry{name: name + "/", mode: 0o755} }
func file(name string, content []byte) entry { return entry{name: name, mode: 0o644, content: content} }

// layout collects the blobs of an OCI image layout.
type layout struct {
	created time.Time
	blobs   []entry
}

// addImage adds an image of one layer, and returns its manifest.
func (l *layout) addImage(platform oci.Platform, config oci.ImageConfig, root []entry) (oci.Descriptor, error) {
	layer, err := l.tar(root)
	if err != nil {
		return oci.Descriptor{}, err
	}
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	_, writeErr := compressor.Write(layer)
	if err := errors.Join(writeErr, compressor.Close()); err != nil {
		return oci.Descriptor{}, err
	}
	configBlob, configErr := l.addJSON(oci.MediaTypeImageConfig, oci.Image{
		Created: &l.created, Platform: platform, Config: config,
		RootFS:  oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
		History: []oci.History{{Created: &l.created, CreatedBy: "make image"}},
	})
	manifest, err := l.addJSON(oci.MediaTypeImageManifest, oci.Manifest{
		Versioned: schema, MediaType: oci.MediaTypeImageManifest, Config: configBlob,
		Layers: []oci.Descriptor{l.add(oci.MediaTypeImageLayerGzip, compressed.Bytes())},
	})
	manifest.Platform = &platform
	return manifest, errors.Join(configErr, err)
}

// archive returns the layout as a tar, in which one tag stands for all the manifests.
func (l *layout) archive(manifests []oci.Descriptor, tag string) ([]byte, error) {
	all, allErr := l.addJSON(oci.MediaTypeImageIndex, oci.Index{Versioned: schema, MediaType: oci.MediaTypeImageIndex, Manifests: manifests})
	all.Annotations = map[string]string{oci.AnnotationRefName: tag}
	index, indexErr := json.Marshal(oci.Index{Versioned: schema, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{all}})
	marker, markerErr := json.Marshal(oci.ImageLayout{Version: oci.ImageLayoutVersion})
	if err := errors.Join(allErr, indexErr, markerErr); err != nil {
		return nil, err
	}
	top := []entry{file(oci.ImageLayoutFile, marker), file(oci.ImageIndexFile, index), dir(oci.ImageBlobsDir), dir(blobDir)}
	return l.tar(append(top, l.blobs...))
}

var blobDir = path.Join(oci.ImageBlobsDir, digest.Canonical.String())

func (l *layout) add(mediaType string, content []byte) oci.Descriptor {
	sum := digest.FromBytes(content)
	l.blobs = append(l.blobs, file(path.Join(blobDir, sum.Encoded()), content))
	return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(content))}
}

func (l *layout) addJSON(mediaType string, value any) (oci.Descriptor, error) {
	content, err := json.Marshal(value)
	return l.add(mediaType, content), err
}

func (l *layout) tar(entries []entry) ([]byte, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, each := range entries {
		header := &tar.Header{Name: each.name, Mode: each.mode, Uid: each.owner, Gid: each.owner, Size: int64(len(each.content)), ModTime: l.created}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(each.content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return packed.Bytes(), err
}
