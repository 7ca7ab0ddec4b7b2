package console

import (
	"bytes"
	"fmt"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const adoptPath = "/devices/adopt"

func adoptPage() page {
	return page{adoptPath, "import", "devices", fleet.Admin, loadAdoption, map[string]action{"preview": previewAdoption, "import": adoptDevices, "adopt": adoptDevice}}
}

func loadAdoption(*visit) (view, error) { return importView{Adopts: true}, nil }

func previewAdoption(v *visit) (outcome, error) {
	return v.previewList(importView{Adopts: true}, v.fleet.Devices.PreviewAdoptList)
}

func adoptDevices(v *visit) (outcome, error) {
	content, err := v.previewedList()
	if err != nil {
		return outcome{}, err
	}
	adopted, err := v.fleet.Devices.AdoptList(v.ctx, v.by, bytes.NewReader(content))
	return outcome{notice: fmt.Sprintf("Adopted %s: %s", v.field("name"), spellImported(adopted)), next: "/devices"}, err
}

func adoptDevice(v *visit) (outcome, error) {
	typed := fields{Values: v.form}
	adoption := fleet.Adoption{Token: typed.text("token"), Attributes: typed.labels()}
	if typed.err != nil { // It would quote a token that was pasted there.
		return outcome{}, reason.BadRequest.Because("an attribute has no value").Then("write one key=value on each line")
	}
	device, err := v.fleet.Devices.Adopt(v.ctx, v.by, statement.DeviceID(typed.text("id")), adoption)
	return outcome{notice: fmt.Sprintf("You adopted %s.", device.ID), next: devicePath(device.ID)}, refusedIf(device.Unchanged, err)
}
