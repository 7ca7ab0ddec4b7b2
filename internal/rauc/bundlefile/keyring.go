package bundlefile

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/rauc/keyfile"
)

// defaultMaxSignatureBytes is RAUC's.
const defaultMaxSignatureBytes = 64 << 10

// Keyring is what a device's RAUC trusts, with the settings that bear on that.
type Keyring struct {
	certificates []*x509.Certificate
	crls         []crl

	purpose                                purpose
	checkCRL, partialChain, useSigningTime bool
	// signerNames is nil unless only some common names may sign.
	signerNames       []string
	formats           []Format
	maxSignatureBytes uint64
}

// ParseKeyring reads certificates and CRLs in PEM. It has RAUC's default settings, but checks CRLs if there are any.
func ParseKeyring(content []byte) (*Keyring, error) {
	k := &Keyring{purpose: smimeSigning, formats: []Format{Plain, Verity, Crypt}, maxSignatureBytes: defaultMaxSignatureBytes}
	blocks := 0
	for block, rest := pem.Decode(bytes.TrimPrefix(content, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		if err := k.add(block); err != nil {
			return nil, fmt.Errorf("block %d: %w", blocks, err)
		}
	}
	switch {
	case blocks < bytes.Count(content, []byte("-----BEGIN ")):
		return nil, errors.New("one of its PEM blocks is damaged")
	case len(k.certificates) == 0:
		return nil, errors.New("it holds no certificate in PEM form")
	}
	k.checkCRL = len(k.crls) > 0
	return k, nil
}

func (k *Keyring) add(block *pem.Block) error {
	switch block.Type {
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		k.certificates = append(k.certificates, certificate)
		return err
	case "X509 CRL":
		list, err := parseCRL(block.Bytes)
		k.crls = append(k.crls, list)
		return err
	}
	return fmt.Errorf("it is of type %q, and a keyring has only CERTIFICATE and X509 CRL", block.Type)
}

// Configure takes the settings of a device's system.conf.
func (k *Keyring) Configure(name string, content []byte) error {
	conf, err := keyfile.Parse(name, content)
	if err != nil {
		return err
	}
	system, keyring := conf.Group("system"), conf.Group("keyring")
	if !system.Has("compatible") && !keyring.Has("path") && !keyring.Has("directory") {
		return errors.New("it has neither a compatible in [system] nor a path in [keyring]")
	}
	var crlErr, chainErr, timeErr, purposeErr, sizeErr error
	k.checkCRL, crlErr = keyring.Bool("check-crl", false)
	k.partialChain, chainErr = keyring.Bool("allow-partial-chain", false)
	k.useSigningTime, timeErr = keyring.Bool("use-bundle-signing-time", false)
	if keyring.Has("check-purpose") {
		k.purpose, purposeErr = parsePurpose(keyring.String("check-purpose"))
	}
	if keyring.Has("allowed-signer-cns") {
		k.signerNames = append([]string{}, keyring.List("allowed-signer-cns")...)
	}
	if size := system.String("max-bundle-signature-size"); size != "" {
		if k.maxSignatureBytes, err = strconv.ParseUint(strings.TrimSpace(size), 10, 64); err != nil {
			sizeErr = fmt.Errorf("max-bundle-signature-size is %q, and not a number of bytes", size)
		}
	}
	return cmp.Or(crlErr, chainErr, timeErr, purposeErr, sizeErr, k.chooseFormats(system.String("bundle-formats")))
}

// chooseFormats takes a list of formats, or of changes such as "-plain".
func (k *Keyring) chooseFormats(setting string) error {
	for i, word := range strings.Fields(setting) {
		format := Format(strings.TrimLeft(word, "+-"))
		switch {
		case !format.Valid():
			return fmt.Errorf("bundle-formats has %q, which is not plain, verity or crypt", word)
		case word[0] == '-':
			k.formats = slices.DeleteFunc(k.formats, func(other Format) bool { return other == format })
		case word[0] != '+' && i == 0:
			k.formats = []Format{format}
		default:
			k.formats = append(k.formats, format)
		}
	}
	return nil
}

// IgnoresCRLs reports whether it has CRLs that devices do not check.
func (k *Keyring) IgnoresCRLs() bool { return len(k.crls) > 0 && !k.checkCRL }

// String sums it up for a log.
func (k *Keyring) String() string {
	return fmt.Sprintf("certificates=%d crls=%d check-crl=%t check-purpose=%s allow-partial-chain=%t use-bundle-signing-time=%t",
		len(k.certificates), len(k.crls), k.checkCRL, k.purpose, k.partialChain, k.useSigningTime)
}
