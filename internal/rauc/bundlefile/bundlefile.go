// Package bundlefile reads what a bundle's file says of itself, with no RAUC. It finds a file
// that is damaged, but trusts nobody: whether the signature holds is for a Keyring to say.
//
// A bundle is a payload, a CMS structure, and the length of that in eight bytes. A plain bundle's
// payload is a squashfs with the manifest in it, and its CMS is a detached signature. The other
// formats have the manifest in the CMS, and a dm-verity hash tree at the end of the payload.
//
// It reads both itself. The CMS libraries refuse signers that RAUC takes, such as those on a Brainpool
// curve or named by key id, and the squashfs ones decompress an uploaded file without a bound.
package bundlefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pawl/internal/rauc/bundle"
	"pawl/internal/rauc/keyfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// Format is one of RAUC's bundle formats.
type Format string

// The formats, as a manifest names them.
const (
	Plain  Format = "plain"
	Verity Format = "verity"
	Crypt  Format = "crypt"
)

// Valid reports whether it is one of the three.
func (f Format) Valid() bool { return f == Plain || f == Verity || f == Crypt }

const (
	lengthBytes = 8
	// maxSignatureBytes is 64 times RAUC's default limit, which a device may raise for many recipients.
	maxSignatureBytes = 4 << 20
	maxManifestBytes  = 1 << 20
)

// Info is what a bundle says of itself.
type Info struct {
	Format Format
	// Encrypted is set once a crypt bundle has been through rauc encrypt. Nothing more is then known.
	Encrypted           bool
	Version, Compatible string
	// ManifestHash is what rauc info shows, for every format.
	ManifestHash digest.SHA256
	// Signer has the subject and the fingerprint of each signer's certificate.
	Signer string
	// Casync is set if an image is only an index of chunks that lie elsewhere.
	Casync bool
}

// Read reads all of a file, in little memory. It refuses one that is no whole bundle as a bad request.
func Read(file io.ReaderAt, size int64) (Info, error) {
	source := &watched{ReaderAt: file}
	info, err := read(io.NewSectionReader(source, 0, size))
	switch {
	case source.failure != nil:
		return Info{}, fmt.Errorf("read the bundle: %w", source.failure)
	case errors.Is(err, errNoBundle):
		return Info{}, reason.BadRequest.Because("%v", err).Then("use the whole file that rauc bundle wrote")
	case err != nil:
		return Info{}, reason.BadRequest.Because("the file is damaged, or is not a RAUC bundle: %v", err).Then("copy the bundle again, and check it with rauc info")
	}
	return info, nil
}

// watched tells a disk's faults from those of the file's content.
type watched struct {
	io.ReaderAt
	failure error
}

func (w *watched) ReadAt(into []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(into, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

var errNoBundle = errors.New("the file is not a RAUC bundle, or is cut short: it does not end in a signature")

func read(file *io.SectionReader) (Info, error) {
	payload, encoded, err := split(file)
	if err != nil {
		return Info{}, err
	}
	signed, err := parseSignature(encoded)
	if err != nil {
		return Info{}, err
	}
	if signed.encrypted {
		// Only its length shows whether the payload is whole.
		if payload.Size() == 0 || payload.Size()%blockBytes != 0 {
			return Info{}, errors.New("its encrypted content is not a whole number of blocks")
		}
		return Info{Format: Crypt, Encrypted: true}, nil
	}
	readFormat := readVerity
	if signed.content == nil {
		readFormat = readPlain
	}
	info, err := readFormat(payload, signed)
	info.Signer = strings.Join(signed.signers, "; ")
	return info, err
}

func split(file *io.SectionReader) (payload *io.SectionReader, signature []byte, err error) {
	end := file.Size() - lengthBytes
	encoded, err := readAt(file, end, lengthBytes)
	if err != nil {
		return nil, nil, errNoBundle
	}
	length := binary.BigEndian.Uint64(encoded)
	if length == 0 || length > uint64(end) {
		return nil, nil, errNoBundle
	}
	if length > maxSignatureBytes {
		return nil, nil, fmt.Errorf("its signature is over the limit of %d bytes", maxSignatureBytes)
	}
	start := end - int64(length)
	signature, err = readAt(file, start, int(length))
	return io.NewSectionReader(file, 0, start), signature, err
}

func readAt(file io.ReaderAt, offset int64, length int) ([]byte, error) {
	content := make([]byte, length)
	if n, _ := file.ReadAt(content, offset); n < length {
		return nil, io.ErrUnexpectedEOF
	}
	return content, nil
}

func readPlain(payload *io.SectionReader, signed signature) (Info, error) {
	if !signed.covers(io.NewSectionReader(payload, 0, payload.Size())) {
		return Info{}, errors.New("its content is not what was signed")
	}
	content, err := readFromSquashfs(payload, bundle.ManifestName, maxManifestBytes)
	if err != nil {
		return Info{}, fmt.Errorf("its squashfs: %w", err)
	}
	info, _, err := parseManifest(content)
	if err == nil && info.Format != Plain {
		err = fmt.Errorf("it is signed as a plain bundle, and its manifest has the format %q", reason.Clip(string(info.Format), 40))
	}
	return info, err
}

func readVerity(payload *io.SectionReader, signed signature) (Info, error) {
	if !signed.covers(bytes.NewReader(signed.content)) {
		return Info{}, errors.New("its manifest is not what was signed")
	}
	info, format, err := parseManifest(signed.content)
	if err != nil {
		return Info{}, err
	}
	if info.Format != Verity && info.Format != Crypt {
		return Info{}, fmt.Errorf("it is signed as a verity bundle, and its manifest has the format %q", reason.Clip(string(info.Format), 40))
	}
	return info, checkHashTree(payload, format)
}

// parseManifest also returns the group that describes the format.
func parseManifest(content []byte) (Info, keyfile.Group, error) {
	manifest, err := keyfile.Parse(bundle.ManifestName, content)
	if err != nil {
		return Info{}, keyfile.Group{}, err
	}
	update, format := manifest.Group("update"), manifest.Group("bundle")
	if !update.Has("compatible") {
		return Info{}, format, errors.New("its manifest has no compatible")
	}
	info := Info{
		Format: Plain, Version: update.String("version"), Compatible: update.String("compatible"),
		ManifestHash: digest.Of(content), Casync: slices.ContainsFunc(manifest.Groups, isCasyncImage),
	}
	if format.Has("format") {
		info.Format = Format(format.String("format"))
	}
	return info, format, nil
}

func isCasyncImage(group keyfile.Group) bool {
	filename := group.String("filename")
	return strings.HasPrefix(group.Name, "image.") && (strings.HasSuffix(filename, ".caibx") || strings.HasSuffix(filename, ".caidx"))
}
