package api

import (
	"net/http"
	"net/netip"

	"pawl/internal/fleet/hawkbit"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// hawkbitHost gives hawkBit clients the same proxies, certificates and limits as agents.
type hawkbitHost struct{ *handler }

func (h *handler) newHawkbit() http.Handler {
	if h.Hawkbit.Tenant != "" {
		return hawkbit.New(h.service.Hawkbit, hawkbitHost{h}, h.Hawkbit)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h.problemOf(reason.NotFound.Because("this server does not serve hawkBit's device API").Then("start it with --hawkbit-tenant")).write(w)
	})
}

func (h hawkbitHost) Peer(r *http.Request, id statement.DeviceID) (from netip.Addr, secure, certified bool) {
	from, secure = clientAddress(r), r.TLS != nil
	if h.trusted(from) {
		secure = secure || r.Header.Get("X-Forwarded-Proto") == "https"
	} else if h.ClientCAs == nil {
		return from, secure, false // Most polls need no copy of the request.
	}
	shown := h.application(h.fromClient(r), protocol.Credential{Device: id})
	return shown.From, secure, shown.Certified
}

func (h hawkbitHost) Admit(w http.ResponseWriter, r *http.Request, opensBundle bool) (leave func(), admitted bool) {
	if opensBundle {
		leave, admitted = h.admission.enterWithBundle(classOfFetch(r))
	} else {
		leave, admitted = h.admission.leave, h.admission.enter(brief)
	}
	if !admitted {
		h.turnAway(w)
	}
	return leave, admitted
}

func (h hawkbitHost) Explain(err error) (status int, text string) {
	problem := h.problemOf(err)
	return problem.Status, problem.Detail
}
