package bundlefile

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	_ "crypto/sha1" // RAUC takes it.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"errors"
)

const (
	oidRSA     = "1.2.840.113549.1.1.1"
	oidRSAPSS  = "1.2.840.113549.1.1.10"
	oidEd25519 = "1.3.101.112"
)

var digestAlgorithms = map[string]crypto.Hash{
	"1.3.14.3.2.26":          crypto.SHA1,
	"2.16.840.1.101.3.4.2.1": crypto.SHA256,
	"2.16.840.1.101.3.4.2.2": crypto.SHA384,
	"2.16.840.1.101.3.4.2.3": crypto.SHA512,
	"2.16.840.1.101.3.4.2.4": crypto.SHA224,
}

// These are the algorithms that name their digest.
var (
	rsaHashes = map[string]crypto.Hash{
		"1.2.840.113549.1.1.5": crypto.SHA1, "1.2.840.113549.1.1.14": crypto.SHA224,
		"1.2.840.113549.1.1.11": crypto.SHA256, "1.2.840.113549.1.1.12": crypto.SHA384, "1.2.840.113549.1.1.13": crypto.SHA512,
	}
	ecdsaHashes = map[string]crypto.Hash{
		"1.2.840.10045.4.1": crypto.SHA1, "1.2.840.10045.4.3.1": crypto.SHA224,
		"1.2.840.10045.4.3.2": crypto.SHA256, "1.2.840.10045.4.3.3": crypto.SHA384, "1.2.840.10045.4.3.4": crypto.SHA512,
	}
)

var errMismatch = errors.New("the signature does not match")

func digestOf(hash crypto.Hash, content []byte) []byte {
	sum := hash.New()
	sum.Write(content)
	return sum.Sum(nil)
}

// verifyDigest returns nil, errMismatch or an UncheckedError.
func verifyDigest(key crypto.PublicKey, algorithm element, hash crypto.Hash, sum, signature []byte) error {
	id := algorithm.child(0).oid()
	if !isAlgorithm(algorithm) {
		return errMismatch
	}
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		if !ecdsa.VerifyASN1(key, sum, signature) {
			return errMismatch
		}
		return nil
	case *rsa.PublicKey:
		var err error
		switch {
		case id == oidRSAPSS:
			err = rsa.VerifyPSS(key, hash, sum, signature, nil)
		case id == oidRSA || rsaHashes[id] != 0:
			err = rsa.VerifyPKCS1v15(key, hash, sum, signature)
		default:
			return errMismatch
		}
		if errors.Is(err, rsa.ErrVerification) {
			return errMismatch
		} else if err != nil {
			return unchecked("the server cannot use an RSA key of %d bits", key.N.BitLen())
		}
		return nil
	}
	return unchecked("it is signed with the algorithm %s, by a kind of key that the server does not know", id)
}

// verifyIssued checks a certificate or a CRL, which both are what is signed, the algorithm, and the signature in bits.
func verifyIssued(encoded []byte, key crypto.PublicKey) error {
	top, err := new(berParser).parse(encoded, 0)
	signed, algorithm, bits := top.child(0).whole, top.child(1), top.child(2).content
	if err != nil || len(top.children) != 3 || len(bits) == 0 || bits[0] != 0 {
		return errMismatch
	}
	id := algorithm.child(0).oid()
	if key, isEd25519 := key.(ed25519.PublicKey); isEd25519 {
		if id != oidEd25519 || !ed25519.Verify(key, signed, bits[1:]) {
			return errMismatch
		}
		return nil
	}
	hash := max(rsaHashes[id], ecdsaHashes[id])
	if id == oidRSAPSS {
		hash = digestAlgorithms[algorithm.child(1).find(tagFirstOption).child(0).child(0).oid()]
	}
	if hash == 0 {
		return unchecked("a certificate or CRL of its chain is signed with the algorithm %s, which the server does not know", id)
	}
	return verifyDigest(key, algorithm, hash, digestOf(hash, signed), bits[1:])
}
