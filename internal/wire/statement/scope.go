package statement

import (
	"slices"

	"pawl/internal/wire/reason"
)

// Scope names the devices that a statement is for. Exactly one field is set.
type Scope struct {
	Devices    []DeviceID `json:"devices,omitzero"`
	Compatible string     `json:"compatible,omitempty"`
	All        bool       `json:"all,omitzero"`
}

func (s Scope) validate(present fields) error {
	devices, compatible, all := present["/scope/devices"], present["/scope/compatible"], present["/scope/all"]
	switch {
	case devices && !compatible && !all:
		return firstError(require(len(s.Devices) > 0, "scope.devices is empty"), checkLabels("scope.devices", s.Devices))
	case compatible && !devices && !all:
		return checkLabel("scope.compatible", s.Compatible)
	case all && !devices && !compatible:
		return require(s.All, "scope.all must be true")
	}
	return badField("scope must have exactly one of devices, compatible and all")
}

// checkRecipient refuses a recipient that the scope leaves out. An empty scope is left
// to validate, which has the better words for it.
func (s Scope) checkRecipient(to Recipient) error {
	switch {
	case len(s.Devices) > 0 && to.Device == "":
		return reason.ScopeUnknown.Because("the scope lists devices, and this one has lost its id").
			Then("set device_id_file, or sign for scope all")
	case len(s.Devices) > 0 && !slices.Contains(s.Devices, to.Device):
		return reason.OutOfScope.Because("the scope does not include this device, %q", to.Device)
	case s.Compatible != "" && to.Compatible == "":
		return reason.ScopeUnknown.Because("the scope is compatible %q, and RAUC has not told this device's", s.Compatible)
	case s.Compatible != "" && s.Compatible != to.Compatible:
		return reason.OutOfScope.Because("the scope is compatible %q, and this device is %q", s.Compatible, to.Compatible)
	}
	return nil
}
