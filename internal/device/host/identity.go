package host

import (
	"bytes"
	"errors"
	"io/fs"

	"pawl/internal/device/config"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ReadDeviceID reads device_id_file and hawkbit_config, and returns "" if neither gives an id.
func (h *Host) ReadDeviceID() (statement.DeviceID, error) {
	own, err := h.readDeviceIDFile()
	hawkbit, _ := h.Config.Fleet.ReadHawkbit() // A device that has state outlives that file.
	switch {
	case err != nil || hawkbit.ID == "":
		return own, err
	case own != "" && own != hawkbit.ID:
		return "", h.Config.Fleet.OtherThanHawkbit("device_id_file", own, hawkbit.ID)
	}
	return hawkbit.ID, nil
}

// otherDevice is nil unless the id is from hawkbit_config.
func (h *Host) otherDevice(id statement.DeviceID) func(stored statement.DeviceID) error {
	if h.Config.DeviceIDFile != "" {
		return nil
	}
	return func(stored statement.DeviceID) error {
		return h.Config.Fleet.OtherThanHawkbit("the state", stored, id)
	}
}

func (h *Host) readDeviceIDFile() (statement.DeviceID, error) {
	if h.Config.DeviceIDFile == "" {
		return "", nil
	}
	content, err := smallfile.Read(h.Config.DeviceIDFile, smallfile.Value)
	if err != nil {
		return "", reason.StateMissing.Because("read device_id_file: %v", err).Then("make the file, or correct its path")
	}
	// A device tree ends its serial-number with a NUL.
	device := statement.DeviceID(bytes.Trim(content, "\uFEFF \t\r\n\x00"))
	if err := device.Check(); err != nil {
		return "", reason.StateDamaged.Because("device_id_file %s: %v", h.Config.DeviceIDFile, err).Then("put the id alone in the file")
	}
	return device, nil
}

// ReadTrust reads trust_file, and returns nil if the device has none.
func (h *Host) ReadTrust() (*statement.Trust, error) {
	if h.Config.TrustFile == "" {
		return nil, nil
	}
	content, err := smallfile.Read(h.Config.TrustFile, smallfile.Document)
	optional := h.Config.TrustFile == config.DefaultTrustFile && !h.TrustRequired
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, reason.BadTrust.Because("read the trust file: %v", err).Then("check its path")
	}
	trust, err := statement.ParseTrust(h.Config.TrustFile, content)
	return &trust, err
}
