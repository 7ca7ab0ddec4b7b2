package config

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"pawl/internal/platform/smallfile"
	"pawl/internal/rauc/keyfile"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// HawkbitIdentity is who rauc-hawkbit-updater says that the device is.
type HawkbitIdentity struct {
	ID statement.DeviceID
	// Secret is empty for a device that has a client certificate.
	Secret string
}

// ReadHawkbit reads hawkbit_config. The identity is zero if none is set or the file is not there,
// as on a device that never had that client.
func (f Fleet) ReadHawkbit() (HawkbitIdentity, error) {
	if f.HawkbitConfig == "" {
		return HawkbitIdentity{}, nil
	}
	content, err := smallfile.Read(f.HawkbitConfig, smallfile.Document)
	if errors.Is(err, fs.ErrNotExist) {
		return HawkbitIdentity{}, nil
	}
	file, parseErr := keyfile.Parse(f.HawkbitConfig, content)
	if err = cmp.Or(err, parseErr); err != nil {
		return HawkbitIdentity{}, reason.BadConfig.Because("read fleet.hawkbit_config: %v", err).Then(nameHawkbitConfig)
	}
	value := func(key string) string { return strings.TrimSpace(file.Group("client").String(key)) }
	identity := HawkbitIdentity{statement.DeviceID(value("target_name")), cmp.Or(value("auth_token"), value("gateway_token"))}
	if err := identity.ID.Check(); err != nil {
		return HawkbitIdentity{}, reason.BadConfig.Because("target_name under [client] in %s: %v", f.HawkbitConfig, err).Then(nameHawkbitConfig)
	}
	return identity, nil
}

// ComesFromHawkbit is false for a device that lacks hawkbit_config's file and has another way to enrol, as a new one from the factory does.
func (f Fleet) ComesFromHawkbit() bool {
	identity, err := f.ReadHawkbit()
	isOnlyWay := f.HawkbitConfig != "" && f.EnrolmentTokenFile == "" && f.CertFile == ""
	return err != nil || identity.ID != "" || isOnlyWay
}

const nameHawkbitConfig = "set fleet.hawkbit_config to the file that rauc-hawkbit-updater ran with"

// HawkbitDoubt says why hawkbit_config leaves a device with no state unsure of its id. Once there is state, that has the id.
func (c Config) HawkbitDoubt() error {
	identity, err := c.Fleet.ReadHawkbit()
	if isOnlySource := c.Fleet.HawkbitConfig != "" && c.DeviceIDFile == ""; err == nil && isOnlySource && identity.ID == "" {
		return reason.BadConfig.Because("fleet.hawkbit_config names %s, which is not there, so the device has no id", c.Fleet.HawkbitConfig).Then(nameHawkbitConfig)
	}
	return err
}

// EnrolmentToken reads the secret with which a device enrols. Its hawkBit client's comes first, since no other
// takes over that id. It is empty if the files are gone: a certificate or a proof may speak for the device.
func (f Fleet) EnrolmentToken(id statement.DeviceID) (string, error) {
	switch hawkbit, err := f.ReadHawkbit(); {
	case err != nil:
		return "", err
	case hawkbit.ID != "" && hawkbit.ID != id:
		return "", f.OtherThanHawkbit("the state", id, hawkbit.ID)
	case hawkbit.Secret != "" || f.EnrolmentTokenFile == "":
		return hawkbit.Secret, nil
	}
	token, err := smallfile.Read(f.EnrolmentTokenFile, smallfile.Value)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", reason.BadConfig.Because("read the enrolment token: %v", err).Then("check fleet.enrolment_token_file")
	}
	return strings.TrimSpace(strings.TrimPrefix(string(token), "\uFEFF")), nil
}

// OtherThanHawkbit is the error of a device with two ids. Under its own it would be a stranger to
// the fleet, and under hawkBit's its effects would have new keys, which their targets do not know.
func (f Fleet) OtherThanHawkbit(source string, own, target statement.DeviceID) error {
	return reason.WrongDevice.Because("%s names the device %q, and target_name in %s is %q", source, own, f.HawkbitConfig, target).
		Then("make target_name the id that the device's ledger has; if it has no ledger yet, remove device_id_file")
}
