package api

import (
	"io"
	"net/http"
	"reflect"
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const (
	jsonType  = "application/json"
	bytesType = "application/octet-stream"
)

// addStreams adds the operators' routes whose bodies are files.
func (r routes) addStreams() {
	add := func(method, path, id, summary string, bodies shape, serve func(http.ResponseWriter, *http.Request, fleet.Operator) error) {
		r.raw(method, Prefix+path, id, summary, forOperators, &bodies, func(w http.ResponseWriter, request *http.Request) error {
			by, err := r.operator(request)
			if err != nil {
				return err
			}
			for name := range request.URL.Query() {
				if !slices.Contains(bodies.query, name) {
					return reason.BadRequest.Because("query.%s: unknown query parameter", reason.Clip(name, 60))
				}
			}
			return serve(w, request, by)
		})
	}
	add(http.MethodGet, "trust", "get-trust", "The trust file for new devices", shape{gives: jsonType}, r.trust)
	add(http.MethodPost, "device-imports", "import-devices", "Add devices and set labels from a CSV file",
		shape{takes: "text/csv", gives: jsonType, givesType: reflect.TypeFor[fleet.Imported]()}, r.importDevices)
	add(http.MethodPost, "bundles", "upload-bundle", "Upload a bundle; safe to repeat",
		shape{takes: bytesType, gives: jsonType, givesType: reflect.TypeFor[fleet.Bundle](), query: []string{"name", "version", "compatible", "sha256", "manifest_hash"}}, r.upload)
	add(http.MethodGet, "bundles/{name}/content", "download-bundle", "A bundle's bytes, with Range", shape{gives: bytesType}, r.download)
}

func (h *handler) trust(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	trust, err := h.service.Authority.Trust(r.Context(), by)
	if err != nil {
		return err
	}
	file, err := authority.EncodeTrust(trust)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", jsonType)
	_, _ = w.Write(file) // The client has gone.
	return nil
}

func (h *handler) importDevices(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	imported, err := h.service.Devices.Import(r.Context(), by, r.Body)
	if err == nil {
		writeJSON(w, imported)
	}
	return err
}

func (h *handler) upload(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	if err := h.service.Bundles.CheckSize(r.ContentLength); err != nil {
		return err
	}
	query := r.URL.Query()
	bundle, err := h.service.Bundles.Upload(r.Context(), by, fleet.BundleInfo{
		Name: query.Get("name"), Version: query.Get("version"), Compatible: query.Get("compatible"),
		SHA256: digest.SHA256(query.Get("sha256")), ManifestHash: digest.SHA256(query.Get("manifest_hash")),
	}, r.Body)
	if err == nil {
		writeJSON(w, bundle)
	}
	return err
}

func (h *handler) download(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	if by.ReviewOnly {
		return reason.FleetFrozen.Because("the fleet is frozen, and token %s is from before the restore: a review needs no bundle's content", by.Name)
	}
	leave, admitted := h.admission.enterWithBundle(watch)
	if !admitted {
		h.turnAway(w)
		return nil
	}
	defer leave()
	content, bundle, err := h.service.Bundles.Content(r.Context(), by, r.PathValue("name"))
	if err == nil {
		serveBundle(w, r, content, bundle.SHA256)
	}
	return err
}

func serveBundle(w http.ResponseWriter, r *http.Request, content io.ReadSeekCloser, sum digest.SHA256) {
	defer content.Close()
	w.Header().Set("Content-Type", bytesType)
	w.Header().Set("Etag", `"`+string(sum)+`"`)
	http.ServeContent(w, r, "", time.Time{}, content)
}
