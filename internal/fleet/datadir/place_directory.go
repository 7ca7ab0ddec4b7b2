package datadir

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"pawl/internal/fleet/service"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

const bundleDir = "bundles"

// directory is a place with a file for each bundle.
type directory struct{ dir, name string }

func serverFiles(data string) directory {
	return directory{filepath.Join(data, bundleDir), "the server's copy"}
}

func backupFiles(backup string) directory {
	return directory{filepath.Join(backup, bundleDir), "the backup's copy"}
}

func makeBundleDir(data string) error { return durable.OS{}.MkdirAll(filepath.Join(data, bundleDir)) }

func (d directory) copyName() string { return d.name }

func (d directory) path(sum digest.SHA256) string { return filepath.Join(d.dir, fileName(sum)) }

func (d directory) stamp(_ context.Context, sum digest.SHA256) (service.CopyStamp, error) {
	var stat unix.Stat_t
	if err := unix.Stat(d.path(sum), &stat); err != nil {
		return service.CopyStamp{}, &fs.PathError{Op: "stat", Path: d.path(sum), Err: err}
	}
	return service.CopyStamp{Inode: stat.Ino, Size: stat.Size, ChangedAt: stat.Ctim.Nano()}, nil
}

func (d directory) open(_ context.Context, bundle statement.Artifact) (io.ReadSeekCloser, error) {
	file, err := os.Open(d.path(bundle.SHA256))
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (d directory) put(_ context.Context, bundle statement.Artifact, content io.Reader) error {
	return writeWhole(d.path(bundle.SHA256), content)
}

func (d directory) remove(_ context.Context, sum digest.SHA256) error {
	return removeIfThere(d.path(sum))
}

func (d directory) list(context.Context) ([]digest.SHA256, error) { return d.sumsWith(bundleSuffix) }

func (d directory) sumsWith(suffix string) ([]digest.SHA256, error) {
	names, err := fs.Glob(os.DirFS(d.dir), "*"+suffix)
	return sumsOf(names, suffix), err
}

// writeWhole makes a file appear whole and durable, or not at all.
func writeWhole(path string, content io.Reader) error {
	file, err := newPartialFile(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer file.discard()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.keepAs(path)
}

func (p partial) keepAs(path string) error {
	if err := p.Sync(); err != nil {
		return err
	}
	return cmp.Or(os.Rename(p.Name(), path), durable.OS{}.SyncDir(filepath.Dir(path)))
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
