package download

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

// CheckLocation says whether a location is of a kind that a Request may have.
func CheckLocation(location string) error {
	_, _, err := parseLocation(location)
	return err
}

// parseLocation gives a path or a URL. Its errors quote nothing, since a
// mistyped URL may still hold a password.
func parseLocation(location string) (path string, address *url.URL, err error) {
	if filepath.IsAbs(location) {
		return location, nil, nil
	}
	address, err = url.Parse(location)
	switch {
	case location == "":
		return "", nil, reason.BadLocation.Because("nobody has said where the bundle is")
	case err != nil:
		return "", nil, reason.BadLocation.Because("the bundle's location is not a valid URL")
	case isLocalFile(address):
		return address.Path, nil, nil
	case httpclient.IsHTTP(address) && address.Hostname() != "":
		return "", address, nil
	}
	return "", nil, reason.BadLocation.Because("the bundle's location must be an absolute path, or start with file:///, http://HOST or https://HOST")
}

func isLocalFile(address *url.URL) bool {
	thisHost := address.Host == "" || address.Host == "localhost"
	return address.Scheme == "file" && thisHost && filepath.IsAbs(address.Path)
}

func (c *Cache) sourceFor(request Request) (source, error) {
	path, address, err := parseLocation(request.Location)
	switch {
	case err != nil:
		return nil, err
	case address != nil:
		return newRemote(c, address, request.Size), nil
	}
	return &local{path: path, size: request.Size}, nil
}

// maxLocalMismatches is how often a wrong file is copied while it does not change.
const maxLocalMismatches = 3

// local is a file on this device. It is copied even so: RAUC takes ownership of
// a plain bundle, a stick can be pulled, and a file can change after its check.
type local struct {
	path string
	size int64
	// opened is the file as it was at the last try.
	opened fs.FileInfo

	// A wrong file is copied again when it changes, and a few times after a long wait.
	mismatch    error
	mismatches  int
	ignoreUntil time.Time
}

func (l *local) open(_ context.Context, offset int64) (io.ReadCloser, error) {
	info, err := os.Stat(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, retryError{reason.BundleUnavailable.Because("%s does not exist", l.path), localBackoff}
	case err != nil:
		return nil, unreadable(err)
	case !info.Mode().IsRegular():
		return nil, retryError{reason.BundleUnavailable.Because("%s is not a regular file", l.path), localBackoff}
	case info.Size() != l.size:
		// Its size stays out of the text: it may still be growing.
		return nil, retryError{reason.BundleMismatch.Because("%s does not have the %d bytes that the intent says", l.path, l.size), localBackoff}
	case l.mismatch != nil && unchanged(l.opened, info) && (l.mismatches >= maxLocalMismatches || time.Now().Before(l.ignoreUntil)):
		return nil, l.mismatch
	}
	l.opened, l.mismatch = info, nil
	// It may have become a FIFO since that look, which a plain open would wait for.
	file, err := os.OpenFile(l.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable(err)
	}
	return &localBody{file: file, offset: offset}, nil
}

func (l *local) reportMismatch(what string) error {
	mismatch := retryError{reason.BundleMismatch.Because("%s %s", l.path, what), localBackoff}
	if l.opened != nil {
		l.mismatch, l.ignoreUntil = mismatch, time.Now().Add(refetchBackoff(l.size).delay(l.mismatches))
		l.mismatches++
	}
	return mismatch
}

type localBody struct {
	file   *os.File
	offset int64
}

func (b *localBody) Read(chunk []byte) (int, error) {
	n, err := b.file.ReadAt(chunk, b.offset)
	b.offset += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		err = unreadable(err)
	}
	return n, err
}

func (b *localBody) Close() error { return b.file.Close() }

func unreadable(err error) error {
	return retryError{reason.BundleUnavailable.Because("cannot read the bundle: %v", err), localBackoff}
}
