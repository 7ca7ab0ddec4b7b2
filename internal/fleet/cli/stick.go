package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	holdsBundle = "bundle"
	holdsNotes  = "notes"
)

// exported is one file on the stick.
type exported struct {
	Path string `json:"path"`
	// Holds is a statement's typ, holdsBundle or holdsNotes.
	Holds string `json:"holds"`
}

// stick is the directory that an export writes to.
type stick struct {
	op          operatorSession
	dir         string
	withBundles bool

	files []exported
	// names are those of the files that this export has dealt with, and tags those of its devices.
	names, tags map[string]bool
}

// add writes what one device is to hear.
func (s *stick) add(ctx context.Context, id statement.DeviceID, deliveries []protocol.Delivery) error {
	if s.tags == nil {
		s.names, s.tags = map[string]bool{}, map[string]bool{}
	}
	s.tags[protocol.DeviceTag(id)] = true
	for _, delivery := range deliveries {
		if err := s.addDelivery(ctx, delivery); err != nil {
			return err
		}
	}
	return nil
}

// addDelivery writes an intent's bundle and notes first, so that a stick which is
// pulled early never has the intent alone.
func (s *stick) addDelivery(ctx context.Context, delivery protocol.Delivery) error {
	signed, err := statement.Parse([]byte(delivery.Statement))
	if err != nil {
		return err
	}
	said, err := signed.Decode()
	if err != nil {
		return err
	}
	if intent, _ := said.(statement.Intent); intent.Artifact.HasFile() {
		if err := s.addBundle(ctx, intent.Artifact); err != nil {
			return err
		}
		if err := s.addNotes(delivery.Notes, protocol.NotesFile(intent.Artifact.SHA256)); err != nil {
			return err
		}
	}
	path, isNew := s.claim(fleet.StatementFile(delivery))
	if !isNew {
		return nil
	}
	s.files = append(s.files, exported{path, string(signed.Kind)})
	return placeBytes(path, []byte(delivery.Statement+"\n"))
}

// claim reports whether the export has yet to deal with a file.
func (s *stick) claim(name string) (path string, isNew bool) {
	isNew, s.names[name] = !s.names[name], true
	return filepath.Join(s.dir, name), isNew
}

// addNotes leaves no notes of an earlier export, if the bundle has none now.
func (s *stick) addNotes(notes *protocol.Notes, name string) error {
	path, isNew := s.claim(name)
	switch {
	case !isNew:
		return nil
	case notes == nil:
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	content, err := json.Marshal(notes)
	if err != nil {
		return err
	}
	s.files = append(s.files, exported{path, holdsNotes})
	return placeBytes(path, content)
}

func (s *stick) addBundle(ctx context.Context, artifact statement.Artifact) error {
	path, isNew := s.claim(artifact.SHA256.Short() + ".raucb")
	if !isNew || !s.withBundles {
		return nil
	}
	bundle, err := s.op.fleet.Bundle(ctx, string(artifact.SHA256))
	if err != nil {
		return err
	}
	// Its intent is repeated to a device that has had its turn, which must not cost the others their stick.
	if bundle.IsDeleted() {
		s.op.notef("Bundle %s was deleted, and is left out.", bundle.Title())
		return nil
	}
	s.files = append(s.files, exported{path, holdsBundle})
	if present, err := measureBundle(path); err == nil && present.SHA256 == artifact.SHA256 {
		return nil
	}
	content, err := s.op.fleet.OpenBundle(ctx, bundle)
	if err != nil {
		return err
	}
	defer content.Close()
	meter := newMeter(s.op.Stderr, "Copying "+bundle.Title(), artifact.Size)
	defer meter.finish()
	return place(path, io.TeeReader(io.LimitReader(content, artifact.Size+1), meter), artifact.SHA256)
}

// finish stamps the stick, and takes back what earlier exports told its devices. An intent
// that stayed there would start an install which the fleet has since paused.
func (s *stick) finish(ctx context.Context) error {
	stamp, err := s.op.fleet.Stamp(ctx)
	if err != nil {
		return err
	}
	if err := placeBytes(filepath.Join(s.dir, protocol.StampFile), []byte(stamp.Text+"\n")); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if name := entry.Name(); s.tags[protocol.TagOfFile(name)] && !s.names[name] {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, name)))
		}
	}
	return errors.Join(err, durable.OS{}.SyncDir(s.dir))
}

// placeBytes leaves a file alone that has the content already.
func placeBytes(path string, content []byte) error {
	if present, err := smallfile.Read(path, smallfile.Document); err == nil && bytes.Equal(present, content) {
		return nil
	}
	return place(path, bytes.NewReader(content), digest.Of(content))
}

// place makes a file appear whole and synced, or not at all. Until then it has a
// hidden name, which a device's inbox ignores.
func place(path string, content io.Reader, want digest.SHA256) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	partial, err := os.Create(filepath.Join(dir, "."+filepath.Base(path)))
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(partial, sum), content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if got := digest.Sum(sum); got != want {
		return reason.Failure.Because("the content served for %s has SHA-256 %s, not %s", filepath.Base(path), got, want).
			Then("check the bundle's URL, or upload the bundle again")
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	return durable.OS{}.SyncDir(dir)
}
