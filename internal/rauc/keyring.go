package rauc

import (
	"cmp"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"pawl/internal/platform/smallfile"
	"pawl/internal/rauc/keyfile"
)

// Keyring is what RAUC verifies bundles with.
type Keyring struct {
	// Location is its file or directory. It is empty if system.conf names neither.
	Location     string
	Certificates []Validity
	// Unreadable counts certificates of a kind that OpenSSL may know and Go does not.
	Unreadable int
	// RevocationLists are there only if RAUC checks them.
	RevocationLists []Validity
	// UsesSigningTime is use-bundle-signing-time, with which the device's clock does not matter.
	UsesSigningTime bool
}

// Validity is the time for which a certificate or a revocation list holds.
type Validity struct {
	// Name is a certificate's subject, or a list's issuer.
	Name        string
	From, Until time.Time
	// Anchor is whether a chain of trust may end at it.
	Anchor bool
}

// ReadKeyring reads the keyring that a system.conf names.
func ReadKeyring(systemConf string) (Keyring, error) {
	content, err := smallfile.Read(systemConf, smallfile.Document)
	if err != nil {
		return Keyring{}, err
	}
	file, err := keyfile.Parse(systemConf, content)
	if err != nil {
		return Keyring{}, err
	}
	group := file.Group("keyring")
	resolve := func(key string) string {
		if value := group.String(key); value != "" && !filepath.IsAbs(value) {
			return filepath.Join(filepath.Dir(systemConf), value)
		}
		return group.String(key)
	}
	path, directory := resolve("path"), resolve("directory")
	signingTime, timeErr := group.Bool("use-bundle-signing-time", false)
	checkLists, listErr := group.Bool("check-crl", false)
	partialChain, chainErr := group.Bool("allow-partial-chain", false)
	keyring := Keyring{Location: cmp.Or(path, directory), UsesSigningTime: signingTime}
	if err := cmp.Or(timeErr, listErr, chainErr); err != nil {
		return keyring, fmt.Errorf("%s: %w", systemConf, err)
	}
	files, err := hashedFiles(directory)
	if path != "" {
		files = append(files, path)
	}
	for _, name := range files {
		content, readErr := smallfile.Read(name, smallfile.Document)
		err = cmp.Or(err, readErr)
		keyring.add(content, checkLists, partialChain)
	}
	return keyring, err
}

// hashedFiles lists what OpenSSL looks up in a directory: names such as 9d66eef0.0 and 9d66eef0.r0.
func hashedFiles(directory string) (files []string, err error) {
	if directory == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if hashed, _ := filepath.Match("????????.[r0-9]*", entry.Name()); hashed { // The pattern is well formed.
			files = append(files, filepath.Join(directory, entry.Name()))
		}
	}
	return files, err
}

func (k *Keyring) add(content []byte, checkLists, partialChain bool) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "CERTIFICATE", "TRUSTED CERTIFICATE":
			var first asn1.RawValue // OpenSSL's trust settings may follow it.
			_, _ = asn1.Unmarshal(block.Bytes, &first)
			certificate, err := x509.ParseCertificate(first.FullBytes)
			if err != nil {
				k.Unreadable++
				continue
			}
			selfSigned := string(certificate.RawSubject) == string(certificate.RawIssuer)
			k.Certificates = append(k.Certificates, Validity{certificate.Subject.String(), certificate.NotBefore, certificate.NotAfter, selfSigned || partialChain || block.Type != "CERTIFICATE"})
		case "X509 CRL":
			if list, err := x509.ParseRevocationList(block.Bytes); err == nil && checkLists && !list.NextUpdate.IsZero() {
				k.RevocationLists = append(k.RevocationLists, Validity{Name: list.Issuer.String(), From: list.ThisUpdate, Until: list.NextUpdate})
			}
		}
	}
}
