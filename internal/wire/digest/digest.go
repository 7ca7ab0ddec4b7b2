// Package digest is the one spelling of a content hash: lower-case hex SHA-256.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
)

// SHA256 is a hash as 64 lower-case hex digits.
type SHA256 string

// Of hashes content.
func Of(content []byte) SHA256 {
	sum := sha256.Sum256(content)
	return SHA256(hex.EncodeToString(sum[:]))
}

// Sum finishes a running SHA-256.
func Sum(running hash.Hash) SHA256 {
	return SHA256(hex.EncodeToString(running.Sum(nil)))
}

// Valid reports whether d is spelled as a digest must be.
func (d SHA256) Valid() bool {
	return len(d) == 2*sha256.Size && strings.Trim(string(d), "0123456789abcdef") == ""
}

// Short is a prefix long enough for a person to tell digests apart.
func (d SHA256) Short() string {
	return string(d[:min(len(d), 12)])
}
