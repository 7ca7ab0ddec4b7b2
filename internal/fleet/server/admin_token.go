package server

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

// minAdminTokenBytes keeps out a password that a person chose, since tokens are hashed with no salt.
const minAdminTokenBytes = 16

// saveAdminToken puts a new secret on the disk, so that no crash leaves a fleet that nobody can enter. One that was read is empty.
func (o Options) saveAdminToken(secret string) error {
	if secret != "" && o.AdminTokenFile != "" {
		if err := writeWhole(o.AdminTokenFile, []byte(secret+"\n"), 0o600); err != nil {
			return reason.BadConfig.Because("the admin token cannot be written to %s: %v", o.AdminTokenFile, err).Then("name a file in a directory that the server may write to")
		}
		secret = ""
	}
	_ = os.Remove(o.inData(firstStartFile)) // There is one only if a start ended before its commit.
	return writeWhole(o.inData(firstStartFile), []byte(secret), 0o600)
}

func readAdminToken(path string) (string, error) {
	content, err := smallfile.Read(path, smallfile.Value)
	if err != nil {
		return "", reason.BadConfig.Because("read the admin token: %v", err).Then("let the server's user read the file")
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if len(secret) < minAdminTokenBytes || rollout.CheckSecret(secret) != nil {
		return "", reason.BadConfig.Because("%s holds no admin token, which is one word of %d or more ASCII characters", path, minAdminTokenBytes).
			Then("fill it with: openssl rand -hex 32; or remove it, and the server writes one")
	}
	return secret, nil
}

// checkAdminTokenFile only warns. If a file could add a token to a fleet that exists, a revoked one would be back at each start.
func (o Options) checkAdminTokenFile(ctx context.Context, s *service.Service) {
	if !exists(o.AdminTokenFile) {
		return
	}
	secret, _ := readAdminToken(o.AdminTokenFile) // What cannot be read does not work.
	if works, err := isAdminToken(ctx, s, secret); err == nil && !works {
		o.Service.Logger.Warn("the admin token file holds no admin token that works, and only a fleet's first start takes one from it",
			"file", o.AdminTokenFile, "next", "remove the file; pawl-fleet recover-admin makes a token")
	}
}

func isAdminToken(ctx context.Context, s *service.Service, secret string) (bool, error) {
	by, err := s.Tokens.Authenticate(ctx, secret, netip.Addr{})
	if reason.Is(err, reason.Unauthenticated) {
		return false, nil
	}
	return by.May(fleet.Admin), err
}

// writeWhole makes a new file, which after a crash is whole or is not there.
func writeWhole(path string, content []byte, mode fs.FileMode) error {
	if exists(path) {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	partial := path + ".partial"
	_ = os.Remove(partial) // A crash may have left one.
	if err := authority.WriteNew(partial, content, mode); err != nil {
		return err
	}
	return errors.Join(os.Rename(partial, path), durable.OS{}.SyncDir(filepath.Dir(path)))
}
