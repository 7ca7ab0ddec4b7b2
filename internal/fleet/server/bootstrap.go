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
	"pawl/internal/fleet/service"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// firstStartFile lies in the data directory from before a fleet is committed until its start has been announced,
// so that the next start can do that after a crash. It holds the admin token, unless that has a file of its own.
const firstStartFile = "first-start"

// Bootstrapped is what a first start made.
type Bootstrapped struct {
	statement.Domain
	// AdminToken is shown this once. It is empty if it is in AdminTokenFile.
	AdminToken     string `json:"admin_token,omitempty"`
	AdminTokenFile string `json:"admin_token_file,omitempty"`
	TrustFile      string `json:"trust_file"`
	// RootKeyFile is empty if the root key was made elsewhere.
	RootKeyFile string `json:"root_key_file,omitempty"`
}

// bootstrap starts a fleet in an empty database. It returns nil unless a first start is yet to be announced.
func bootstrap(ctx context.Context, s *service.Service, options Options) (*Bootstrapped, error) {
	admin, err := s.Authority.Bootstrap(ctx, func() (keys service.Keys, err error) {
		keys, err = options.firstKeys()
		if keys.BeforeCommit = options.saveAdminToken; err == nil && exists(options.AdminTokenFile) {
			keys.AdminSecret, err = readAdminToken(options.AdminTokenFile)
		}
		return keys, err
	})
	if err != nil {
		return nil, err
	}
	if admin == nil {
		options.checkAdminTokenFile(ctx, s)
	}
	return unannounced(ctx, s, options)
}

// unannounced completes a first start, be it this one or one that was cut short.
func unannounced(ctx context.Context, s *service.Service, options Options) (*Bootstrapped, error) {
	pending, err := os.ReadFile(options.inData(firstStartFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	made := &Bootstrapped{AdminToken: string(pending), AdminTokenFile: options.AdminTokenFile, TrustFile: options.inData(authority.TrustFile)}
	switch works, err := isAdminToken(ctx, s, made.AdminToken); {
	case err != nil:
		return nil, err
	case made.AdminToken == "":
	case !works: // Another replica made the fleet in the end.
		return nil, os.Remove(options.inData(firstStartFile))
	case options.AdminTokenFile != "":
		if err := writeWhole(options.AdminTokenFile, []byte(made.AdminToken+"\n"), 0o600); err != nil {
			return nil, reason.BadConfig.Because("the first start was cut short, and its admin token cannot be saved: %v", err).Then("name a new file with --admin-token-file")
		}
		made.AdminToken = ""
	}
	trust, err := s.Authority.Trust(ctx, fleet.Operator{Role: fleet.Read})
	if err != nil {
		return nil, err
	}
	if made.Domain = trust.Domain; exists(options.inData(authority.RootKeyFile)) {
		made.RootKeyFile = options.inData(authority.RootKeyFile)
	}
	content, err := authority.EncodeTrust(trust)
	if err == nil {
		err = writeWhole(made.TrustFile, content, 0o644)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		options.Service.Logger.Warn("cannot write the trust file; pawl-fleet trust prints it", "error", err)
	}
	return made, nil
}

func (o Options) inData(name string) string { return filepath.Join(o.Data, name) }

// rootKeyOnServer is the path of a root key that is yet to be moved away, or empty.
func (o Options) rootKeyOnServer() string {
	for _, dir := range []string{o.Data, o.AuthorityDir} {
		if path := filepath.Join(dir, authority.RootKeyFile); dir != "" && exists(path) {
			return path
		}
	}
	return ""
}

// firstKeys are those in AuthorityDir, or else new ones.
func (o Options) firstKeys() (keys service.Keys, err error) {
	// A new authority in place of a lost one would look healthy, and no device would follow it.
	if trustFile := o.inData(authority.TrustFile); exists(trustFile) && filepath.Clean(o.AuthorityDir) != filepath.Clean(o.Data) {
		return keys, reason.BadDatabase.Because("the database is empty, but %s shows that a fleet has run here", trustFile).
			Then("check --database, or run pawl-fleet restore or pawl-fleet rebuild; to start anew, use an empty directory")
	}
	if o.AuthorityDir != "" {
		if keys.Trust, err = authority.ReadTrust(filepath.Join(o.AuthorityDir, authority.TrustFile)); err == nil {
			keys.SigningKey, err = authority.ReadKey(filepath.Join(o.AuthorityDir, authority.SigningKeyFile))
		}
		return keys, err
	}
	root, err := o.firstRoot()
	if err != nil {
		return keys, err
	}
	fresh := authority.NewUnder(cmp.Or(o.Name, "fleet"), root, authority.NewKey())
	_, err = authority.EncodeTrust(fresh.Trust)
	return service.Keys{Trust: fresh.Trust, SigningKey: fresh.Signing}, err
}

func (o Options) firstRoot() (statement.Key, error) {
	if o.RootPublicKey != "" {
		return authority.ReadPublicKey(o.RootPublicKey)
	}
	root, err := obtainRoot(o.inData(authority.RootKeyFile))
	if err != nil {
		return statement.Key{}, err
	}
	return authority.Public(root), nil
}

// obtainRoot saves the key before the database names it, and so may find one from a start that was cut short.
func obtainRoot(path string) (crypto.Signer, error) {
	if exists(path) {
		return authority.ReadKey(path)
	}
	root := authority.NewKey()
	encoded, err := authority.EncodeKey(root)
	if err != nil {
		return nil, err
	}
	return root, writeWhole(path, encoded, 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
