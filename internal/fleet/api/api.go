// Package api is the fleet's HTTP surface: the operators' API with its OpenAPI
// document, the routes of devices, health and metrics.
//
// Every refusal is a problem document (RFC 9457) that carries a reason's code.
package api

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"pawl/internal/fleet"
	"pawl/internal/fleet/hawkbit"
	"pawl/internal/fleet/limit"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Options configure the handler. All are optional.
type Options struct {
	// Console gets every path that is not the API's.
	Console   http.Handler
	PublicURL string
	Version   string
	// TrustedProxies are believed about the client's address and certificate.
	TrustedProxies []netip.Prefix
	// ClientCAs vouch for devices that enrol with a certificate.
	ClientCAs *x509.CertPool
	// ClientCertHeader is where a trusted proxy puts that certificate, as URL-escaped PEM.
	ClientCertHeader string
	// MaxConnections is the server's limit, and MaxOpenBundles how many it can send at once.
	MaxConnections, MaxOpenBundles int
	// Hawkbit opens hawkBit's device API, if it has a tenant.
	Hawkbit hawkbit.Options
	Logger  *slog.Logger
}

type handler struct {
	Options
	service   *service.Service
	mux       *http.ServeMux
	hawkbit   http.Handler
	metrics   *metrics
	admission *admission
	reports   *semaphore.Weighted
	proxyWait proxyWait
	// logFault keeps an outage from logging a line for each device.
	logFault rate.Sometimes
}

// New returns the handler of all routes.
func New(service *service.Service, options Options) http.Handler {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	h := &handler{Options: options, service: service, mux: http.NewServeMux(), metrics: newMetrics(service), logFault: rate.Sometimes{Interval: time.Second}}
	h.admission, h.reports = newAdmission(options.MaxConnections, options.MaxOpenBundles), semaphore.NewWeighted(maxReports)
	h.hawkbit = h.newHawkbit()
	routes := h.newRoutes()
	routes.addOperations()
	routes.addDevices()
	routes.addProbes()
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Nearly all requests are these, and they need nothing that follows.
	if r.URL.Path == protocol.CheckInPath && r.Method == http.MethodPost {
		if err := h.checkIn(w, r); err != nil {
			h.problemOf(err).write(w)
		}
		return
	}
	if hawkbit.Serves(r.URL.Path) {
		h.hawkbit.ServeHTTP(w, r)
		return
	}
	h.route(w, r)
}

func (h *handler) route(w http.ResponseWriter, r *http.Request) {
	if isWatch(r) {
		if !h.admission.enter(watch) {
			h.turnAway(w)
			return
		}
		defer h.admission.leave()
	}
	r = h.fromClient(r)
	r.Body = keepAlive(w, r.Body)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if _, pattern := h.mux.Handler(r); pattern != "" {
		w.Header().Set("Cache-Control", "no-store")
		if err := checkQuery(r); err != nil {
			h.problemOf(err).write(w)
			return
		}
		h.mux.ServeHTTP(w, r)
		return
	}
	if h.Console == nil || strings.HasPrefix(r.URL.Path, "/api/") || strings.HasPrefix(r.URL.Path, "/device/") {
		h.noRoute(w, r)
		return
	}
	if wantsEvents(r) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(h.service.Draining(), cancel)()
		r = r.WithContext(ctx)
	}
	h.Console.ServeHTTP(w, r)
}

func checkQuery(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	// A parameter that cannot be read would count as left out, and a filter would pick everything.
	if err != nil {
		return reason.BadRequest.Because("the query cannot be read: %v", err).Then("percent-encode its values")
	}
	return limit.CheckValues(query)
}

func (h *handler) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch} {
		other := *r
		other.Method = method
		if _, pattern := h.mux.Handler(&other); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	problem := h.problemOf(reason.NotFound.Because("there is no route %s", reason.Clip(r.URL.EscapedPath(), 200)).Then("see /openapi.json"))
	if len(allowed) > 0 {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		problem = newProblem(http.StatusMethodNotAllowed, reason.BadRequest.Because("this route takes %s", strings.Join(allowed, " or ")))
	}
	problem.write(w)
}

func bearer(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

func (h *handler) operator(r *http.Request) (fleet.Operator, error) {
	token, ok := bearer(r)
	if !ok {
		return fleet.Operator{}, reason.Unauthenticated.Because("the request has no token").Then("send the header Authorization: Bearer TOKEN")
	}
	return h.service.Tokens.Authenticate(r.Context(), token, clientAddress(r))
}
