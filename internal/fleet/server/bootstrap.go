package server

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Bootstrapped is what a first start made.
type Bootstrapped struct {
	statement.Domain
	// AdminToken is shown this once.
	AdminToken string `json:"admin_token"`
	TrustFile  string `json:"trust_file"`
	// RootKeyFile is empty if the authority was made elsewhere.
	RootKeyFile string `json:"root_key_file,omitempty"`
}

// bootstrap starts a fleet in an empty database: with the trust file and the signing
// key in AuthorityDir, or else with new keys, of which the root is to be moved away.
func bootstrap(ctx context.Context, service *fleet.Service, options Options) (*Bootstrapped, error) {
	founded := &Bootstrapped{TrustFile: filepath.Join(options.Data, authority.TrustFile)}
	var trustFile []byte
	admin, err := service.Found(ctx, func() (founding fleet.Founding, err error) {
		// A new authority in place of a lost one would look healthy, and no device would follow it.
		if _, err := os.Stat(founded.TrustFile); err == nil && filepath.Clean(options.AuthorityDir) != filepath.Clean(options.Data) {
			return founding, reason.BadDatabase.Because("the database is empty, but %s shows that a fleet has run here", founded.TrustFile).
				Then("check --database, or run pawl-fleet restore or pawl-fleet rebuild; to start anew, use an empty directory")
		}
		if options.AuthorityDir != "" {
			founding, err = readAuthority(options.AuthorityDir)
		} else {
			founded.RootKeyFile = filepath.Join(options.Data, authority.RootKeyFile)
			founding, err = makeAuthority(cmp.Or(options.Name, "fleet"), founded.RootKeyFile)
		}
		if err == nil {
			founded.Domain = founding.Trust.Domain
			trustFile, err = authority.EncodeTrust(founding.Trust)
		}
		return founding, err
	})
	if err != nil || admin == nil {
		return nil, err
	}
	founded.AdminToken = admin.Secret
	if err := authority.WriteNew(founded.TrustFile, trustFile, 0o644); err != nil && !errors.Is(err, fs.ErrExist) {
		options.Logger.Warn("cannot write the trust file; pawl-fleet trust prints it", "error", err)
	}
	return founded, nil
}

func readAuthority(dir string) (founding fleet.Founding, err error) {
	if founding.Trust, err = authority.ReadTrust(filepath.Join(dir, authority.TrustFile)); err == nil {
		founding.SigningKey, err = authority.ReadKey(filepath.Join(dir, authority.SigningKeyFile))
	}
	return founding, err
}

func makeAuthority(name, rootFile string) (fleet.Founding, error) {
	root, err := obtainRoot(rootFile)
	if err != nil {
		return fleet.Founding{}, err
	}
	made := authority.New(name, root, authority.NewKey())
	return fleet.Founding{Trust: made.Trust, SigningKey: made.Signing}, nil
}

// obtainRoot saves the key before the database names it, and so may find one from a start that was cut short.
func obtainRoot(path string) (crypto.Signer, error) {
	if _, err := os.Stat(path); err == nil {
		return authority.ReadKey(path)
	}
	root := authority.NewKey()
	encoded, err := authority.EncodeKey(root)
	if err != nil {
		return nil, err
	}
	return root, authority.WriteNew(path, encoded, 0o600)
}
