package server

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/service"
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
func bootstrap(ctx context.Context, s *service.Service, options Options) (*Bootstrapped, error) {
	made := &Bootstrapped{TrustFile: filepath.Join(options.Data, authority.TrustFile)}
	var trustFile []byte
	admin, err := s.Authority.Bootstrap(ctx, func() (keys service.Keys, err error) {
		// A new authority in place of a lost one would look healthy, and no device would follow it.
		if _, err := os.Stat(made.TrustFile); err == nil && filepath.Clean(options.AuthorityDir) != filepath.Clean(options.Data) {
			return keys, reason.BadDatabase.Because("the database is empty, but %s shows that a fleet has run here", made.TrustFile).
				Then("check --database, or run pawl-fleet restore or pawl-fleet rebuild; to start anew, use an empty directory")
		}
		if options.AuthorityDir != "" {
			keys, err = readAuthority(options.AuthorityDir)
		} else {
			made.RootKeyFile = filepath.Join(options.Data, authority.RootKeyFile)
			keys, err = makeAuthority(cmp.Or(options.Name, "fleet"), made.RootKeyFile)
		}
		if err == nil {
			made.Domain = keys.Trust.Domain
			trustFile, err = authority.EncodeTrust(keys.Trust)
		}
		return keys, err
	})
	if err != nil || admin == nil {
		return nil, err
	}
	made.AdminToken = admin.Secret
	if err := authority.WriteNew(made.TrustFile, trustFile, 0o644); err != nil && !errors.Is(err, fs.ErrExist) {
		options.Service.Logger.Warn("cannot write the trust file; pawl-fleet trust prints it", "error", err)
	}
	return made, nil
}

func readAuthority(dir string) (keys service.Keys, err error) {
	if keys.Trust, err = authority.ReadTrust(filepath.Join(dir, authority.TrustFile)); err == nil {
		keys.SigningKey, err = authority.ReadKey(filepath.Join(dir, authority.SigningKeyFile))
	}
	return keys, err
}

func makeAuthority(name, rootFile string) (service.Keys, error) {
	root, err := obtainRoot(rootFile)
	if err != nil {
		return service.Keys{}, err
	}
	fresh := authority.New(name, root, authority.NewKey())
	return service.Keys{Trust: fresh.Trust, SigningKey: fresh.Signing}, nil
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
