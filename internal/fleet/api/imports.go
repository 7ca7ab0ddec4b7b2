package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"reflect"
	"strconv"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/limit"
	"pawl/internal/wire/reason"
)

func (r routes) addImportOperations() {
	r.stream(http.MethodPost, "device-imports", "import-devices", "Add devices and set labels from a CSV file; with dry_run=true, only say what that would do",
		shape{takes: "text/csv", gives: jsonType, givesType: reflect.TypeFor[fleet.Imported](), query: []string{"dry_run"}}, r.importDevices)
	r.stream(http.MethodPost, "device-adoptions", "adopt-devices", "Take over devices from hawkBit, from a CSV file with their target tokens and attributes; with dry_run=true, only say what that would do",
		shape{takes: "text/csv", gives: jsonType, givesType: reflect.TypeFor[fleet.Imported](), query: []string{"dry_run"}}, r.adoptDevices)
}

func (h *handler) importDevices(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	return takeList(w, r, by, h.service.Devices.Import, h.service.Devices.PreviewImport)
}

func (h *handler) adoptDevices(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	return takeList(w, r, by, h.service.Devices.AdoptList, h.service.Devices.PreviewAdoptList)
}

func takeList(w http.ResponseWriter, r *http.Request, by fleet.Operator, run, preview func(context.Context, fleet.Operator, io.Reader) (fleet.Imported, error)) error {
	if err := devicelist.CheckSize(r.ContentLength); err != nil {
		return err
	}
	for _, value := range r.URL.Query()["dry_run"] {
		dryRun, err := strconv.ParseBool(cmp.Or(value, "true"))
		if err != nil {
			return reason.BadRequest.Because("query.dry_run is %q: write true or false", reason.Clip(value, 60))
		}
		if dryRun {
			run = preview
		}
	}
	leave, err := limit.Lists.Enter(w, r, by.Name, limit.SizeOf(r, devicelist.MaxBytes))
	if err != nil {
		return err
	}
	defer leave()
	imported, err := run(r.Context(), by, r.Body)
	if err == nil {
		writeJSON(w, imported)
	}
	return err
}
