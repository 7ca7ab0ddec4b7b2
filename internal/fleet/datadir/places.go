package datadir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// place can hold copies of bundles: a directory, PostgreSQL or a bucket.
type place interface {
	// copyName is what messages call a copy there. Devices are told too, so it has no path.
	copyName() string
	// stamp fails with fs.ErrNotExist if there is no copy.
	stamp(ctx context.Context, sum digest.SHA256) (service.CopyStamp, error)
	open(ctx context.Context, bundle statement.Artifact) (io.ReadSeekCloser, error)
	// put keeps content durably, in place of any other copy.
	put(ctx context.Context, bundle statement.Artifact, content io.Reader) error
	// remove succeeds if there is no copy.
	remove(ctx context.Context, sum digest.SHA256) error
	list(ctx context.Context) ([]digest.SHA256, error)
}

const (
	bundleSuffix = ".raucb"
	copyBytes    = 256 << 10
)

func fileName(sum digest.SHA256) string { return string(sum) + bundleSuffix }

// sumsOf returns the digests in those names that are a digest and a suffix.
func sumsOf(names []string, suffix string) (sums []digest.SHA256) {
	for _, name := range names {
		if sum, found := strings.CutSuffix(name, suffix); found && digest.SHA256(sum).Valid() {
			sums = append(sums, digest.SHA256(sum))
		}
	}
	return sums
}

// damageError is a fault of a copy itself, and not of the way to it, such as a lack of descriptors.
type damageError string

func (d damageError) Error() string { return string(d) }

// damageIn returns the text of a damageError, and is empty for any other.
func damageIn(err error) string {
	damage, _ := errors.AsType[damageError](err)
	return string(damage)
}

// blame turns an error of reading into a damageError, if it is the copy's fault.
func blame(at place, err error) error {
	failed, ofFile := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return damageError(at.copyName() + " is missing")
	case ofFile && (errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EIO) || errors.Is(err, unix.EISDIR)):
		return damageError(at.copyName() + " cannot be read: " + failed.Err.Error())
	}
	return err
}

// look finds the damage that shows without reading a copy.
func look(ctx context.Context, at place, bundle statement.Artifact) error {
	stamp, err := at.stamp(ctx, bundle.SHA256)
	if err == nil && stamp.Size != bundle.Size {
		return damageError(fmt.Sprintf("%s has %d bytes, not %d", at.copyName(), stamp.Size, bundle.Size))
	}
	return blame(at, err)
}

func openWhole(ctx context.Context, at place, bundle statement.Artifact) (io.ReadSeekCloser, error) {
	if err := look(ctx, at, bundle); err != nil {
		return nil, err
	}
	content, err := at.open(ctx, bundle)
	return content, blame(at, err)
}

// verify reads all of a copy.
func verify(ctx context.Context, at place, bundle statement.Artifact) error {
	readErr, _ := readVerified(ctx, at, bundle, func(content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
	return readErr
}

// transfer copies a bundle. A damaged one never arrives whole.
func transfer(ctx context.Context, bundle statement.Artifact, from, to place) (readErr, writeErr error) {
	return readVerified(ctx, from, bundle, func(content io.Reader) error { return to.put(ctx, bundle, content) })
}

// readVerified tells a fault of the copy, or of the way to it, from one of use.
func readVerified(ctx context.Context, from place, bundle statement.Artifact, use func(io.Reader) error) (readErr, useErr error) {
	content, err := openWhole(ctx, from, bundle)
	if err != nil {
		return err, nil
	}
	defer content.Close()
	checked := &verifier{ctx: ctx, content: content, from: from, want: bundle.SHA256, left: bundle.Size, hash: sha256.New()}
	if useErr = use(checked); checked.err != nil {
		return checked.err, nil
	}
	return nil, useErr
}

// verifier withholds the last bytes of a copy that has another digest.
type verifier struct {
	ctx     context.Context
	content io.Reader
	from    place
	want    digest.SHA256
	left    int64
	hash    hash.Hash
	err     error
}

func (v *verifier) Read(into []byte) (int, error) {
	if v.err != nil {
		return 0, v.err
	} else if v.left == 0 {
		return 0, io.EOF
	}
	n, err := v.content.Read(into[:min(int64(len(into)), v.left)])
	v.hash.Write(into[:n])
	v.left -= int64(n)
	switch ended := v.left == 0 || errors.Is(err, io.EOF); {
	case v.ctx.Err() != nil:
		v.err = v.ctx.Err()
	case ended && digest.Sum(v.hash) != v.want:
		v.err = damageError(v.from.copyName() + " has changed, and no longer has its SHA-256")
	case !ended:
		v.err = blame(v.from, err)
	}
	if v.err != nil {
		return 0, v.err
	}
	return n, nil
}
