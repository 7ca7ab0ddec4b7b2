package api

import (
	"context"
	"net/http"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// probeTimeout is how long a probe waits for the database.
const probeTimeout = 5 * time.Second

func (r routes) addProbes() {
	r.raw(http.MethodGet, "/healthz", "health", "Whether this replica can read and write its database", open, nil, r.health)
	r.raw(http.MethodGet, "/metrics", "metrics", "Metrics for Prometheus", forOperators, nil, r.scrape)
	r.raw(http.MethodGet, "/openapi.json", "openapi", "This document", open, nil, func(w http.ResponseWriter, _ *http.Request) error {
		writeJSON(w, r.api.OpenAPI())
		return nil
	})
}

func (h *handler) health(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	if err := h.service.Check(ctx); err != nil {
		newProblem(http.StatusServiceUnavailable, reason.Of(err)).write(w)
	} else {
		writeJSON(w, map[string]string{"status": "ok"})
	}
	return nil
}

// scrape answers even if the database cannot say whose token it is. One that was good at
// its last scrape then gets the process's own figures, and any other what /healthz tells everybody.
func (h *handler) scrape(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	by, err := h.operator(r.WithContext(ctx))
	if err == nil {
		err = fleet.Read.Check(by) // The process's own figures count every device.
	}
	token, _ := bearer(r)
	hash := digest.Of([]byte(token))
	_, known := h.metrics.scrapers.Load(hash)
	switch {
	case err == nil:
		h.metrics.scrapers.Store(hash, nil)
		h.metrics.serve(w, r, h.metrics.process, h.metrics.census(ctx, by))
	case fleet.StatusOf(reason.Of(err).Code) < http.StatusInternalServerError:
		h.metrics.scrapers.Delete(hash)
		return err
	case known:
		h.metrics.serve(w, r, h.metrics.process, h.metrics.outage())
	default:
		h.metrics.serve(w, r, h.metrics.outage())
	}
	return nil
}
