package main

import (
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// user is a number, since Kubernetes cannot tell from a name that it is not root.
	user    = 65532
	dataDir = "/var/lib/pawl-fleet"
	port    = "8470"
)

const certificatesNotice = `ca-certificates.crt has the root certificates of Mozilla's NSS, as golang.org/x/crypto/x509roots publishes them.
They are under the Mozilla Public License 2.0: https://mozilla.org/MPL/2.0/
`

func config(version string) oci.ImageConfig {
	return oci.ImageConfig{
		User: fmt.Sprintf("%d:%d", user, user),
		// Arguments are added to these, so that giving one flag does not drop the others.
		Entrypoint: []string{
			"/usr/bin/pawl-fleet", "serve", "--data", dataDir, "--listen", ":" + port,
			"--admin-token-file", dataDir + "/admin-token",
		},
		// A large query makes SQLite write temporary files, and nothing else is writable.
		Env:          []string{"PATH=/usr/bin", "TMPDIR=" + dataDir},
		WorkingDir:   dataDir,
		Volumes:      map[string]struct{}{dataDir: {}},
		ExposedPorts: map[string]struct{}{port + "/tcp": {}},
		Labels: map[string]string{
			oci.AnnotationTitle: "pawl-fleet", oci.AnnotationDescription: "Pawl's fleet server", oci.AnnotationVersion: version,
		},
	}
}

// rootFiles returns all of the root filesystem, each directory before what it holds.
func rootFiles(programFile, licencesFile string) ([]entry, error) {
	program, programErr := os.ReadFile(programFile)
	bill, billErr := os.ReadFile(programFile + ".cdx.json")
	licences, licencesErr := os.ReadFile(licencesFile)
	return []entry{
		dir("etc"),
		file("etc/group", fmt.Appendf(nil, "root:x:0:\npawl-fleet:x:%d:\n", user)),
		file("etc/passwd", fmt.Appendf(nil, "root:x:0:0::/:/sbin/nologin\npawl-fleet:x:%d:%d::%s:/sbin/nologin\n", user, user, dataDir)),
		dir("etc/ssl"),
		dir("etc/ssl/certs"),
		file("etc/ssl/certs/ca-certificates.crt", certificates()),
		dir("usr"),
		dir("usr/bin"),
		{name: "usr/bin/pawl-fleet", mode: 0o755, content: program},
		dir("usr/share"),
		dir("usr/share/doc"),
		dir("usr/share/doc/ca-certificates"),
		file("usr/share/doc/ca-certificates/copyright", []byte(certificatesNotice)),
		dir("usr/share/doc/pawl-fleet"),
		file("usr/share/doc/pawl-fleet/copyright", licences),
		file("usr/share/doc/pawl-fleet/pawl-fleet.cdx.json", bill),
		dir("var"),
		dir("var/lib"),
		{name: dataDir[1:] + "/", mode: 0o700, owner: user},
	}, errors.Join(programErr, billErr, licencesErr)
}

// certificates come from a module that go.sum pins. The build machine's own differ from one machine to
// the next, and may include a company's.
func certificates() (encoded []byte) {
	for root := range bundle.Roots() {
		// A file cannot say that a root is trusted only for what it issued before some date.
		if root.Constraint == nil {
			encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return encoded
}
