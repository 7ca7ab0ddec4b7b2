//go:build bench

package data_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"pawl/test/fleettest"
)

// certificates are of RSA with 2,048 bits, and each end sends its own with that of its issuer. All clients get the same.
type certificates struct {
	// These are files. The last two also hold their keys.
	root, server, device string
	// chainBytes is what the server sends of them.
	chainBytes int
}

var keys = sync.OnceValues(func() (made [4]*rsa.PrivateKey, err error) {
	for i := 0; i < len(made) && err == nil; i++ {
		made[i], err = rsa.GenerateKey(rand.Reader, 2048)
	}
	return made, err
})

func newCertificates(t *testing.T) certificates {
	const root, issuer, server, device = 0, 1, 2, 3
	key, dir := fleettest.Get(keys())(t), t.TempDir()
	var (
		made [4]*x509.Certificate
		text [4]string
	)
	for i, name := range []string{"root", "issuer", "fleet", deviceID} {
		made[i] = &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
			NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(90 * day), IsCA: i <= issuer, BasicConstraintsValid: true,
		}
		parent := min(max(i-1, root), issuer)
		der := fleettest.Get(x509.CreateCertificate(rand.Reader, made[i], made[parent], key[i].Public(), key[parent]))(t)
		made[i], text[i] = fleettest.Get(x509.ParseCertificate(der))(t), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	withKey := func(i int) string {
		return text[i] + text[issuer] + string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key[i])}))
	}
	return certificates{
		root: write(t, filepath.Join(dir, "root.pem"), text[root]), server: write(t, filepath.Join(dir, "server.pem"), withKey(server)),
		device: write(t, filepath.Join(dir, "device.pem"), withKey(device)), chainBytes: len(made[server].Raw) + len(made[issuer].Raw),
	}
}
