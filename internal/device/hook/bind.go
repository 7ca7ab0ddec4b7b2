package hook

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/platform/httpclient"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// commandTarget stands for the device's own hardware, whichever program reaches it.
var commandTarget = digest.Of([]byte("command"))

// boundEffect is an effect with its key worked out and its variables expanded.
type boundEffect struct {
	plan.Effect
	request effect.Request
	// query and precondition are nil if the effect has none.
	dispatch, query, precondition *runner.Call
}

// bindAll binds every effect before the first is sent, so that bad input sends nothing.
func (s *session) bindAll(effects []plan.Effect) ([]boundEffect, error) {
	all := make([]boundEffect, len(effects))
	for i, e := range effects {
		request, err := s.request(e)
		if err != nil {
			return nil, err
		}
		x := s.newBinder(e, request)
		x.dispatch, x.query, x.precondition = x.command(runner.Dispatch, e.Run), x.command(runner.Query, e.Query), x.command(runner.Precondition, e.Precondition)
		if x.bindService(); x.err != nil {
			return nil, x.err
		}
		all[i] = x.boundEffect
	}
	return all, nil
}

// request works out an effect's key and fingerprint. It has no target yet.
func (s *session) request(e plan.Effect) (effect.Request, error) {
	scope, err := s.scope(e)
	if err == nil {
		err = s.checkSpelling(e, scope)
	}
	if err != nil {
		return effect.Request{}, err
	}
	request, err := s.requestFor(e, scope)
	if e.Class.Ledgered() {
		request.Identity = s.lastLedger.Current(request.Identity)
		request.Values = s.values(e, request.Key())
	}
	return request, err
}

func (s *session) requestFor(e plan.Effect, scope effect.Scope) (effect.Request, error) {
	content, err := s.plan.Content(e)
	return effect.Request{
		Identity: effect.Identity{Name: e.Name, Version: e.Version, Device: string(s.Device), Scope: scope},
		Class:    e.Class, Fingerprint: content.Fingerprint(), Contract: e.Contract(), Recheck: e.Recheck, Release: s.plan.Release,
		Bundle: s.version, Compensates: e.Original(),
	}, err
}

func (s *session) scope(e plan.Effect) (effect.Scope, error) {
	switch e.OncePer {
	case effect.PerSlot:
		name, image := slot.Name(s.Env.Get(bundle.SlotName)), digest.SHA256(s.Env.Get(bundle.ImageDigest))
		if name == "" || image == "" {
			why := reason.HookInput.Because("effect %s happens once per slot, and %s or %s is missing or empty", e.Name, bundle.ImageDigest, bundle.SlotName)
			if e.On.IsStage() {
				return effect.Scope{}, why.Then("set both as rauc status --detailed shows them, or choose another once_per")
			}
			return effect.Scope{}, why.Then("give the image a file, or choose another once_per")
		}
		return effect.SlotScope(name, image), nil
	case effect.PerRelease:
		return effect.Scope{Per: e.OncePer, Name: s.plan.Release}, nil
	case effect.PerTransition:
		transition := cmp.Or(s.plan.Transition, s.owner.Transition)
		if transition == "" {
			return effect.Scope{}, reason.HookInput.Because("effect %s happens once per transition, and neither the plan nor this install's campaign names one", e.Name).
				Then("give transition in the plan or in the intent")
		}
		return effect.Scope{Per: e.OncePer, Name: transition}, nil
	default:
		return effect.Scope{Per: effect.PerDevice}, nil
	}
}

// binder expands one effect's fields, and keeps the first failure.
type binder struct {
	boundEffect
	dir string
	env bundle.Env
	err error
}

func (s *session) newBinder(e plan.Effect, request effect.Request) *binder {
	request.Target = commandTarget
	x := &binder{boundEffect: boundEffect{Effect: e, request: request}, dir: s.plan.Source().Dir}
	x.env = s.Env.Without(plan.InputPrefix).Without(plan.KeyVariable + "=").Without(plan.DeviceVariable + "=")
	if s.Device != "" {
		x.env = x.env.With(plan.KeyVariable, string(request.Key())).With(plan.DeviceVariable, string(s.Device))
	}
	inputs := e.InputVariables()
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		x.env = append(x.env, name+"="+x.expand(inputs[name]))
	}
	return x
}

func (x *binder) fail(format string, args ...any) {
	if x.err == nil {
		x.err = reason.HookInput.Because("effect %s %s", x.Name, fmt.Sprintf(format, args...))
	}
}

// value refuses what is empty too: "${RAUC_SLOT_MOUNT_POINT}/etc" would name
// the running system's own directory.
func (x *binder) value(name string) string {
	value, set := x.env.Lookup(name)
	wronglyEmpty := value == "" && strings.HasPrefix(name, "RAUC_") && !bundle.MayBeEmpty(name)
	if !set || wronglyEmpty {
		x.fail("needs ${%s}, which is missing or empty", name)
	}
	return value
}

func (x *binder) expand(template string) string { return plan.Expand(template, x.value) }

func (x *binder) call(purpose runner.Purpose) *runner.Call {
	return &runner.Call{
		Purpose: purpose, Effect: x.Name, Key: x.request.Key(), Fingerprint: x.request.Fingerprint, Dir: x.dir, Timeout: x.Timeout.Duration,
	}
}

func (x *binder) command(purpose runner.Purpose, templates []string) *runner.Call {
	if len(templates) == 0 {
		return nil
	}
	call := x.call(purpose)
	refusesInstall := x.On == plan.InstallCheck && x.Class == effect.Repeat
	call.Command = &runner.Command{
		Env:         x.env,
		QuoteStderr: x.Class == effect.Check || purpose == runner.Precondition || refusesInstall,
		NoReceipt:   !x.Class.Ledgered(),
	}
	for _, template := range templates {
		call.Command.Argv = append(call.Command.Argv, x.expand(template))
	}
	if purpose == runner.Query {
		call.Absent = x.AbsentExit
	}
	return call
}

// bindService binds the effect's HTTP calls, if it has any.
func (x *binder) bindService() {
	if x.HTTP == nil {
		return
	}
	var posted *url.URL
	x.dispatch, posted = x.http(runner.Dispatch, x.HTTP.URL)
	x.dispatch.Absent = x.NotDoneStatuses()
	var err error
	if x.dispatch.Request.Body, err = x.Body(x.expand); err != nil {
		x.fail("has a body that cannot be sent: %v", err)
	}
	asked := posted
	if x.HTTP.QueryURL != "" {
		x.query, asked = x.http(runner.Query, x.HTTP.QueryURL)
		if x.canStoreProbe(asked) {
			x.request.Probe = &x.query.Request.Probe
		}
	}
	// Credentials may change and a query may be added, but not the service.
	x.request.Target = digest.Of([]byte(httpclient.Origin(posted) + posted.RequestURI() + " " + httpclient.Origin(asked)))
}

func (x *binder) http(purpose runner.Purpose, template string) (*runner.Call, *url.URL) {
	call := x.call(purpose)
	call.Request = &runner.Request{Headers: map[string]string{}, Probe: effect.Probe{
		URL:         plan.Expand(template, func(name string) string { return escape(x.value(name)) }),
		HeaderFiles: x.HTTP.HeaderFiles, CAFile: x.HTTP.CAFile, CertFile: x.HTTP.CertFile, KeyFile: x.HTTP.KeyFile,
	}}
	for _, name := range slices.Sorted(maps.Keys(x.HTTP.Headers)) {
		if call.Request.Headers[name] = x.expand(x.HTTP.Headers[name]); strings.ContainsFunc(call.Request.Headers[name], unicode.IsControl) {
			x.fail("would have a control character in its header %s", name)
		}
	}
	parsed, err := url.Parse(call.Request.URL)
	if err != nil {
		x.fail("has a URL that is not valid once its variables are expanded")
		parsed = &url.URL{}
	}
	return call, parsed
}

// escape makes a value one inert part of a URL, in its path or in its query.
func escape(value string) string {
	if strings.Trim(value, ".") == "" {
		return strings.Repeat("%2E", len(value))
	}
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// canStoreProbe reports whether the HTTP query can go into the ledger: nothing
// in it could be a secret, and it needs no file from the bundle.
func (x *binder) canStoreProbe(asked *url.URL) bool {
	for _, use := range x.Variables() {
		if use.Field == "http.query_url" && strings.HasPrefix(use.Name, "PAWL_") && use.Name != plan.KeyVariable && use.Name != plan.DeviceVariable {
			return false
		}
	}
	for parameter := range strings.SplitSeq(asked.RawQuery, "&") {
		_, value, _ := strings.Cut(parameter, "=")
		if parameter != "" && value != string(x.request.Key()) && value != escape(x.request.Device) {
			return false
		}
	}
	files := append(slices.Collect(maps.Values(x.HTTP.HeaderFiles)), x.HTTP.CAFile, x.HTTP.CertFile, x.HTTP.KeyFile)
	return asked.User == nil && asked.Fragment == "" && len(x.HTTP.Headers) == 0 &&
		!slices.ContainsFunc(files, func(file string) bool { return file != "" && !filepath.IsAbs(file) })
}
