package bundlefile

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"
)

// crl is read here because crypto/x509 refuses version 1, which openssl ca writes by default.
type crl struct {
	Raw  asn1.RawContent
	List struct {
		Version    int `asn1:"optional"`
		Algorithm  pkix.AlgorithmIdentifier
		Issuer     asn1.RawValue
		ThisUpdate time.Time
		NextUpdate time.Time `asn1:"optional"`
		Revoked    []struct {
			Serial     *big.Int
			At         time.Time
			Extensions []pkix.Extension `asn1:"optional"`
		} `asn1:"optional"`
		Extensions []pkix.Extension `asn1:"tag:0,optional,explicit"`
	}
	Algorithm pkix.AlgorithmIdentifier
	Signature asn1.BitString
}

func parseCRL(encoded []byte) (list crl, err error) {
	if _, err := asn1.Unmarshal(encoded, &list); err != nil {
		return list, errors.New("it is not a valid CRL")
	}
	return list, nil
}

func (c crl) isCurrent(now time.Time) bool {
	return !now.Before(c.List.ThisUpdate) && (c.List.NextUpdate.IsZero() || now.Before(c.List.NextUpdate))
}

// checkRevocation goes by the issuer's newest CRL that is current. As in RAUC, each certificate of a chain needs one.
func checkRevocation(c, issuer *x509.Certificate, lists []crl, now time.Time) error {
	name := describeName(element{whole: c.RawIssuer})
	lists = slices.DeleteFunc(slices.Clone(lists), func(list crl) bool {
		return !sameName(list.List.Issuer.FullBytes, c.RawIssuer) || verifyIssued(list.Raw, issuer.PublicKey) != nil
	})
	if len(lists) == 0 || !mayBeUsedFor(issuer, x509.KeyUsageCRLSign) {
		return fmt.Errorf("needs a CRL that %s has signed, and the keyring has none", name)
	}
	if lists = slices.DeleteFunc(lists, func(list crl) bool { return !list.isCurrent(now) }); len(lists) == 0 {
		return fmt.Errorf("needs a CRL of %s, and the keyring's has expired or is not valid yet", name)
	}
	newest := slices.MaxFunc(lists, func(a, b crl) int { return a.List.ThisUpdate.Compare(b.List.ThisUpdate) })
	for _, entry := range newest.List.Revoked {
		if entry.Serial.Cmp(c.SerialNumber) == 0 {
			return fmt.Errorf("was revoked at %s", entry.At.Format(time.RFC3339))
		}
	}
	if slices.ContainsFunc(newest.List.Extensions, func(e pkix.Extension) bool { return e.Critical }) {
		return unchecked("has a CRL that is partial, indirect or a delta, which the server does not apply")
	}
	return nil
}
