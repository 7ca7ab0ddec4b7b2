// Package authority makes and reads the private side of a domain: its keys and
// the directory that holds them. No device links it.
package authority

import (
	"crypto"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/durable"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// The files of an authority's directory.
const (
	TrustFile      = "trust.json"
	RootKeyFile    = "root.pem"
	SigningKeyFile = "signing.pem"
)

// Authority is a domain with one key of each kind.
type Authority struct {
	Trust statement.Trust
	// Root is nil if only its public half is known.
	Root, Signing crypto.Signer
}

// EpochFrom draws a label that no device can have seen, from a source that does not fail.
func EpochFrom(random io.Reader) statement.Epoch {
	var label [8]byte
	_, _ = io.ReadFull(random, label[:])
	return statement.Epoch(hex.EncodeToString(label[:]))
}

// New starts a new epoch of the named authority with these keys.
func New(name string, root, signing crypto.Signer) Authority {
	made := NewUnder(name, Public(root), signing)
	made.Root = root
	return made
}

// NewUnder is New for a root key that is kept elsewhere.
func NewUnder(name string, root statement.Key, signing crypto.Signer) Authority {
	return Authority{Signing: signing, Trust: statement.Trust{
		Domain:      statement.Domain{Authority: name, Epoch: EpochFrom(rand.Reader)},
		RootKeys:    []statement.Key{root},
		SigningKeys: []statement.Key{Public(signing)},
	}}
}

// EncodeTrust writes a trust file, or says why a device would refuse it.
func EncodeTrust(trust statement.Trust) ([]byte, error) {
	content, err := json.Marshal(trust, jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	_, err = statement.ParseTrust(TrustFile, content)
	return append(content, '\n'), err
}

// ReadTrust reads a trust file.
func ReadTrust(path string) (statement.Trust, error) {
	content, err := smallfile.Read(path, smallfile.Document)
	if err != nil {
		return statement.Trust{}, reason.BadTrust.Because("read the trust file: %v", err)
	}
	return statement.ParseTrust(path, content)
}

// Save writes the trust file and the private keys into dir, and replaces nothing.
func (a Authority) Save(dir string) error {
	trust, trustErr := EncodeTrust(a.Trust)
	signing, signingErr := EncodeKey(a.Signing)
	if err := errors.Join(trustErr, signingErr); err != nil {
		return err
	}
	for _, name := range []string{TrustFile, RootKeyFile, SigningKeyFile} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return reason.StateExists.Because("%s exists, and a lost key cannot be made again", filepath.Join(dir, name)).
				Then("choose an empty directory")
		}
	}
	if err := (durable.OS{}).MkdirAll(dir); err != nil {
		return err
	}
	if a.Root != nil {
		root, err := EncodeKey(a.Root)
		if err == nil {
			err = WriteNew(filepath.Join(dir, RootKeyFile), root, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(
		WriteNew(filepath.Join(dir, SigningKeyFile), signing, 0o600),
		WriteNew(filepath.Join(dir, TrustFile), trust, 0o644),
	)
}

// WriteNew makes a file that must not exist yet, durably: devices may come to
// trust a key the moment this returns.
func WriteNew(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close(), durable.OS{}.SyncDir(filepath.Dir(path)))
}
