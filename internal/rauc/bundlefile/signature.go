package bundlefile

import (
	"bytes"
	"crypto"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// The identifiers of RFC 5652 and RFC 5280.
const (
	oidSignedData    = "1.2.840.113549.1.7.2"
	oidEnvelopedData = "1.2.840.113549.1.7.3"
	oidMessageDigest = "1.2.840.113549.1.9.4"
	oidSubjectKeyID  = "2.5.29.14"
)

const (
	maxSigners   = 16
	maxNameBytes = 256
)

// signature is a bundle's CMS. Certificates are read only as far as their names,
// since crypto/x509 refuses keys that RAUC signs with, such as those on Brainpool curves.
type signature struct {
	encrypted bool
	// content is nil if the signature is detached.
	content []byte
	signers []string
	// digest is the content's, by hash. That is zero if no signer states a digest of a known kind.
	digest []byte
	hash   crypto.Hash
}

func parseSignature(encoded []byte) (s signature, err error) {
	top, err := new(berParser).parse(encoded, 0)
	if err != nil {
		return s, err
	}
	switch top.child(0).oid() {
	case oidEnvelopedData:
		return signature{encrypted: true}, nil
	case oidSignedData:
	default:
		return s, errEncoding
	}
	signed := top.child(1).child(0)
	if content := signed.child(2).child(1).child(0); content.tag&^tagConstructed == tagOctets {
		s.content = content.octets()
	}
	signers := signed.child(len(signed.children) - 1).children
	switch {
	case len(signers) == 0:
		return s, errors.New("nobody has signed it")
	case len(signers) > maxSigners:
		return s, fmt.Errorf("it has over %d signers", maxSigners)
	}
	for _, signer := range signers {
		s.signers = append(s.signers, describeSigner(signer.child(1), signed.find(tagFirstOption).children))
		for _, attribute := range signer.find(tagFirstOption).children {
			if s.hash == 0 && attribute.child(0).oid() == oidMessageDigest {
				s.digest, s.hash = attribute.child(1).child(0).content, digestAlgorithms[signer.child(2).child(0).oid()]
			}
		}
	}
	slices.Sort(s.signers)
	return s, nil
}

// covers reports whether nothing shows that other content was signed.
func (s signature) covers(content io.Reader) bool {
	if s.hash == 0 {
		return true
	}
	sum := s.hash.New()
	_, err := io.CopyBuffer(sum, content, make([]byte, 256<<10))
	return err == nil && bytes.Equal(sum.Sum(nil), s.digest)
}

// describeSigner takes the issuer and serial number, or the key's id, by which a signer names its certificate.
func describeSigner(id element, certificates []element) string {
	if certificate, found := findCertificate(id, certificates); found {
		return fmt.Sprintf("%s (SHA-256 %s)", describeName(fieldsOf(certificate).child(4)), digest.Of(certificate.whole))
	}
	if id.tag == tagContext {
		return fmt.Sprintf("the key with the id %.32x", id.content)
	}
	return fmt.Sprintf("certificate %.32x of %s", id.child(1).content, describeName(id.child(0)))
}

func findCertificate(id element, certificates []element) (element, bool) {
	issuer, serial := id.child(0), id.child(1)
	for _, certificate := range certificates {
		fields := fieldsOf(certificate)
		bySerial := id.tag == tagSequence && bytes.Equal(fields.child(0).whole, serial.whole) && bytes.Equal(fields.child(2).whole, issuer.whole)
		byKey := id.tag == tagContext && bytes.Equal(keyID(fields), id.content)
		if bySerial || byKey {
			return certificate, true
		}
	}
	return element{}, false
}

// fieldsOf are a certificate's, from its serial number on.
func fieldsOf(certificate element) element {
	fields := certificate.child(0)
	if hasVersion := fields.child(0).tag == tagFirstOption; hasVersion {
		fields.children = fields.children[1:]
	}
	return fields
}

func keyID(fields element) (id []byte) {
	const tagExtensions = tagFirstOption | 3
	for _, extension := range fields.find(tagExtensions).child(0).children {
		if extension.child(0).oid() == oidSubjectKeyID {
			_, _ = asn1.Unmarshal(extension.find(tagOctets).content, &id) // A bad one matches no signer.
		}
	}
	return id
}

func describeName(encoded element) string {
	var name pkix.RDNSequence
	if len(encoded.whole) > 16*maxNameBytes {
		return "a very long name"
	}
	if _, err := asn1.Unmarshal(encoded.whole, &name); err != nil {
		return "an unreadable name"
	}
	return visible.Line(reason.Clip(name.String(), maxNameBytes))
}
