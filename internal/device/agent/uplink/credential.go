package uplink

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"pawl/internal/device/config"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// maxCredentialBytes is more than a secret, a space and the longest id.
const maxCredentialBytes = 512

// credentialFile holds one line: the secret, a space and the device's id. With
// the id there, a device that has lost its state can still say who it is.
type credentialFile struct {
	fs   durable.FS
	path string
}

func credentialFileOf(fleet config.Fleet, fsys durable.FS, stateDir string) credentialFile {
	return credentialFile{fsys, cmp.Or(fleet.CredentialFile, filepath.Join(stateDir, config.DefaultCredentialFile))}
}

// Fingerprint is what an operator compares before admitting the device. It is
// empty until the agent has made a credential.
func Fingerprint(fleet config.Fleet, fsys durable.FS, stateDir string) string {
	credential, err := credentialFileOf(fleet, fsys, stateDir).read()
	if credential == nil || err != nil {
		return ""
	}
	return protocol.Fingerprint(credential.Hash())
}

// read returns nil if there is no usable credential. A damaged one is as good as
// none: the fleet treats its successor as a claim, which an operator can admit.
func (f credentialFile) read() (*protocol.Credential, error) {
	file, err := f.fs.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, reason.BadConfig.Because("read the fleet credential: %v", err).Then("check fleet.credential_file")
	}
	defer file.Close()
	content, err := io.ReadAll(io.NewSectionReader(file, 0, maxCredentialBytes))
	if err != nil {
		return nil, reason.StateDamaged.Because("read the fleet credential: %v", err).Then("delete %s", f.path)
	}
	line, _, whole := strings.Cut(string(content), "\n")
	secret, id, _ := strings.Cut(strings.TrimSuffix(line, "\r"), " ")
	credential := protocol.Credential{Device: statement.DeviceID(id), Secret: secret}
	if _, valid := protocol.ParseAuthorization(credential.Authorization()); !valid || !whole {
		return nil, nil
	}
	return &credential, nil
}

// loadOrCreate returns the device's credential, which it makes if there is none. It is
// durable before it is used: the fleet binds the id to it for good.
func (f credentialFile) loadOrCreate(id statement.DeviceID, random io.Reader) (*protocol.Credential, error) {
	credential, err := f.read()
	switch {
	case err != nil:
		return nil, err
	case credential == nil && id == "":
		return nil, reason.StateMissing.Because("the device has no id, so it cannot tell its fleet who it is").
			Then("set device_id_file, or run: pawl recover campaign --device ID --mark GENERATION")
	case credential == nil:
		var secret [protocol.SecretBytes]byte
		if _, err := io.ReadFull(random, secret[:]); err != nil {
			return nil, err
		}
		credential = &protocol.Credential{Device: id, Secret: hex.EncodeToString(secret[:])}
		err = f.write(credential.Secret + " " + string(id) + "\n")
	case id != "" && credential.Device != id:
		return nil, reason.WrongDevice.Because("the fleet credential is of device %q, and this is %q", credential.Device, id).Then("delete %s", f.path)
	}
	// Also for a credential that was found: its writer may have died before this.
	if err = cmp.Or(err, f.fs.SyncDir(filepath.Dir(f.path))); err != nil {
		return nil, reason.StateUnwritable.Because("save the fleet credential: %v", err)
	}
	return credential, nil
}

func (f credentialFile) write(line string) error {
	if err := f.fs.MkdirAll(filepath.Dir(f.path)); err != nil {
		return err
	}
	file, err := f.fs.Create(f.path + ".new")
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(line), 0)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return f.fs.Rename(f.path+".new", f.path)
}
