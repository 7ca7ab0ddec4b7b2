package datadir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func (s *bundleStore) TakeOpened() (opened []digest.SHA256) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sum := range s.opened {
		opened = append(opened, sum)
	}
	s.opened = nil
	return opened
}

func (s *bundleStore) noteOpened(sum digest.SHA256) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil {
		s.opened = map[digest.SHA256]struct{}{}
	}
	s.opened[sum] = struct{}{}
}

func (s *bundleStore) Stamp(sum digest.SHA256) service.CopyStamp {
	var stat unix.Stat_t
	if unix.Stat(s.path(sum), &stat) != nil {
		return service.CopyStamp{}
	}
	return service.CopyStamp{Inode: stat.Ino, Size: stat.Size, ChangedAt: stat.Ctim.Nano()}
}

// Check repairs what it can. Where the database has the bundle too, either whole copy replaces the other.
func (s *bundleStore) Check(ctx context.Context, bundle statement.Artifact, reported bool) (stamp service.CopyStamp, damage string, err error) {
	stamp = s.Stamp(bundle.SHA256)
	damage, err = s.checkFile(ctx, bundle)
	switch {
	case err != nil || !s.db.Shared():
		return stamp, damage, err
	case damage == "" && reported:
		return stamp, "", s.shareAgain(ctx, bundle.SHA256)
	case damage == "":
		return stamp, "", nil
	}
	_ = os.Remove(s.path(bundle.SHA256)) // It may be missing. Downloads now wait for the fetch.
	if err = s.fetch(ctx, bundle.SHA256); reason.Is(err, reason.BadRequest) {
		return service.CopyStamp{}, "the copy in the server's database is missing or has changed", nil
	}
	return s.Stamp(bundle.SHA256), "", err
}

func (s *bundleStore) shareAgain(ctx context.Context, sum digest.SHA256) error {
	file, err := os.Open(s.path(sum))
	if err != nil {
		return err
	}
	defer file.Close()
	return s.db.PutContent(ctx, sum, file)
}

// checkFile fails only for what is not the file's fault, such as a lack of descriptors.
func (s *bundleStore) checkFile(ctx context.Context, bundle statement.Artifact) (damage string, err error) {
	file, damage, err := s.openWhole(bundle)
	if file == nil {
		return damage, err
	}
	defer file.Close()
	// Closing it ends a long reading.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return unreadable(err), nil
	case digest.Sum(hash) != bundle.SHA256:
		return "the server's copy has changed, and no longer has its SHA-256", nil
	}
	return "", nil
}

// openWhole opens a bundle's file, or says what shows without reading it.
func (s *bundleStore) openWhole(bundle statement.Artifact) (file *os.File, damage string, err error) {
	file, err = os.Open(s.path(bundle.SHA256))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "the server's copy is missing", nil
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EIO):
		return nil, unreadable(err), nil
	case err != nil:
		return nil, "", err
	}
	info, err := file.Stat()
	if err == nil && info.Size() == bundle.Size {
		return file, "", nil
	}
	if _ = file.Close(); err != nil {
		return nil, "", err
	}
	return nil, fmt.Sprintf("the server's copy has %d bytes, not %d", info.Size(), bundle.Size), nil
}

// unreadable leaves out the path, since devices are told too.
func unreadable(err error) string {
	if failed, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		err = failed.Err
	}
	return "the server's copy cannot be read: " + err.Error()
}
