package api

import (
	"net/http"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/reason"
)

const (
	jsonType  = "application/json"
	bytesType = "application/octet-stream"
)

// stream adds an operator's route whose body or answer is a file.
func (r routes) stream(method, path, id, summary string, bodies shape, serve func(http.ResponseWriter, *http.Request, fleet.Operator) error) {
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
