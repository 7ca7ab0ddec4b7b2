package api

import (
	"net/http"
	"reflect"

	"pawl/internal/fleet"
)

func (r routes) addImportOperations() {
	r.stream(http.MethodPost, "device-imports", "import-devices", "Add devices and set labels from a CSV file",
		shape{takes: "text/csv", gives: jsonType, givesType: reflect.TypeFor[fleet.Imported]()}, r.importDevices)
}

func (h *handler) importDevices(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	imported, err := h.service.Devices.Import(r.Context(), by, r.Body)
	if err == nil {
		writeJSON(w, imported)
	}
	return err
}
