package bundlefile

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file follows OpenSSL, which RAUC uses. crypto/x509 decides otherwise: it trusts any
// certificate of a keyring, refuses SHA-1 and version 1 roots, and knows neither CRLs nor RAUC's purposes.

const oidNameConstraints = "2.5.29.30"

// mayBeCritical are the extensions that OpenSSL understands.
var mayBeCritical = []string{
	oidKeyUsage, oidExtendedKeyUsage, oidNetscapeType, oidNameConstraints,
	"2.5.29.17", "2.5.29.19", "2.5.29.31", "2.5.29.32", "2.5.29.33", "2.5.29.36", "2.5.29.54", "1.3.6.1.5.5.7.48.1.5",
}

// trusts checks the chain from a signer to the keyring.
func (k *Keyring) trusts(signer *x509.Certificate, signed *signedData, now time.Time) error {
	chain, err := k.chainOf(signer, signed.certificates, now)
	if err != nil {
		return cmp.Or(signed.unreadable, err)
	}
	for i, certificate := range chain {
		isTop := i == len(chain)-1
		issuer := chain[min(i+1, len(chain)-1)]
		err := cmp.Or(checkTime(certificate, now), checkExtensions(certificate), k.purpose.check(certificate, i > 0))
		if err == nil && i > 0 {
			err = checkAuthority(certificate, chain[1:i], isTop)
		}
		if err == nil && !isTop {
			if err = verifyIssued(certificate.Raw, issuer.PublicKey); errors.Is(err, errMismatch) {
				err = fmt.Errorf("was not issued with the key of %s", subjectOf(issuer))
			}
		}
		if err == nil && k.checkCRL {
			err = checkRevocation(certificate, issuer, slices.Concat(k.crls, signed.crls), now)
		}
		if err != nil {
			return fmt.Errorf("the certificate %s %w", subjectOf(certificate), err)
		}
	}
	if i := slices.IndexFunc(chain[1:], func(c *x509.Certificate) bool { return extension(c, oidNameConstraints) != nil }); i >= 0 {
		return unchecked("the certificate %s has name constraints, which the server does not apply", subjectOf(chain[i+1]))
	}
	return nil
}

// chainOf looks for each issuer in the keyring first, and never leaves the keyring again.
func (k *Keyring) chainOf(signer *x509.Certificate, brought []*x509.Certificate, now time.Time) ([]*x509.Certificate, error) {
	chain := []*x509.Certificate{signer}
	for len(chain) <= maxCertificates {
		last := chain[len(chain)-1]
		isTrusted, isRoot := slices.ContainsFunc(k.certificates, last.Equal), isIssuerOf(last, last)
		if isTrusted && (isRoot || k.partialChain) {
			return chain, nil
		}
		if isRoot {
			return nil, fmt.Errorf("its signer's chain ends at %s, which is not in the keyring", subjectOf(last))
		}
		issuer := findIssuer(last, k.certificates, chain, now)
		if inKeyring := isTrusted && len(chain) > 1; issuer == nil && !inKeyring {
			issuer = findIssuer(last, brought, chain, now)
		}
		switch {
		case issuer == nil && isTrusted:
			return nil, fmt.Errorf("the keyring has %s but not its issuer, and allow-partial-chain is not set", subjectOf(last))
		case issuer == nil:
			return nil, fmt.Errorf("%s was issued by %s, which is neither in the keyring nor in the bundle", subjectOf(last), describeName(element{whole: last.RawIssuer}))
		}
		chain = append(chain, issuer)
	}
	return nil, errors.New("its signer's chain is too long")
}

// findIssuer prefers one that is valid now, as after a renewal.
func findIssuer(of *x509.Certificate, among, used []*x509.Certificate, now time.Time) (found *x509.Certificate) {
	for _, candidate := range among {
		if !isIssuerOf(candidate, of) || slices.ContainsFunc(used, candidate.Equal) {
			continue
		}
		if found = candidate; checkTime(candidate, now) == nil {
			break
		}
	}
	return found
}

func isIssuerOf(issuer, of *x509.Certificate) bool {
	namesKeys := len(of.AuthorityKeyId) > 0 && len(issuer.SubjectKeyId) > 0
	return sameName(issuer.RawSubject, of.RawIssuer) && (!namesKeys || bytes.Equal(of.AuthorityKeyId, issuer.SubjectKeyId))
}

// sameName disregards case, spacing and the type of a string.
func sameName(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	folded := func(encoded []byte) string {
		var name pkix.RDNSequence
		_, _ = asn1.Unmarshal(encoded, &name) // One that cannot be read is empty.
		return strings.ToLower(strings.Join(strings.Fields(name.String()), " "))
	}
	first := folded(a)
	return first != "" && first == folded(b)
}

func subjectOf(c *x509.Certificate) string { return describeName(element{whole: c.RawSubject}) }

func checkTime(c *x509.Certificate, now time.Time) error {
	switch {
	case now.Before(c.NotBefore):
		return fmt.Errorf("is not valid before %s", c.NotBefore.Format(time.RFC3339))
	case !now.Before(c.NotAfter):
		return fmt.Errorf("expired at %s", c.NotAfter.Format(time.RFC3339))
	}
	return nil
}

func checkExtensions(c *x509.Certificate) error {
	for _, each := range c.Extensions {
		if each.Critical && !slices.Contains(mayBeCritical, each.Id.String()) {
			return fmt.Errorf("has the critical extension %s, which RAUC does not know", each.Id)
		}
	}
	return nil
}

// checkAuthority takes the authorities between c and the signer. Only the top one may do without basic constraints.
func checkAuthority(c *x509.Certificate, below []*x509.Certificate, isTop bool) error {
	isOldRoot := c.Version == 1 && isIssuerOf(c, c)
	isImplied := !c.BasicConstraintsValid && isTop && (isOldRoot || extension(c, oidKeyUsage) != nil)
	depth := 0
	for _, other := range below {
		if !sameName(other.RawSubject, other.RawIssuer) {
			depth++
		}
	}
	switch isLimited := c.BasicConstraintsValid && c.MaxPathLen >= 0; {
	case !c.IsCA && !isImplied:
		return errors.New("has issued another, and is no certificate authority")
	case !mayBeUsedFor(c, x509.KeyUsageCertSign):
		return errors.New("has issued another, and its key usage lacks keyCertSign")
	case isLimited && depth > c.MaxPathLen:
		return fmt.Errorf("allows %d authorities below it, and the chain has %d", c.MaxPathLen, depth)
	}
	return nil
}

// extension is nil if the certificate lacks it.
func extension(c *x509.Certificate, oid string) []byte {
	for _, each := range c.Extensions {
		if each.Id.String() == oid {
			return each.Value
		}
	}
	return nil
}
