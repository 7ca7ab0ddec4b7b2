package bundlefile

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	oidContentType = "1.2.840.113549.1.9.3"
	oidSigningTime = "1.2.840.113549.1.9.5"

	tagSet          = 0x31
	tagSecondOption = tagFirstOption | 1
)

// maxCertificates bounds those that a signature brings, and a chain.
const maxCertificates = 100

// UncheckedError says why it is not known whether devices take a bundle.
type UncheckedError struct{ Why string }

func (u *UncheckedError) Error() string { return u.Why }

func unchecked(format string, args ...any) error {
	return &UncheckedError{fmt.Sprintf(format, args...)}
}

// RefusedError says why devices refuse a bundle.
type RefusedError struct{ Cause error }

func (r *RefusedError) Error() string { return r.Cause.Error() }

// Verify decides as RAUC does whether a bundle may be installed. info is what Read made of the same file, which has
// checked the payload against the manifest. Any error but a RefusedError or an UncheckedError is the disk's.
func (k *Keyring) Verify(file io.ReaderAt, size int64, info Info, now time.Time) error {
	source := &watched{ReaderAt: file}
	err := k.verify(io.NewSectionReader(source, 0, size), info, now)
	switch _, isUnchecked := errors.AsType[*UncheckedError](err); {
	case source.failure != nil:
		return fmt.Errorf("read the bundle: %w", source.failure)
	case err == nil || isUnchecked:
		return err
	}
	return &RefusedError{err}
}

func (k *Keyring) verify(file *io.SectionReader, info Info, now time.Time) error {
	payload, encoded, err := split(file)
	switch {
	case err != nil:
		return err
	case uint64(len(encoded)) > k.maxSignatureBytes:
		return fmt.Errorf("its signature has %d bytes, and max-bundle-signature-size is %d", len(encoded), k.maxSignatureBytes)
	case !slices.Contains(k.formats, info.Format):
		return fmt.Errorf("its format is %s, which bundle-formats does not allow", info.Format)
	case info.Encrypted:
		return unchecked("it is encrypted, and only devices can read its signature")
	}
	signed, err := parseSignedData(encoded, payload)
	if err != nil {
		return err
	}
	if len(signed.signers) != 1 {
		return fmt.Errorf("it has %d signers, and RAUC takes only one", len(signed.signers))
	}
	if err := k.verifySigner(signed, signed.signers[0], now); err != nil {
		return err
	}
	if info.Format == Crypt {
		return errors.New("it is a crypt bundle that has not been through rauc encrypt")
	}
	return signed.unreadable
}

// signedData is a CMS structure, as far as verifying needs it.
type signedData struct {
	content                  *io.SectionReader
	listedDigests            []element
	signers, rawCertificates []element
	// certificates and crls are those that can be read, and unreadable says why another cannot.
	certificates []*x509.Certificate
	crls         []crl
	unreadable   error
}

func parseSignedData(encoded []byte, payload *io.SectionReader) (*signedData, error) {
	top, err := new(berParser).parse(encoded, 0)
	if err != nil {
		return nil, err
	}
	signed := top.child(1).child(0)
	if !isSignedData(top) {
		return nil, errEncoding
	}
	s := &signedData{
		content: payload, listedDigests: signed.child(1).children,
		signers: signed.child(len(signed.children) - 1).children, rawCertificates: signed.find(tagFirstOption).children,
	}
	if inline := signed.child(2).child(1); inline.tag != 0 {
		content := inline.child(0).octets()
		s.content = io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
	}
	if len(s.rawCertificates) > maxCertificates {
		return nil, unchecked("its signature has over %d certificates", maxCertificates)
	}
	for _, raw := range s.rawCertificates {
		if certificate, err := x509.ParseCertificate(raw.whole); err == nil {
			s.certificates = append(s.certificates, certificate)
		} else {
			s.unreadable = unchecked("the server cannot read a certificate in its signature: %v", err)
		}
	}
	for _, raw := range signed.find(tagSecondOption).children {
		if list, err := parseCRL(raw.whole); err == nil {
			s.crls = append(s.crls, list)
		} else {
			s.unreadable = unchecked("the server cannot read a CRL in its signature: %v", err)
		}
	}
	return s, nil
}

func (k *Keyring) verifySigner(s *signedData, signer element, now time.Time) error {
	raw, found := findCertificate(signer.child(1), s.rawCertificates)
	if !found {
		return errors.New("its signature lacks the signer's certificate")
	}
	certificate, err := x509.ParseCertificate(raw.whole)
	if err != nil {
		return k.judgeUnreadable(raw, s)
	}
	if k.signerNames != nil && !slices.Contains(k.signerNames, certificate.Subject.CommonName) {
		return fmt.Errorf("its signer is %s, whom allowed-signer-cns does not list", subjectOf(certificate))
	}
	if k.useSigningTime {
		if _, err := asn1.Unmarshal(attribute(signer, oidSigningTime).whole, &now); err != nil {
			return errors.New("its signature has no signing time, which use-bundle-signing-time needs")
		}
	}
	return refusalFirst(k.trusts(certificate, s, now), s.checkSignature(signer, certificate))
}

// refusalFirst lets a check that fails settle it, even after one that could not be made.
func refusalFirst(results ...error) error {
	for _, err := range results {
		if _, isUnchecked := errors.AsType[*UncheckedError](err); err != nil && !isUnchecked {
			return err
		}
	}
	return cmp.Or(results...)
}

// judgeUnreadable tells a signer of an unknown kind from one that is damaged or a stranger: no key at hand has issued those.
func (k *Keyring) judgeUnreadable(signer element, s *signedData) error {
	mayHaveIssued := func(issuer *x509.Certificate) bool {
		return !errors.Is(verifyIssued(signer.whole, issuer.PublicKey), errMismatch)
	}
	hasOtherUnreadable := len(s.rawCertificates)-len(s.certificates) > 1
	if hasOtherUnreadable || slices.ContainsFunc(slices.Concat(k.certificates, s.certificates), mayHaveIssued) {
		return s.unreadable
	}
	return errors.New("its signer's certificate is damaged, or does not stem from the keyring")
}

func (s *signedData) checkSignature(signer element, certificate *x509.Certificate) error {
	digestID := signer.child(2).child(0).oid()
	hash, known := digestAlgorithms[digestID]
	switch listed := func(e element) bool { return e.child(0).oid() == digestID }; {
	case !slices.ContainsFunc(s.listedDigests, listed):
		return errEncoding
	case !known:
		return unchecked("it is signed with the digest %s, which the server does not know", digestID)
	}
	sum := hash.New()
	if _, err := io.CopyBuffer(sum, s.content, make([]byte, 256<<10)); err != nil {
		return err
	}
	signed, rest := sum.Sum(nil), signer.children[3:]
	if attributes := rest[0]; attributes.tag == tagFirstOption {
		if !bytes.Equal(attribute(signer, oidMessageDigest).content, signed) || attribute(signer, oidContentType).tag == 0 {
			return errors.New("its content is not what was signed")
		}
		signed, rest = digestOf(hash, append([]byte{tagSet}, attributes.whole[1:]...)), rest[1:]
	}
	err := verifyDigest(certificate.PublicKey, rest[0], hash, signed, rest[1].octets())
	if errors.Is(err, errMismatch) {
		return fmt.Errorf("its signature is damaged, or was not made with the key of %s", subjectOf(certificate))
	}
	return err
}

// attribute is the value of a signed attribute, or empty.
func attribute(signer element, oid string) element {
	for _, each := range signer.find(tagFirstOption).children {
		if each.child(0).oid() == oid {
			return each.child(1).child(0)
		}
	}
	return element{}
}
