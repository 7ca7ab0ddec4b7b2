package fleet

import (
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"io"
)

// HawkbitHashes are a bundle's digests for hawkBit clients, which check their download against the SHA-1.
type HawkbitHashes struct {
	SHA1 string `json:"sha1,omitempty" doc:"For hawkBit clients, which are given no bundle without it."`
	MD5  string `json:"md5,omitempty"`
}

// HashForHawkbit reads a bundle to its end.
func HashForHawkbit(content io.Reader) (HawkbitHashes, error) {
	long, short := sha1.New(), md5.New()
	_, err := io.Copy(io.MultiWriter(long, short), content)
	return HawkbitHashes{SHA1: hex.EncodeToString(long.Sum(nil)), MD5: hex.EncodeToString(short.Sum(nil))}, err
}

// Adoption is what an operator brings of a device from hawkBit.
type Adoption struct {
	Token      string            `json:"token,omitempty" doc:"Its target token. Leave it out for a device with a gateway token or a certificate."`
	Attributes map[string]string `json:"attributes,omitempty" doc:"They stand until the device sends its own."`
}
