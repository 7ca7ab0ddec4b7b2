package api

import (
	"net/http"
	"reflect"

	"pawl/internal/fleet"
	"pawl/internal/fleet/limit"
)

func (r routes) addStickOperations() {
	s := r.service
	operation(r, "GET devices/{id}/statements", "device-statements", "What a device would be told now, for another carrier", ofDevice(s.Devices.Statements))
	operation(r, "POST device-exports", "export-statements", "What each device of a selector would be told now, a page at a time", optionally(s.Devices.Export))
	operation(r, "GET export-stamp", "export-stamp", "The stamp to leave beside exported statements", bare(s.Devices.Stamp))
	r.stream(http.MethodPost, "device-reports", "take-report", "Take in a device's report file, byte for byte",
		shape{takes: bytesType, gives: jsonType, givesType: reflect.TypeFor[fleet.Receipt]()}, r.takeReport)
}

func (h *handler) takeReport(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	leave, err := readAhead(w, r, by, limit.Operators, limit.ReportFile)
	if err != nil {
		return err
	}
	defer leave()
	receipt, err := h.service.Devices.TakeReport(r.Context(), by, r.Body)
	if err == nil {
		writeJSON(w, receipt)
	}
	return err
}
