package board_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"pawl/internal/demo/board"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func TestBoardUpdatesItselfOrFallsBack(t *testing.T) {
	for name, test := range map[string]struct {
		real, sick bool
		state      protocol.AttemptState
		running    string
	}{
		"simulated":       {false, false, protocol.Confirmed, "2.0"},
		"simulated, sick": {false, true, protocol.RolledBack, board.FactoryVersion},
		"real, sick":      {true, true, protocol.RolledBack, board.FactoryVersion},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if test.real {
				rigtest.Require(t)
			}
			lab := board.Lab{Dir: t.TempDir(), Pawl: rigtest.Pawl(t), Real: test.real}
			signer := authority.New("acme", authority.NewKey(), authority.NewKey())
			bundle, err := lab.Build("2.0.raucb", board.Release{Version: "2.0"})
			rigtest.Must(t, errors.Join(err, signer.Save(lab.Dir)))
			intent, err := statement.Sign(statement.Intent{
				Domain: signer.Trust.Domain, Generation: 1, Scope: statement.Scope{All: true}, Action: statement.Install, Artifact: bundle.Artifact,
			}, signer.Signing)
			rigtest.Must(t, err)
			rigtest.Must(t, os.WriteFile(filepath.Join(lab.Dir, "1.jws"), []byte(intent.Compact), 0o644))

			b, err := lab.NewBoard(board.Options{
				ID: "gw-1", TrustFile: filepath.Join(lab.Dir, authority.TrustFile),
				Unhealthy: func(version string) bool { return test.sick && version == "2.0" },
			})
			rigtest.Must(t, err)
			defer b.Close()
			_, initErr := b.Pawl(t.Context(), "init")
			_, submitErr := b.Pawl(t.Context(), "submit", "1.jws", "--bundle", bundle.Path)
			rigtest.Must(t, errors.Join(initErr, submitErr))

			ctx, stop := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() { ended <- b.Run(ctx, 0) }()
			defer func() { stop(); rigtest.Must(t, <-ended) }()
			rigtest.Eventually(t, string(test.state), func() bool {
				status, _ := b.Status(ctx) // It can fail in the moment of a boot.
				return len(status.Attempts) == 1 && status.Attempts[0].State == test.state
			})
			if running, err := b.Running(); running != test.running || b.InstallsStarted() != 1 {
				t.Errorf("it runs %s after %d installs (%v)", running, b.InstallsStarted(), err)
			}
			if next, err := b.NextBoot(); next != test.running || b.Boots("2.0") != 1 {
				t.Errorf("it would boot %s, and has booted 2.0 %d times (%v)", next, b.Boots("2.0"), err)
			}
		})
	}
}
