package doctor_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/device/doctor"
	"pawl/internal/rauc"
	"pawl/test/rig/rigtest"
)

func TestKeyring(t *testing.T) {
	year := func(y int) time.Time { return time.Date(y, time.March, 1, 0, 0, 0, 0, time.UTC) }
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	named := func(name string) *x509.Certificate {
		return &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte(name)}
	}
	encode := func(kind string, der []byte, err error) string {
		rigtest.Must(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	certificate := func(name, issuer string, from, until int) string {
		template := named(name)
		template.NotBefore, template.NotAfter = year(from), year(until)
		der, err := x509.CreateCertificate(rand.Reader, template, named(issuer), key.Public(), key)
		return encode("CERTIFICATE", der, err)
	}
	der, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: year(2020), NextUpdate: year(2021)}, named("root"), key)
	oldList := encode("X509 CRL", der, err)
	valid, old, early := certificate("root", "root", 2020, 2040), certificate("root", "root", 2010, 2020), certificate("root", "root", 2035, 2040)

	const file = "path=keys/9d66eef0.0\n"
	for name, c := range map[string]struct{ settings, content, want string }{
		"valid":                   {file, valid, "ok: RAUC's keyring"},
		"expired":                 {file, old, "fail: has expired"},
		"expired, in a directory": {"directory=keys\n", old, "fail: has expired"},
		"renewed":                 {file, old + valid, "ok: until 2040-03-01"},
		"one of two has expired":  {file, valid + certificate("other", "other", 2010, 2020), "warn: CN=other"},
		"only the root expired":   {file, old + certificate("signer", "root", 2010, 2040), "fail: has expired"},
		"a partial chain":         {file + "allow-partial-chain=true\n", certificate("signer", "root", 2010, 2040), "ok: until 2040"},
		"about to expire":         {file, certificate("root", "root", 2020, 2030), "warn: expires on 2030-03-01"},
		"not valid yet":           {file, early, "fail: not valid yet"},
		"by the signing time":     {file + "use-bundle-signing-time=true\n", early, "ok: until 2040"},
		"an old list":             {file + "check-crl=true\n", valid + oldList, "fail: revocation list"},
		"a list that is not used": {file, valid + oldList, "ok: until 2040"},
		"missing":                 {"path=none.pem\n", valid, "fail: none.pem"},
		"empty":                   {file, "", "fail: no root certificate"},
		"of an unknown kind":      {file, old + encode("CERTIFICATE", []byte{0x30, 0}, nil), "warn: cannot read"},
	} {
		dir := t.TempDir()
		rigtest.Must(t, os.Mkdir(filepath.Join(dir, "keys"), 0o755))
		rigtest.Must(t, os.WriteFile(filepath.Join(dir, "keys/9d66eef0.0"), []byte(c.content), 0o644))
		rigtest.Must(t, os.WriteFile(filepath.Join(dir, "system.conf"), []byte("[keyring]\n"+c.settings), 0o644))
		found := doctor.CheckKeyring(doctor.ResultOf(rauc.ReadKeyring(filepath.Join(dir, "system.conf"))), year(2030).AddDate(0, -1, 0))
		if grade, text, _ := strings.Cut(c.want, ": "); len(found) != 1 || string(found[0].Grade) != grade || !strings.Contains(found[0].Text, text) {
			t.Errorf("%s: got %+v, want %s", name, found, c.want)
		}
	}
}
