package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// exported is one file on the stick.
type exported struct {
	Path string `json:"path"`
	// Holds is a statement's typ, "bundle" or "notes".
	Holds string `json:"holds"`
}

func deviceExportCommand() *cobra.Command {
	var noBundle bool
	cmd := &cobra.Command{
		Use: "export ID DIR", Short: "Put what the fleet has to tell a device on a USB stick", Args: cobra.ExactArgs(2),
		Long: `Put what the fleet has to tell a device on a USB stick: its signed statements,
and the bundle that its intent names, with its release notes. Several devices can
share a directory.

If the fleet has bundles for several boards, it must know the device's compatible,
from a check-in or from "device import". Otherwise the exit code is 14.`,
		Example: "  pawl-fleet device export gw-1 /media/stick/pawl",
	}
	cmd.Flags().BoolVar(&noBundle, "no-bundle", false, "leave the bundle out")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		statements, err := op.fleet.Statements(ctx, statement.DeviceID(args[0]))
		if err != nil {
			return err
		}
		var files []exported
		for _, delivery := range statements.Deliveries {
			written, err := exportDelivery(ctx, op, delivery, args[1], !noBundle)
			if err != nil {
				return err
			}
			files = append(files, written...)
		}
		if !slices.ContainsFunc(files, func(file exported) bool { return file.Holds == string(statement.KindIntent) }) {
			noteNoIntent(ctx, op, statement.DeviceID(args[0]))
		}
		return cmdline.Result(op.Output, files, func() {
			printTable(op, files, []string{"FILE", "HOLDS"}, func(file exported) []string { return []string{file.Path, file.Holds} },
				"The fleet has nothing to tell this device. For more: pawl-fleet device show "+rollout.Operand(args[0]))
		})
	})
}

// noteNoIntent says why a stick will install nothing.
func noteNoIntent(ctx context.Context, op operatorSession, id statement.DeviceID) {
	device, err := op.fleet.Device(ctx, id)
	if err != nil {
		op.notef("The export has no intent. To see why: pawl-fleet device show %s", rollout.Operand(id))
		return
	}
	op.notef("The export has no intent: %s.", device.WhyNoIntent())
}

// exportDelivery writes an intent's bundle and notes first, so that a stick which is
// pulled early never has the intent alone.
func exportDelivery(ctx context.Context, op operatorSession, delivery protocol.Delivery, dir string, withBundle bool) (files []exported, err error) {
	signed, err := statement.Parse([]byte(delivery.Statement))
	if err != nil {
		return nil, err
	}
	said, err := signed.Decode()
	if err != nil {
		return nil, err
	}
	intent, _ := said.(statement.Intent)
	if intent.Action == statement.Install && withBundle {
		path := filepath.Join(dir, intent.Artifact.SHA256.Short()+".raucb")
		if err := exportBundle(ctx, op, intent.Artifact, path); err != nil {
			return nil, err
		}
		files = append(files, exported{path, "bundle"})
	}
	if intent.Action == statement.Install {
		written, err := exportNotes(delivery.Notes, filepath.Join(dir, protocol.NotesFile(intent.Artifact.SHA256)))
		if err != nil {
			return nil, err
		}
		files = append(files, written...)
	}
	path, content := filepath.Join(dir, fleet.StatementFile(delivery)), delivery.Statement+"\n"
	return append(files, exported{path, string(signed.Kind)}), place(path, strings.NewReader(content), digest.Of([]byte(content)))
}

// exportNotes leaves no notes of an earlier export, if the bundle has none now.
func exportNotes(notes *protocol.Notes, path string) ([]exported, error) {
	if notes == nil {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return nil, nil
	}
	content, err := json.Marshal(notes)
	if err != nil {
		return nil, err
	}
	return []exported{{path, "notes"}}, place(path, bytes.NewReader(content), digest.Of(content))
}

func exportBundle(ctx context.Context, op operatorSession, artifact statement.Artifact, path string) error {
	if present, err := measureBundle(path); err == nil && present.SHA256 == artifact.SHA256 {
		return nil
	}
	bundle, err := op.fleet.Bundle(ctx, string(artifact.SHA256))
	if err != nil {
		return err
	}
	content, err := op.fleet.OpenBundle(ctx, bundle)
	if err != nil {
		return err
	}
	defer content.Close()
	meter := newMeter(op.Stderr, "Copying "+bundle.Title(), artifact.Size)
	defer meter.finish()
	return place(path, io.TeeReader(io.LimitReader(content, artifact.Size+1), meter), artifact.SHA256)
}

// place makes a file appear whole and synced, or not at all. Until then it has a
// hidden name, which a device's inbox ignores.
func place(path string, content io.Reader, want digest.SHA256) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	partial, err := os.Create(filepath.Join(dir, "."+filepath.Base(path)))
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(partial, sum), content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if got := digest.Sum(sum); got != want {
		return reason.Failure.Because("the content served for %s has SHA-256 %s, not %s", filepath.Base(path), got, want).
			Then("check the bundle's URL, or upload the bundle again")
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	return durable.OS{}.SyncDir(dir)
}
