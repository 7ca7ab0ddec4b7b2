package console

import (
	"fmt"

	"pawl/internal/fleet"
)

func importPage() page {
	return page{"/devices/import", "import", "devices", fleet.Operate, loadImport, map[string]action{"import": importDevices}}
}

type importView struct{}

func (importView) Title() string { return "Import devices" }

func loadImport(*visit) (view, error) { return importView{}, nil }

func importDevices(v *visit) (outcome, error) {
	list, err := v.file()
	if err != nil {
		return outcome{}, err
	}
	imported, err := v.fleet.Devices.Import(v.ctx, v.by, list)
	return outcome{notice: fmt.Sprintf("Imported %s: %d added, %d updated, %d unchanged.", list.name, imported.Added, imported.Updated, imported.Unchanged), next: "/devices"}, err
}
