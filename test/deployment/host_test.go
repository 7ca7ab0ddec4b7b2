package deployment_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// host is a name that nginx serves. Its certificate is its own authority, and good for no other name.
type host struct {
	url                      string
	certificate              *x509.Certificate
	certificateFile, keyFile string
}

func newHost(t *testing.T, name, port string) host {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(0, 0, 1)}
	if address := net.ParseIP(name); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{name}
	}
	key := fleettest.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	certificate := fleettest.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	return host{
		url: "https://" + net.JoinHostPort(name, port), certificate: fleettest.Get(x509.ParseCertificate(certificate))(t),
		certificateFile: writePEM(t, "CERTIFICATE", certificate), keyFile: writePEM(t, "PRIVATE KEY", fleettest.Get(x509.MarshalPKCS8PrivateKey(key))(t)),
	}
}

func writePEM(t *testing.T, kind string, content []byte) (path string) {
	path = filepath.Join(t.TempDir(), "file.pem")
	rigtest.Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
	return path
}
