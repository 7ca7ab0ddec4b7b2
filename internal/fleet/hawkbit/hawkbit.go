// Package hawkbit serves hawkBit's device API, so that a device with rauc-hawkbit-updater or
// SWUpdate takes campaigns. It only translates: the stand-in of package rollout decides.
package hawkbit

import (
	"cmp"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet/service"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// The limits of the poll interval, which clients read as a time of day.
const (
	DefaultPoll = 5 * time.Minute
	MinPoll     = time.Second
	MaxPoll     = 24*time.Hour - time.Second
)

// root follows the tenant in every path.
const root = "/controller/v1/"

var tenantName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$`)

// Options configure the handler.
type Options struct {
	Tenant string
	Poll   time.Duration
	// Origin begins every link. If it is empty, that of the request does.
	Origin string
}

// Check says what is wrong with the options.
func (o Options) Check() error {
	switch {
	case !tenantName.MatchString(o.Tenant):
		return reason.Usage.Because("the hawkBit tenant is %q: it must be up to 40 letters, digits and . _ -", o.Tenant).Then("give the clients' tenant_id, such as DEFAULT")
	case o.Poll < MinPoll || o.Poll > MaxPoll || o.Poll%time.Second != 0:
		return reason.Usage.Because("the hawkBit poll interval is %s: it must be whole seconds, from 1s to under 24h", o.Poll)
	}
	return nil
}

// Host is the server around the handler, which knows its proxies, its certificates and its limits.
type Host interface {
	// Peer says from where a request comes, whether that was over TLS, and whether a trusted certificate names the device.
	Peer(r *http.Request, id statement.DeviceID) (from netip.Addr, secure, certified bool)
	// Admit has answered the request if there is no room for it.
	Admit(w http.ResponseWriter, r *http.Request, opensBundle bool) (leave func(), admitted bool)
	// Explain counts a refusal, and returns its status and what the client may know of it.
	Explain(err error) (status int, text string)
}

// Serves reports whether a path is of hawkBit's device API, for any tenant.
func Serves(path string) bool {
	_, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return strings.HasPrefix(rest, root[1:])
}

type handler struct {
	Options
	host    Host
	service service.Hawkbit
	mux     *http.ServeMux
}

// request is one whose tenant is right. The service checks its credential.
type request struct {
	*http.Request
	from   service.Controller
	secure bool
}

// New returns the handler of the paths that Serves picks.
func New(service service.Hawkbit, host Host, options Options) http.Handler {
	h := &handler{Options: options, host: host, service: service, mux: http.NewServeMux()}
	h.route(http.MethodGet, "", h.poll)
	h.route(http.MethodPut, "/configData", h.configData)
	h.route(http.MethodGet, "/deploymentBase/{action}", h.deployment)
	h.route(http.MethodPost, "/deploymentBase/{action}/feedback", h.feedback)
	h.route(http.MethodGet, "/cancelAction/{action}", h.cancel)
	h.route(http.MethodPost, "/cancelAction/{action}/feedback", h.cancelFeedback)
	h.route(http.MethodGet, "/softwaremodules/{action}/artifacts", h.artifacts)
	h.route(http.MethodGet, "/softwaremodules/{action}/artifacts/{file}", h.download)
	h.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		h.refuse(w, reason.NotFound.Because("Pawl does not serve this part of hawkBit's API"))
	})
	return h.mux
}

func (h *handler) route(method, path string, serve func(http.ResponseWriter, request) error) {
	h.mux.HandleFunc("/{tenant}"+root+"{id}"+path, func(w http.ResponseWriter, r *http.Request) {
		leave, admitted := h.host.Admit(w, r, r.PathValue("file") != "")
		if !admitted {
			return
		}
		defer leave()
		var err error
		switch isHead := r.Method == http.MethodHead && r.PathValue("file") != ""; {
		case !strings.EqualFold(r.PathValue("tenant"), h.Tenant):
			err = reason.Unauthenticated.Because("this server has another tenant")
		case r.Method != method && !isHead:
			w.Header().Set("Allow", method)
			err = unfit(http.StatusMethodNotAllowed, "this route takes "+method)
		default:
			err = serve(w, h.requestOf(r))
		}
		if err != nil {
			h.refuse(w, err)
		}
	})
}

func (h *handler) requestOf(r *http.Request) request {
	in := request{Request: r, from: service.Controller{ID: statement.DeviceID(r.PathValue("id"))}}
	switch scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); {
	case strings.EqualFold(scheme, "TargetToken"):
		in.from.TargetToken = strings.TrimSpace(token)
	case strings.EqualFold(scheme, "GatewayToken"):
		in.from.GatewayToken = strings.TrimSpace(token)
	}
	in.from.From, in.secure, in.from.Certified = h.host.Peer(r, in.from.ID)
	return in
}

// checked puts a fault of the request after one of its credential, so that a stranger learns nothing.
func (h *handler) checked(r request, fault error) error {
	if fault == nil {
		return nil
	}
	return cmp.Or(h.service.Authenticate(r.Context(), r.from), fault)
}

func (r request) action() (int64, error) {
	id, err := strconv.ParseInt(r.PathValue("action"), 10, 64)
	if err != nil {
		return 0, reason.BadRequest.Because("%q is not the number of an action", reason.Clip(r.PathValue("action"), 40))
	}
	return id, nil
}
