package bundlefile

import (
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
)

const (
	oidKeyUsage         = "2.5.29.15"
	oidExtendedKeyUsage = "2.5.29.37"
	oidNetscapeType     = "2.16.840.1.113730.1.1"
)

// purpose is a value of RAUC's check-purpose.
type purpose string

const (
	// smimeSigning is the default, since a signature is CMS.
	smimeSigning purpose = "smimesign"
	codeSigning  purpose = "codesign"
	anyPurpose   purpose = "any"
)

func parsePurpose(setting string) (purpose, error) {
	switch known := purpose(setting); known {
	case smimeSigning, codeSigning, anyPurpose:
		return known, nil
	case "codesign-rauc":
		return codeSigning, nil
	}
	return "", fmt.Errorf("check-purpose is %q, and the server knows only codesign, smimesign and any", setting)
}

func (p purpose) check(c *x509.Certificate, isAuthority bool) error {
	usage, usageName, keyUsages := x509.ExtKeyUsageEmailProtection, "emailProtection", x509.KeyUsageDigitalSignature|x509.KeyUsageContentCommitment
	setting := "RAUC needs unless check-purpose says otherwise"
	if p == codeSigning {
		usage, usageName, keyUsages, setting = x509.ExtKeyUsageCodeSigning, "codeSigning", x509.KeyUsageDigitalSignature, "check-purpose=codesign needs"
	}
	mustList := extension(c, oidExtendedKeyUsage) != nil || (p == codeSigning && !isAuthority)
	switch {
	case p == anyPurpose:
	case mustList && !slices.Contains(c.ExtKeyUsage, usage):
		return fmt.Errorf("lacks the extended key usage %s, which %s", usageName, setting)
	case isAuthority:
	case !mayBeUsedFor(c, keyUsages):
		return errors.New("lacks the key usage digitalSignature")
	case p == smimeSigning && !netscapeAllowsMail(c):
		return errors.New("has an nsCertType with neither email nor client")
	}
	return nil
}

// mayBeUsedFor reports whether the certificate has one of the key usages, or does not limit them.
func mayBeUsedFor(c *x509.Certificate, usages x509.KeyUsage) bool {
	return extension(c, oidKeyUsage) == nil || c.KeyUsage&usages != 0
}

func netscapeAllowsMail(c *x509.Certificate) bool {
	const client, email = 0, 2
	var bits asn1.BitString
	encoded := extension(c, oidNetscapeType)
	_, _ = asn1.Unmarshal(encoded, &bits) // One that cannot be read allows nothing.
	return encoded == nil || bits.At(client)+bits.At(email) > 0
}
