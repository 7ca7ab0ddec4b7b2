package datadir

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pawl/internal/platform/durable"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// checksumFile lies beside a backup's database, since SQLite would not notice a changed byte. sha256sum can check it.
const checksumFile = DatabaseFile + ".sha256"

func checksumLine(file string) (string, error) {
	content, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return string(digest.Sum(hash)) + "  " + DatabaseFile + "\n", err
}

// replaceDatabase puts a file in place as a backup's database. Meanwhile the checksums admit the old one and the new.
func replaceDatabase(dir, file string) error {
	line, err := checksumLine(file)
	if err != nil {
		return err
	}
	checksums := filepath.Join(dir, checksumFile)
	if old, err := smallfile.Read(checksums, smallfile.Value); err == nil {
		if err := writeWhole(checksums, strings.NewReader(string(old)+line)); err != nil {
			return err
		}
	}
	if err := cmp.Or(os.Rename(file, filepath.Join(dir, DatabaseFile)), durable.OS{}.SyncDir(dir)); err != nil {
		return err
	}
	return writeWhole(checksums, strings.NewReader(line))
}

// verifyDatabase checks a backup's database, or a copy of it. A backup need have no checksum.
func verifyDatabase(dir, file string) error {
	checksums := filepath.Join(dir, checksumFile)
	admitted, err := smallfile.Read(checksums, smallfile.Value)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	line, lineErr := checksumLine(file)
	if err := cmp.Or(err, lineErr); err != nil || strings.Contains(string(admitted), strings.TrimSpace(line)) {
		return err
	}
	return reason.BadDatabase.Because("the backup's %s is damaged: it has changed since it was written", DatabaseFile).
		Then("use another backup; to use this one all the same, remove %s", checksums)
}

func hasChecksum(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, checksumFile))
	return err == nil
}
