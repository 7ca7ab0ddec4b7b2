// Package smallfile reads the files that Pawl takes into memory whole. It stops
// just past a limit, so that an image or a device named by mistake is refused at once.
package smallfile

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
)

// Limit is the most bytes that a kind of file may have.
type Limit int

const (
	// Value is for a file with one value, such as an id or a token.
	Value Limit = 64 << 10
	// Document is for settings, plans, manifests, keys and certificates.
	Document Limit = 1 << 20
)

// Read is os.ReadFile with a limit.
func Read(path string, limit Limit) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return readAndClose(file, path, limit)
}

// ReadFS is fs.ReadFile with a limit.
func ReadFS(files fs.FS, name string, limit Limit) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	return readAndClose(file, name, limit)
}

// readAndClose does not ask for the size, which files in /proc, pipes and devices do not tell.
func readAndClose(file io.ReadCloser, name string, limit Limit) ([]byte, error) {
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > int(limit) {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fmt.Errorf("it is larger than the limit of %s", humanize.IBytesN(uint64(limit), 1))}
	}
	return content, err
}
