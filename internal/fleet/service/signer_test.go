package service_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/server"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// A puppet verifies what it is told as a device does. Among so many, some signatures have a leading zero.
func TestDevicesAcceptWhatEitherKindOfKeySigns(t *testing.T) {
	t.Parallel()
	for _, key := range []crypto.Signer{authority.NewKey(), get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)} {
		dir := t.TempDir()
		rigtest.Must(t, authority.New("acme", authority.NewKey(), key).Save(dir))
		f := fleettest.StartWith(t, server.Options{AuthorityDir: dir})
		puppets, c := f.Puppets(400), f.Launch("2.0", fleet.Spec{})
		// A server whose writes are slow gives out no install for a while.
		rigtest.Eventually(t, "every device to accept", func() bool {
			rigtest.Must(t, fleettest.Together(puppets, (*fleettest.Puppet).TrySync))
			return f.Show(c.Name).Total.Progress["accepted"] == len(puppets)
		})
	}
}
